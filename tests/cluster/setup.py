"""The test cluster as a whole, with the chart installed."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.cluster import images, kubernetes
from tests.cluster.client import install_chart
from tests.cluster.sandbox import HOME, Sandbox


@contextmanager
def cluster():
    """Give a client for the namespace in which the operator runs. The daemons' logs outlive the context."""
    folder = Path(tempfile.mkdtemp(prefix="run-", dir=HOME))
    try:
        with Sandbox(folder) as sandbox:
            source = images.copy_repository(folder / "source")
            client = kubernetes.start(sandbox, images.build(sandbox, source)).new_namespace("kubesvm")
            install_chart(client, source / "charts" / "kubesvm")
            yield client
    finally:
        for log in folder.glob("*/*.log"):
            (HOME / "logs").mkdir(exist_ok=True)
            log.replace(HOME / "logs" / f"{log.parent.name}-{log.name}")
        shutil.rmtree(folder)
