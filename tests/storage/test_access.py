"""Credentials, certificates, and which faults are worth another attempt."""

import json
import subprocess
import sys
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from fsspec.config import conf

from kubesvm.data import stores
from kubesvm.data.folder import open_folder
from kubesvm.data.sources import read_whole
from kubesvm.data.stores import Endpoints, reading_from
from kubesvm.data.uri import redacted
from kubesvm.job.failure import BAD_INPUT, OTHER, as_failure
from kubesvm.job.output import reserve_output
from kubesvm.telemetry.display import Display
from tests.storage.conftest import serving
from tests.storage.fake_gcs import FakeGcs
from tests.storage.seaweed import PUBLIC, keys
from tests.storage.test_guards import plan_for

pytestmark = pytest.mark.alone

TEXT = b"1 1:2\n-1 2:3\n"
NO_KEYS = dict.fromkeys(keys("writer"))


def rows(location, endpoint=None):
    with reading_from(Endpoints(endpoint, None, endpoint)):
        return len(read_whole(location).labels)


def reserve(location, endpoint):
    folder = open_folder(location, Endpoints(endpoint, None, endpoint))
    with reserve_output(plan_for(SimpleNamespace(folder=folder)), Display()):
        pass


def failure(step, *arguments):
    """Return the exit status and the message. Every credential here holds `secret` or `key-id`."""
    try:
        step(*arguments)
    except Exception as error:
        said = "".join(traceback.format_exception(error, limit=0))
        assert "secret" not in said
        assert "key-id" not in said
        return as_failure(error).status, str(as_failure(error))
    pytest.fail("it did not fail")


KEYS = {
    "wrong secret": (keys("writer") | {"AWS_SECRET_ACCESS_KEY": "secret"}, "403 Forbidden (SignatureDoesNot"),
    "unknown key": (keys("stranger"), "403 Forbidden (InvalidAccessKeyId)"),
    "read-only key": (keys("reader"), "403 Forbidden (AccessDenied)"),
    "no key": (NO_KEYS, "no credentials were found"),
    "half a key": ({"AWS_SECRET_ACCESS_KEY": None}, "missing: AWS_SECRET_ACCESS_KEY"),
    "a line break": ({"AWS_ACCESS_KEY_ID": "writer-key-id\n"}, "a credential holds a line break"),
    "no profile": ({"AWS_PROFILE": "absent"}, "(absent) could not be found"),
}


@pytest.mark.parametrize(("variables", "cause"), KEYS.values(), ids=KEYS)
def test_keys_that_cannot_write_are_bad_input_before_training(s3, environment, variables, cause):
    environment(**variables)
    status, message = failure(reserve, "s3://bucket/refused", s3.plain)
    assert (status, message.partition(": ")[0]) == (BAD_INPUT, "cannot write s3://bucket/refused")
    assert cause in message


def test_a_path_that_the_store_cannot_list_is_refused(s3):
    status, message = failure(reserve, "s3://bucket/models//adult", s3.plain)
    assert (status, "does not list" in message) == (BAD_INPUT, True)


def test_fsspec_s_own_settings_apply(s3, environment, monkeypatch):
    s3.files.pipe_file("bucket/configured", TEXT)
    environment(**NO_KEYS)
    key, secret = keys("reader").values()
    monkeypatch.setitem(conf, "s3", {"endpoint_url": s3.plain, "key": key, "secret": secret})
    assert rows("s3://bucket/configured") == 2


def test_a_secret_that_looks_like_a_port_is_not_shown():
    assert failure(rows, "s3://key-id:1/secret@bucket/data")[0] == BAD_INPUT


def test_with_no_credentials_only_what_is_public_is_read(s3, environment):
    for folder in PUBLIC, "bucket":
        s3.files.pipe(f"{folder}/data", TEXT)
    environment(**NO_KEYS)
    assert rows(f"s3://{PUBLIC}/data", s3.plain) == 2
    assert failure(rows, "s3://bucket/data", s3.plain) == (
        BAD_INPUT,
        "cannot read s3://bucket/data: the server answered 403 Forbidden, and no credentials were found",
    )


@pytest.mark.parametrize("place", ["s3", "gs"], indirect=True)
def test_what_does_not_exist_is_bad_input(place):
    endpoint, nowhere = place.endpoints.s3 or place.endpoints.gcs, place.location.replace("bucket", "absent")
    assert failure(reserve, nowhere, endpoint) == (BAD_INPUT, f"cannot write {nowhere}: no such bucket")
    data = f"{place.location}/data"
    assert failure(rows, data, endpoint) == (BAD_INPUT, f"cannot read {data}: no such file")


def test_a_key_that_cannot_delete_is_found_out_before_training(gcs):
    gcs.fault = lambda method, _: 403 if method == "DELETE" else None
    assert failure(reserve, "gs://bucket/out", gcs.url)[0] == BAD_INPUT


@pytest.mark.parametrize("scheme", ["s3", "gs", "http"])
def test_only_a_fault_that_may_pass_is_retried(gcs, scheme, monkeypatch):
    for name, value in keys("writer").items():
        monkeypatch.setenv(name, value)

    def read(server):
        return failure(
            rows, f"{server}/data?secret" if scheme == "http" else f"{scheme}://bucket/data", server
        )

    for code, expected in {400: BAD_INPUT, 403: BAD_INPUT, 429: OTHER, 500: OTHER, 502: OTHER}.items():
        gcs.fault = lambda *_, code=code: code
        status, message = read(gcs.url)
        assert (status, f"the server answered {code}" in message) == (expected, True)
    status, message = read("http://127.0.0.1:1")
    assert (status, message.partition(": ")[2]) == (
        OTHER,
        "cannot connect to 127.0.0.1:1: Connection refused",
    )


def test_s3_trusts_a_private_authority_when_told_to(s3, tls, environment):
    s3.files.pipe("bucket/data", TEXT)
    status, message = failure(rows, "s3://bucket/data", s3.secure)
    assert (status, "the certificate of 127.0.0.1 is not trusted" in message) == (BAD_INPUT, True)
    environment(KUBESVM_CA_BUNDLE=tls.authority)
    assert rows("s3://bucket/data", s3.secure) == 2
    reserve("s3://bucket/secure", s3.secure)
    environment(AWS_CA_BUNDLE=tls.authority, KUBESVM_CA_BUNDLE=pytest.importorskip("certifi").where())
    assert rows("s3://bucket/data", s3.secure) == 2


def test_https_trusts_a_private_authority_when_told_to(tls, environment):
    Path("data").write_bytes(TEXT)
    handler = partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), handler), tls.pair) as server:
        url = f"{server.url}/data?secret"
        status, message = failure(rows, url)
        assert (status, "is not trusted" in message) == (BAD_INPUT, True)
        environment(KUBESVM_CA_BUNDLE="data")
        assert failure(rows, url) == (
            BAD_INPUT,
            "KUBESVM_CA_BUNDLE: cannot read data: it is not a file of PEM certificates",
        )
        environment(KUBESVM_CA_BUNDLE=tls.authority)
        assert rows(url) == 2


def test_gcs_with_a_service_account_and_a_private_authority(tls, environment):
    private_key = subprocess.check_output(["openssl", "genrsa", "2048"], text=True)
    with serving(FakeGcs(), tls.pair) as server:
        server.private = True
        server.put("data", TEXT)
        read = rows, "gs://bucket/data", server.url
        assert "is not trusted" in failure(*read)[1]
        environment(KUBESVM_CA_BUNDLE=tls.authority, REQUESTS_CA_BUNDLE=tls.pair[0])
        assert failure(*read)[1].endswith("401 Unauthorized, and no credentials were found")

        key = {"type": "service_account", "client_email": "a@b.test", "token_uri": f"{server.url}/token"}
        Path("key.json").write_text(json.dumps(key | {"private_key": "secret"}))
        environment(GOOGLE_APPLICATION_CREDENTIALS="key.json")
        assert failure(*read) == (
            BAD_INPUT,
            "the file that GOOGLE_APPLICATION_CREDENTIALS names is not a key",
        )
        Path("key.json").write_text(json.dumps(key | {"private_key": private_key}))
        server.fault = lambda *_: 400
        assert failure(*read) == (
            BAD_INPUT,
            "cannot read gs://bucket/data: no token was given for these credentials",
        )
        server.fault = lambda *_: None
        assert rows(*read[1:]) == 2
        server.fault = lambda *_: 403
        assert failure(*read)[1].endswith("403 Forbidden")


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "kubesvm.data.s3", raising=False)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    stores._connected.cache_clear()
    assert failure(rows, "s3://bucket/data") == (
        BAD_INPUT,
        "cannot read s3://bucket/data: s3fs is not installed: pip install '.[s3]'",
    )


@pytest.mark.parametrize(
    ("location", "shown"),
    [
        ("s3://key-id:se/cret@bucket/a", "s3://bucket/a"),
        ("s3://bucket/a?X-Amz-Signature=secret", "s3://bucket/a"),
        ("https://user:secret@host:8443/a@b?to=c@secret", "https://host:8443/a@b"),
        ("https://host?to=c@secret", "https://host"),
        ("https://host:8443/a@b", "https://host:8443/a@b"),
    ],
)
def test_a_location_is_shown_without_its_credentials(location, shown):
    assert redacted(location) == shown
    if location.startswith("s3"):
        assert failure(rows, location) == (
            BAD_INPUT,
            f"{shown}: should be s3://BUCKET/path, with no password or query",
        )
