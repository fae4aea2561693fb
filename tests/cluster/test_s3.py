"""A job with no claim, against a real S3 server that has a private certificate."""

import json
import sys

import pytest

from tests.cluster.client import eventually
from tests.cluster.kubernetes import API
from tests.cluster.tenant import manifest, pool
from tests.storage import seaweed

PORTS = range(8300, 8300 + seaweed.PORTS)
OFF_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": API}
UPLOAD = """
import s3fs, sys
files = s3fs.S3FileSystem(endpoint_url=sys.argv[1])
files.makedirs("bucket", exist_ok=True)
files.put_file(sys.argv[2], "bucket/rings")
"""


@pytest.fixture
def storage(tenant, operator):
    """Start the server on the API server's address and with its certificate. Give a manifest's `storage`."""
    control, client = operator.machine, tenant.client
    tls = control.folder / "api.crt", control.folder / "api.key"
    control.run("mkdir", "s3")
    with control.serving(
        *seaweed.server_command(seaweed.find_weed(), control.folder / "s3", API, PORTS, tls)
    ):
        tenant.slow_down()
        upload = (sys.executable, "-c", UPLOAD, f"http://{API}:{PORTS[0]}", tenant.datasets / "rings")
        eventually(lambda: control.run_outsider(*upload, **OFF_CLOUD, **seaweed.keys("admin")) == "")
        for user in ("reader", "writer"):
            keys = (f"--from-literal={name}={value}" for name, value in seaweed.keys(user).items())
            client.kubectl("create", "secret", "generic", user, *keys)
        client.kubectl("create", "configmap", "ca", f"--from-file={control.folder / 'ca.crt'}")
        yield lambda user: {
            "s3": {"endpoint": f"https://{API}:{PORTS[1]}", "secretName": user},
            "caBundle": {"configMapName": "ca"},
        }


def test_a_job_reads_and_writes_a_bucket_and_shows_no_key(tenant, storage, kubesvm, tmp_path):
    for user in ("reader", "writer"):
        places = {"data": {"train": "s3://bucket/rings"}, "output": f"s3://bucket/{user}"}
        tenant.client.apply(manifest(user, **places, storage=storage(user), workers=[pool("a", replicas=2)]))

    refused, trained = tenant.status("reader", reason="BadInput"), tenant.status("writer", phase="Succeeded")

    assert "cannot write s3://bucket/reader" in refused["message"]
    assert "samples" not in refused["lastFailure"].get("log", "")  # it read no data
    authority = {"KUBESVM_CA_BUNDLE": tenant.client.machine.folder / "ca.crt"}
    where = f"--namespace={tenant.client.namespace}", f"--output={tmp_path}"
    kubesvm("fetch", "writer", *where, **authority, **OFF_CLOUD, **seaweed.keys("reader"))
    report = (tmp_path / "report.json").read_text()
    assert json.loads(report)["objective"] == trained["result"]["objective"]
    shown = report + tenant.logs() + tenant.client.kubectl("get", "svmjob,jobs,pods,events", "--output=yaml")
    assert not [key for user in ("reader", "writer") for key in seaweed.keys(user).values() if key in shown]
