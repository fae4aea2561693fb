"""However the data is dealt, the ranks together hold what one rank would."""

import bz2
import gzip
import lzma
import os
import re
import threading
import tracemalloc
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from kubesvm.data import blocks, content, svmlight, text
from kubesvm.data.peers import ALONE
from kubesvm.data.sources import open_source, read_whole
from kubesvm.data.storage import open_text
from kubesvm.errors import InputError
from kubesvm.job.problem import load_problem
from kubesvm.telemetry.display import Display
from tests.job.loads import dealt, load, load_on_processes, plan_of
from tests.job.threads import on_threads

CODECS = {"": bytes, ".gz": partial(gzip.compress, compresslevel=1), ".bz2": bz2.compress}
CODECS[".xz"] = partial(lzma.compress, preset=0)


def written(path, data):
    path.write_bytes(CODECS[path.suffix](data))
    return path


def table(rows, width=8):
    """Return text that is sorted by label."""
    values = np.random.default_rng(rows).integers(1, 10**6, (rows, width)).tolist()
    line = " ".join(["%d", *(f"{column + 1}:%d" for column in range(width))]) + "\n"
    return "".join(line % (1 if row < rows // 4 else -1, *values[row]) for row in range(rows)).encode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def large(folder):
    """Three megabytes, in 40,000 rows."""
    return written(folder / "large", table(40_000))


def dense(samples):
    return samples.toarray() if sparse.issparse(samples) else samples


def assert_same_problem(parts, whole):
    """`parts` are the outcomes on several ranks, and `whole` is the one on one rank."""
    if isinstance(whole, str):
        assert list(parts) == [whole] * len(parts)
        return
    assert_array_equal(np.sort(np.concatenate([part.shard.rows for part in parts])), whole.shard.rows)
    for part in parts:
        for name in "fingerprint", "shape", "schema", "kernel":
            assert getattr(part, name) == getattr(whole, name)
        for name in "labels", "targets", "weights":
            assert_array_equal(getattr(part.truth, name), getattr(whole.truth, name))
        rows = part.shard.rows
        assert (np.diff(rows) > 0).all()
        assert type(part.shard.samples) is type(whole.shard.samples)
        rounding = 1e-12 if whole.scaling else 0
        assert_allclose(dense(part.shard.samples), dense(whole.shard.samples)[rows], rounding, rounding)
        for name in ("columns", "shift", "spread") if whole.scaling else ():
            assert getattr(part.scaling, name).tobytes() == getattr(parts[0].scaling, name).tobytes()
    if whole.test:
        held = [
            np.column_stack([each.test.data.labels, dense(each.test.data.samples)])
            for each in (whole, *parts)
        ]
        assert sorted(np.vstack(held[1:]).tolist()) == sorted(held[0].tolist())


features = st.dictionaries(st.integers(0, 9), st.sampled_from(["1", "-2.5", "0", "3e2", ".125"]), max_size=5)
sample_lines = st.builds(
    lambda label, pairs, rest: (label + "".join(f" {k}:{pairs[k]}" for k in sorted(pairs))).encode() + rest,
    st.sampled_from(["3", "7"]),
    features,
    st.sampled_from([b"", b"", b" ", b" # caf\xe9 1:1", b"\t" * 600]),
)
good_lines = st.lists(sample_lines | st.sampled_from([b"", b"# 3 1:1", b"7 qid:1 2:4"]), max_size=20)
bad_lines = st.sampled_from(
    [b"x", b"3 2:1 1:1", b"7 1:1e999", b"3 \xff", b"\xef\xbb\xbf3", b"3" + b" " * 1000]
)
weight_lists = st.lists(st.sampled_from([0, 1, 1, 2, 7]), min_size=2, max_size=4).filter(any)


@st.composite
def awkward_files(draw, faults=0):
    lines = draw(st.permutations([b"3 1:1", b"7 2:2", *draw(good_lines)]))
    for _ in range(faults):
        lines.insert(draw(st.integers(1, len(lines))), draw(bad_lines))
    ends = [draw(st.sampled_from([b"\n", b"\r\n", b"\r"])) for _ in lines]
    ends[-1] *= draw(st.booleans())
    return draw(st.sampled_from([b"", b"\xef\xbb\xbf"])) + b"".join(map(bytes.__add__, lines, ends))


@st.composite
def cuts(draw):
    """Return a function that loads with small blocks, of sizes that are drawn here."""
    weights, each, block = (
        draw(weight_lists),
        draw(st.integers(1, 9)),
        draw(st.sampled_from([1, 2, 7, 40, 300])),
    )
    survey, chunk = draw(st.integers(1, 30)), draw(st.sampled_from([3, 64, 4096]))

    def cut_and_load(plan):
        with (
            patch.object(blocks, "BLOCKS_EACH", each),
            patch.object(svmlight, "BLOCK", block),
            patch.object(text, "SURVEY_BYTES", survey),
            patch.object(content, "_CHUNK", chunk),
        ):
            return load(plan, weights)

    return cut_and_load


suffixes = st.sampled_from(["", ".gz"])


@settings(max_examples=50)
@given(awkward_files(), awkward_files(), suffixes, st.sampled_from(["none", "minmax", "standard"]), cuts())
def test_any_cut_gives_the_problem_of_one_rank(folder, train, test, suffix, scale, cut_and_load):
    paths = written(folder / f"train{suffix}", train), written(folder / f"test{suffix}", test)
    plan = plan_of(*paths, scale, class_weights={7: 2.5})
    assert_same_problem(cut_and_load(plan), *load(plan))


@settings(max_examples=60)
@given(awkward_files(), suffixes, cuts())
def test_lines_end_where_python_ends_them(folder, data, suffix, cut_and_load):
    path = written(folder / f"train{suffix}", data)
    with open_text(str(path)) as stream:
        expected = svmlight.read_svmlight(stream, "").samples.toarray()
    for part in cut_and_load(plan_of(path)):
        assert_array_equal(part.shard.samples.toarray(), expected[part.shard.rows])
        assert part.shape == expected.shape


@settings(max_examples=80)
@given(st.integers(1, 3).flatmap(awkward_files), suffixes, cuts())
def test_the_earliest_fault_is_named_with_its_line(folder, data, suffix, cut_and_load):
    path = written(folder / f"train{suffix}", data)
    with patch.object(svmlight, "MAX_LINE", 1000):
        with (
            patch.object(svmlight, "BLOCK", 1),
            open_text(str(path)) as f,
            pytest.raises(InputError) as error,
        ):
            svmlight.read_svmlight(f, str(path))
        assert set(cut_and_load(plan_of(path))) == {str(error.value)}


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"1\r\n"])
@pytest.mark.parametrize("weights", [[1], [1, 1]])
def test_the_line_limit_is_exact(tmp_path, monkeypatch, start, weights):
    monkeypatch.setattr(svmlight, "MAX_LINE", 2**20)
    fits, too_long = (start + b"1" + b" " * spaces + b"\r\n-1\n" for spaces in (2**20 - 1, 2**20))
    assert load(plan_of(written(tmp_path / "f", fits)), weights)[0].shape[0] == fits.count(b"\n")
    assert "longer than the limit of 1 MiB" in load(plan_of(written(tmp_path / "f", too_long)), weights)[0]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("weights", [[1, 1, 1, 1], [0, 7, 2, 1]])
def test_a_sorted_file_is_dealt_by_the_shares(large, monkeypatch, suffix, weights):
    path = written(large.with_name(f"sorted{suffix}"), large.read_bytes())
    monkeypatch.setattr(blocks, "_FIRST_ROUND", 2)
    for part, share in zip(load(plan_of(path, path), weights), np.divide(weights, sum(weights)), strict=True):
        assert len(part.shard.rows) == len(part.test.data.labels) == pytest.approx(40_000 * share, rel=0.01)
        assert np.sum(part.truth.targets[part.shard.rows] == 0) == pytest.approx(10_000 * share, abs=100)


def test_a_rank_reads_little_more_than_its_share(large, monkeypatch):
    pread, counts = os.pread, Counter()

    def counting(*arguments):
        found = pread(*arguments)
        counts[threading.get_ident()] += len(found)
        return found

    monkeypatch.setattr(os, "pread", counting)
    monkeypatch.setattr(text, "SURVEY_BYTES", 1000)
    load(plan_of(large), [0, 1, 3])
    idle, quarter, rest = (count / large.stat().st_size for count in sorted(counts.values()))
    assert idle < 0.01
    assert 0.25 < quarter < 0.35
    assert 0.75 < rest < 1


def test_a_rank_with_no_share_does_not_open_the_test_data(tmp_path):
    path = written(tmp_path / "f", table(20))
    idle, busy = load([plan_of(path, tmp_path / "absent"), plan_of(path, path)], [0, 1])
    assert (idle.test.data.samples.shape, busy.test.data.samples.shape) == ((0, 8), (20, 8))


def test_four_ranks_need_about_the_memory_of_one(large):
    plan, peaks = plan_of(written(large.with_name("long.gz"), 4 * large.read_bytes())), []
    load(plan_of(large))  # so that loading compiled code is not counted
    for weights in [1], [1, 1, 1, 1]:
        tracemalloc.start()
        load(plan, weights)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    labels = 24 * 160_000  # every rank has every row's label and weight
    assert peaks[1] < 4 * (0.35 * peaks[0] + labels)


def test_the_fingerprint_follows_the_data_and_not_its_spelling(tmp_path):
    def of(lines):
        return load(plan_of(written(tmp_path / "f", lines.replace(",", "\n").encode())))[0].fingerprint

    original = of("1 1:2 2:-3,-1 1:4 3:5,1 2:1")
    assert re.fullmatch("[0-9a-f]{32}", original)
    assert of("# title,+1 1:2.0 2:-3 3:0,,-1 1:4 3:5e0,1 2:1,") == original
    changed = [
        "1 1:2.0000000000000004 2:-3,-1 1:4 3:5,1 2:1",
        "1 1:-2 2:3,-1 1:4 3:5,1 2:1",
        "1 1:-3 2:2,-1 1:4 3:5,1 2:1",
        "1 1:4 2:-3,-1 1:2 3:5,1 2:1",
        "1 1:2 3:-3,-1 1:4 3:5,1 2:1",
        "1 1:2 2:-3,-1 1:4 3:5,-1 2:1",
        "-1 1:2 2:-3,1 1:4 3:5,1 2:1",
        "1 2:1,-1 1:4 3:5,1 1:2 2:-3",
        "1 1:2 2:-3,-1 1:4 3:5,1 2:1,1",
        "1 1:2 2:-3,-1 1:4 3:5,1 2:1 4:0",
        "1 0:2 1:-3,-1 0:4 2:5,1 1:1",
    ]
    assert len({original, *map(of, changed)}) == 1 + len(changed)


DIFFERENCES = {
    "a file's start": ("", lambda data: data.replace(b"1:", b"0:", 1)),
    "a file's end": ("", lambda data: data[:-2] + b"#\n"),
    "a file's length": ("", lambda data: data + data),
    "a stream's middle": (".gz", lambda data: data.replace(b"\n-1", b"\n+1", 1)),
}


@pytest.mark.parametrize("role", ["train", "test"])
@pytest.mark.parametrize(("suffix", "change"), DIFFERENCES.values(), ids=DIFFERENCES)
def test_ranks_must_read_the_same_data(tmp_path, monkeypatch, suffix, change, role):
    monkeypatch.setattr(text, "SURVEY_BYTES", 100)
    same, other = written(tmp_path / f"a{suffix}", table(999)), tmp_path / f"b{suffix}"
    written(other, change(table(999)))
    odd = plan_of(other, same) if role == "train" else plan_of(same, other)
    outcomes = load([plan_of(same, same), plan_of(same, same), odd], [1, 1, 1])
    assert outcomes == [f"rank 2: {other} differs from what rank 0 read there"] * 3


def test_faults_that_not_every_rank_meets_end_all(large, tmp_path):
    small, absent = written(tmp_path / "small", b"1 1:1\n-1 1:2\n"), tmp_path / "absent"
    for odd in plan_of(absent), plan_of(small, absent):
        assert (
            load([plan_of(small, small), odd], [1, 1]) == [f"rank 1: cannot read {absent}: no such file"] * 2
        )
    cut = tmp_path / "cut.gz"
    cut.write_bytes(CODECS[".gz"](large.read_bytes())[:-5])
    assert all(f"cannot read {cut}: Compressed file ended" in each for each in load(plan_of(cut), [0, 1, 1]))


def test_a_file_that_shrinks_is_refused(tmp_path):
    path = written(tmp_path / "f", table(100))
    with open_source(str(path)) as source:
        source.survey(ALONE)
        os.truncate(path, 500)
        with pytest.raises(InputError, match="became shorter"):
            source.read(np.ones(1), ALONE)


def test_every_rank_knows_of_a_label_that_one_holds(tmp_path):
    good, odd = written(tmp_path / "good", table(50)), written(tmp_path / "odd", table(50) + b"5 1:1\n")
    display = Mock(Display)
    load(plan_of(good, odd), [0, 1, 1], display)
    assert ["has the label 5" in call.args[0] for call in display.warn.call_args_list] == [True] * 3
    assert all(each.truth.names == ["1", "-1", "5"] for each in load(plan_of(odd), [0, 1, 1]))


@pytest.mark.parametrize("suffix", CODECS)
def test_the_survey_estimates_the_rows(large, suffix):
    with open_source(str(written(large.with_name(f"surveyed{suffix}"), large.read_bytes()))) as source:
        survey = source.survey(ALONE)
    assert survey.rows == pytest.approx(40_000, rel=0.15)
    assert 3000 < survey.samples.shape[0] < 4000
    assert (survey.samples != read_whole(str(large)).samples[: survey.samples.shape[0]]).nnz == 0


def test_a_rank_downloads_once(large):
    requests = Counter()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests[self.command] += 1

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=large.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        plan = plan_of(f"http://127.0.0.1:{server.server_port}/large")
        try:
            with dealt([1, 2]) as shares:
                parts = on_threads(2, lambda comm: load_problem(plan, comm, Display()))
        finally:
            server.shutdown()
    assert requests["GET"] == 2
    assert shares.call_args.args[1] == pytest.approx(40_000, rel=0.15)
    assert_same_problem(parts, *load(plan_of(large)))


def test_loading_takes_few_collectives(tmp_path):
    path = written(tmp_path / "f", table(20))

    def count(comm):
        load_problem(plan_of(path, path, "standard"), comm, Display())
        return comm.collectives

    with dealt([1, 1]):
        assert max(on_threads(2, count)) <= 10


def test_on_mpi_processes(large, tmp_path):
    packed, bad = written(tmp_path / "packed.xz", table(5000)), tmp_path / "bad"
    written(bad, table(5000) + b"x\n" * 5000)
    cases = [
        (plan_of(large, packed, "standard", class_weights={1: 3}), [1, 1, 1]),
        (plan_of(bad), [0, 1, 1]),
        (plan_of(packed, large, "minmax"), [0, 5, 1]),
        (plan_of("example://digits", "example://digits", "standard"), [2, 0, 1]),
    ]
    outcomes = load_on_processes(cases, tmp_path)
    assert outcomes[1][0].startswith(f"{bad}:5001: ")
    for (plan, _), parts in zip(cases, outcomes, strict=True):
        assert_same_problem(parts, *load(plan))
