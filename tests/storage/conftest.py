"""Stores on loopback. No test here can reach a cloud, its metadata server or the user's credentials."""

import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubesvm.data import stores
from kubesvm.data.folder import open_folder
from kubesvm.data.stores import Endpoints
from tests.cli.conftest import command, kubesvm, start  # noqa: F401
from tests.cli.jobs import eventually
from tests.storage import seaweed
from tests.storage.fake_gcs import BUCKET, FakeGcs

_NOWHERE = "http://127.0.0.1:1"
_NO_CLOUD = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
    "AWS_ENDPOINT_URL": _NOWHERE,
    "NO_GCE_CHECK": "true",
    "GCSFS_NO_TELEMETRY": "true",
    "CLOUDSDK_CONFIG": os.devnull,
    "STORAGE_EMULATOR_HOST": _NOWHERE,
}
_FOLDERS = count()


@pytest.fixture(scope="package", autouse=True)
def _no_cloud():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "GOOGLE_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in _NO_CLOUD.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stores, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(stores, "_LONGEST_PAUSE", 0.01)


@pytest.fixture
def environment(monkeypatch):
    """Set variables, or with None remove them. A process reads them once, so it connects afresh."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.delenv(name, False) if value is None else monkeypatch.setenv(name, str(value))
        stores._connected.cache_clear()

    yield change
    stores._connected.cache_clear()


@pytest.fixture(scope="package")
def tls(tmp_path_factory, missing):
    """A private authority, and a certificate that it has signed for 127.0.0.1."""
    if not shutil.which("openssl"):
        missing("openssl is not installed")
    folder = tmp_path_factory.mktemp("tls")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for words in (
        "-subj /CN=authority -keyout ca.key -out ca.crt -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {words}".split(), cwd=folder, check=True, capture_output=True)
    return SimpleNamespace(authority=folder / "ca.crt", pair=(folder / "server.crt", folder / "server.key"))


def pytest_collection_modifyitems(items):
    """The tests that need no S3 run while the server warms up."""

    def needs_s3(item):
        return "s3" in item.fixturenames or (
            hasattr(item, "callspec") and item.callspec.params.get("place") == "s3"
        )

    slots = [at for at, item in enumerate(items) if item.path.parent == Path(__file__).parent]
    for at, item in zip(slots, sorted((items[at] for at in slots), key=needs_s3), strict=True):
        items[at] = item


@pytest.fixture(scope="package", autouse=True)
def weed(_no_cloud, tls):
    """The ports of a running SeaweedFS, if it is installed."""
    if not (program := seaweed.find_weed()):
        yield None
        return
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(seaweed.PORTS)]
        ports = [probe.getsockname()[1] for probe in probes]
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
        words = seaweed.server_command(program, Path(name), "127.0.0.1", ports, tls.pair)
        with subprocess.Popen(words, cwd=name, stdout=log, stderr=log) as process:
            try:
                # Until it listens, another test could be given one of its ports.
                eventually(lambda: process.poll() is not None or all(map(_listening, ports)))
                assert process.poll() is None, Path(name, "log").read_text()
                yield ports
            finally:
                process.kill()
                for port in ports:  # it has no option for the place of these
                    for path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                        path.unlink()


@pytest.fixture(scope="package")
def s3_server(weed, missing):
    """Its two addresses, and an independent client of its one bucket."""
    ports = weed or missing("SeaweedFS is not installed; run tests/storage/install.sh")
    plain = f"http://127.0.0.1:{ports[0]}"
    return SimpleNamespace(plain=plain, secure=f"https://127.0.0.1:{ports[1]}", files=_admin(plain))


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _admin(endpoint):
    import s3fs

    key, secret = seaweed.keys("admin").values()
    files = s3fs.S3FileSystem(endpoint_url=endpoint, key=key, secret=secret, use_listings_cache=False)
    files.mkdir(BUCKET)
    return files


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The server, with the writer's keys in the environment."""
    for name, value in seaweed.keys("writer").items():
        monkeypatch.setenv(name, value)
    return s3_server


@contextmanager
def serving(server, pair=None):
    """Run an HTTP server, with TLS if there is a certificate and its key, and give it a `url`."""
    if pair:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pair)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = f"{'https' if pair else 'http'}://127.0.0.1:{server.server_port}"
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def gcs():
    with serving(FakeGcs()) as server:
        yield server


@pytest.fixture(params=["local", "s3", "gs"])
def place(request, tmp_path):
    """An empty folder, the manifest's `storage` for it, and its files as an independent client lists them."""
    name = f"out{next(_FOLDERS)}"
    location, storage, endpoints = f"{request.param}://{BUCKET}/{name}", {}, Endpoints()
    if request.param == "local":
        location = str(tmp_path / name)
        Path(location).mkdir()

        def paths():
            return [str(path) for path in Path(location).rglob("*") if path.is_file()]

    elif request.param == "s3":
        s3 = request.getfixturevalue("s3")
        storage, endpoints = {"s3": {"endpoint": s3.plain, "region": "eu-west-1"}}, Endpoints(s3.plain)

        def paths():
            return s3.files.find(f"{BUCKET}/{name}")

    else:
        gcs = request.getfixturevalue("gcs")
        storage, endpoints = {"gcs": {"endpoint": gcs.url}}, Endpoints(gcs=gcs.url)

        def paths():
            return list(gcs.objects)

    return SimpleNamespace(
        location=location,
        storage=storage,
        endpoints=endpoints,
        folder=open_folder(location, endpoints),
        files=lambda: sorted(path.rpartition(f"{name}/")[2] for path in paths()),
    )
