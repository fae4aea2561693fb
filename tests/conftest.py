import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
