import bz2
import gzip
import lzma
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from kubesvm.data.faults import Unavailable
from kubesvm.data.schema import Schema
from kubesvm.data.sources import read_whole
from kubesvm.data.storage import check_writable, write_atomically
from kubesvm.data.uri import EXAMPLES, locate
from kubesvm.errors import InputError

TEXT = b"1 1:2\n-1 2:3\n" * 50


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files_are_read_and_truncated_ones_refused(tmp_path, suffix, codec):
    path = tmp_path / f"data[1].{suffix}"
    path.write_bytes(codec.compress(TEXT))
    assert read_whole(str(path)).samples.sum() == 250
    for damaged in codec.compress(TEXT)[:-5], TEXT:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"cannot read .*data\[1\]"):
            read_whole(str(path))


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("absent", "cannot read absent: no such file"),
        (".", "holds the folder .*; name the files with a pattern"),
        ("nope://a", "Protocol not known"),
        ("example://iris", "the examples are example://digits"),
    ],
)
def test_what_cannot_be_read(location, cause):
    with pytest.raises(InputError, match=cause):
        read_whole(location)


def test_a_url_is_read_and_its_query_is_not_shown(tmp_path):
    (tmp_path / "data.gz").write_bytes(gzip.compress(TEXT))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert read_whole(f"{url}/data.gz?token=secret").samples.sum() == 250
            with pytest.raises(InputError, match=f"^cannot read {url}/absent: the server answered 404"):
                read_whole(f"{url}/absent?token=secret")
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("head", "get", "kind", "cause"),
    [
        (403, 403, InputError, "the server answered 403 Forbidden"),
        (200, 503, Unavailable, "the server answered 503 Service Unavailable"),
        (200, 200, Unavailable, "the server stopped answering before the end"),
    ],
)
def test_a_failed_download_is_explained_without_its_query(head, get, kind, cause):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(head if self.command == "HEAD" else get)
            self.send_header("Content-Length", "1000")  # and no body follows
            self.end_headers()

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/data"
        try:
            with pytest.raises(kind, match=f"^cannot read {url}: {cause}$"):
                read_whole(f"{url}?token=secret")
        finally:
            server.shutdown()


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_holds_out_a_quarter(example):
    train, test = read_whole(example), read_whole(example, schema=Schema())
    assert set(train.labels) == set(test.labels) == {-1, 1}
    assert len(test.labels) == (len(train.labels) + len(test.labels)) // 4
    assert not set(map(bytes, train.samples)) & set(map(bytes, test.samples))


def test_claims_stay_inside_their_folders():
    volumes = {"data": Path("/mnt/d")}
    assert locate("pvc://data//etc/a", volumes) == "/mnt/d/etc/a"
    assert locate("pvc://data", volumes) == "/mnt/d"
    with pytest.raises(InputError, match=r"must not hold '\.\.'"):
        locate("pvc://data/a/../../b", volumes)
    with pytest.raises(InputError, match="--volume other=DIR"):
        locate("pvc://other/a", volumes)


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    check_writable(path)
    with pytest.raises(TypeError), write_atomically(path) as stream:
        stream.writelines([b"half", None])
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: b"old"}


def test_a_write_keeps_a_link_and_a_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with write_atomically(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"new", 0o600)
