"""One cluster with the chart installed serves every test. Each test has a namespace of its own."""

import itertools
import json
import os
import sys
from pathlib import Path

import pytest

from tests.cluster.sandbox import TOOLS
from tests.cluster.setup import cluster
from tests.cluster.tenant import SLOW, Tenant, manifest
from tests.cores import the_cores

_numbers = itertools.count()


@pytest.fixture(scope="session")
def operator(missing):
    """A client for the namespace in which the operator runs."""
    if os.geteuid() or not (TOOLS / "kubelet").exists():
        missing("the test cluster needs root, and tests/cluster/install.sh")
    with the_cores(), cluster() as client:
        yield client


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


@pytest.fixture
def kubesvm(tenant):
    """Run the command as the tenant would, on a machine that reaches the cluster."""

    def run(*arguments, **variables):
        return tenant.client.machine.run_outsider(
            Path(sys.executable).with_name("kubesvm"),
            *arguments,
            KUBECONFIG=tenant.client.kubeconfig,
            **variables,
        )

    return run


@pytest.fixture
def optimum(tenant, kubesvm, tmp_path):
    """Prepare the tenant's slow job, and give the objective that it reaches with no cluster and no stop."""
    tenant.slow_down()
    (tmp_path / "job.json").write_text(json.dumps(manifest(**SLOW, output=str(tmp_path))))
    kubesvm("run", tmp_path / "job.json", f"--volume=datasets={tenant.datasets}")
    return pytest.approx(json.loads((tmp_path / "report.json").read_text())["objective"], rel=1e-6)


@pytest.fixture
def kubeflow_crd(operator, shared):
    """While it is installed, the launcher `auto` prefers it."""
    operator.apply((shared / "cluster" / "mpijob-crd.yaml").read_text(), "--server-side")
    operator.eventually("wait", "--for=condition=Established", "crd/mpijobs.kubeflow.org")
    yield
    operator.kubectl("delete", "crd/mpijobs.kubeflow.org")


@pytest.fixture
def nvidia_runtime(operator):
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}}
    operator.apply(runtime | {"handler": "runc"})
    yield
    operator.kubectl("delete", "runtimeclass/nvidia")
