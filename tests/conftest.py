import os
import signal
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.cores import the_cores

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def missing():
    """Call with the reason when a test lacks an outside file or program. It skips, but fails in CI."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def shared(missing):
    """The folder of outside data: `data/sets`, `data/formats`."""
    folder = Path(os.environ.get("KUBESVM_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        missing(f"no outside data at {folder}; set KUBESVM_SHARED")
    return folder


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("alone") is not None)


@pytest.fixture(autouse=True)
def _signals_restored():
    """A command that ends in this process ignores stop signals, and later children would inherit that."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM
    handlers = [signal.getsignal(number) for number in numbers]
    yield
    for number, handler in zip(numbers, handlers, strict=True):
        signal.signal(number, handler)


@pytest.fixture(autouse=True)
def _alone_if_marked(request):
    """Such tests come last, and wait for the cluster's tests if those run beside them."""
    with the_cores() if request.node.get_closest_marker("alone") else nullcontext():
        yield
