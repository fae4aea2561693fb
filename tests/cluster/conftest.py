"""One cluster with the chart installed serves every test. Each test has a namespace of its own."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.cluster import images, kubernetes
from tests.cluster.client import install_chart
from tests.cluster.sandbox import HOME, TOOLS, Sandbox
from tests.cluster.tenant import Tenant

_numbers = itertools.count()


@pytest.fixture(scope="session")
def operator(missing):
    """A client for the namespace in which the operator runs."""
    if os.geteuid() or not (TOOLS / "kubelet").exists():
        missing("the test cluster needs root, and tests/cluster/install.sh")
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


@pytest.fixture
def chart(operator):
    return operator.machine.folder.parent / "source" / "charts" / "kubesvm"


@pytest.fixture
def tenant(operator):
    """A namespace with the claims `datasets` and `models`. pytest shows what it holds if the test fails."""
    tenant = Tenant(operator.new_namespace(f"test-{next(_numbers)}"))
    yield tenant
    print(tenant.client.kubectl("get", "svmjob,jobs,pods,events", "--output=wide"))
    print(operator.kubectl("logs", "--selector=app.kubernetes.io/name=kubesvm", "--tail=20"))
    tenant.client.kubectl("delete", "svmjob", "--all")
