"""Real runs, scraped over HTTP. A FIFO or a fault holds each where the test wants it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kubesvm.errors import InputError
from kubesvm.jit import COMPILED
from kubesvm.job.census import gather_rank_reports, serve_metrics
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.course import Course
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.exporter import Endpoint
from kubesvm.telemetry.metrics import rank_families, solver_families
from kubesvm.telemetry.record import Progress, Telemetry
from tests.cli.jobs import BIN, eventually, free_port, manifest, read_json, write_noise

RUN = [sys.executable, "-m", "kubesvm", "run", "job.json", "--summary=summary.json"]
FAULTS = Path(__file__).parents[1] / "cli" / "faults"
HELD_ROUND = 12


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get(port, path, host="127.0.0.1"):
    connection = HTTPConnection(host, port, timeout=60)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else response.status
    finally:
        connection.close()


def scrape(port):
    """Map each sample's name, and its phase if it has one, to the sample."""
    return {
        x.labels.get("phase", x.name.removeprefix("kubesvm_")): x
        for family in text_string_to_metric_families(get(port, "/metrics"))
        for x in family.samples
    }


def two_free_ports():
    while True:
        with suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", (port := free_port()) + 1)):
            return port


@contextmanager
def running(words, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(list(map(str, words)), env=environment, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def write_job(rows=3000):
    write_noise(rows)
    manifest(data={"train": "data"}, solver={"workingSet": 32, "shares": "equal", "threads": 1}, output="o")


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """What two ranks serve while rank 0 is held in mid-solve."""
    port = two_free_ports()
    variables = {"PYTHONPATH": FAULTS, "FAULT": "hold", "FAULT_ROUND": HELD_ROUND}
    labels = {"KUBESVM_JOB": "adult", "KUBESVM_NAMESPACE": "team", "KUBESVM_NODE": "n1"}
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).chdir(tmp_path_factory.mktemp("held"))
        write_job()
        words = [BIN / "mpiexec", "-n", 2, *RUN]
        job = stack.enter_context(running(words, KUBESVM_METRICS_PORT=port, **variables, **labels))
        eventually(Path("held").exists)
        waited = scrape(port + 1)["waiting"].value
        eventually(lambda: scrape(port + 1)["waiting"].value > waited + 0.05)
        pages = {path: [get(port + rank, path) for rank in (0, 1)] for path in ("/metrics", "/progress")}
        ranks = [scrape(port), scrape(port + 1)]
        job.send_signal(signal.SIGTERM)
        return port, ranks, pages, job.communicate(timeout=120)[0]


def test_ranks_on_a_host_serve_live_figures_on_consecutive_ports(held):
    port, ranks, _, output = held
    assert output.count("Serving") == 1
    assert f"Serving http://127.0.0.1:{port}/metrics" in output
    assert sum(rank["rank_rows"].value for rank in ranks) == 3000
    for number, rank in enumerate(ranks):
        place = {"job_namespace": "team", "svmjob": "adult", "rank": str(number)}
        assert rank["rank_info"].labels == place | {"node": "n1", "device": "cpu"}
        counted = "threads", "kernel_evaluations_total", "cache_limit_bytes", "sent_bytes_total"
        assert min(rank[f"rank_{name}"].value for name in counted) > 0
        families = [*rank_families([]), *(solver_families([]) if number == 0 else [])]
        of_sgd = {f"kubesvm_solver_{name}" for name in ("running_cost", "rows_seen", "epochs")}
        assert {x.name.removesuffix("_total") for x in rank.values()} == {x.name for x in families} - of_sgd


def test_rank_0_alone_tells_the_progress(held):
    _, (leader, _), pages, _ = held
    progress = json.loads(pages["/progress"][0])
    assert pages["/progress"][1] == 404
    assert 0 <= progress.pop("done") < 1
    assert progress == {
        "rounds": HELD_ROUND,
        "gap": leader["solver_gap"].value,
        "objective": leader["solver_objective"].value,
        "supportVectors": leader["solver_support_vectors"].value,
    }
    assert progress["objective"] < 0 < progress["supportVectors"]


def test_promtool_accepts_a_scrape(held, missing):
    if not shutil.which("promtool"):
        missing("needs promtool, which Debian's prometheus package has")
    for page in held[2]["/metrics"]:
        subprocess.run(["promtool", "check", "metrics"], input=page, text=True, check=True)


def test_a_rank_serves_before_it_has_data_and_a_stalled_client_holds_nothing_up():
    write_job()
    text, port = Path("data").read_text(), free_port()
    Path("data").unlink()
    os.mkfifo("data")
    with running(RUN, KUBESVM_METRICS_PORT=port) as job, socket.socket() as stalled:
        assert job.stdout.readline().startswith("Serving")
        stalled.connect(("127.0.0.1", port))
        stalled.sendall(b"GET /met")
        early = scrape(port)
        assert get(port, "/progress") == "{}"
        assert scrape(port)["load"].value > early["load"].value > 0
        Path("data").write_text(text)
        while job.poll() is None:  # a byte now and then keeps the server from timing the client out
            with suppress(OSError, subprocess.TimeoutExpired):
                stalled.sendall(b"r")
                job.wait(1)
        assert job.returncode == 0, job.stdout.read()

    where = {"job_namespace": "local", "svmjob": "job", "node": socket.gethostname()}
    assert early["rank_info"].labels.items() >= where.items()
    report = read_json("o/report.json")
    first, *_, last = report["history"]
    assert (first["round"], first["gap"], report["tolerance"], report["advice"]) == (0, 2, 0.001, [])
    assert 0 < first["seconds"] < last.pop("seconds") <= report["seconds"]["train"]
    assert last == {"round": report["rounds"], "gap": report["gap"], "objective": report["objective"]}
    assert not {"history", "ranks"} & read_json("summary.json").keys()


def test_ranks_of_pods_ask_for_the_very_port_and_train_on_if_it_is_taken():
    """As under a pod's supervisor, mpiexec is told that each rank has a host of its own."""
    write_job(1000)
    hosts = ["-launcher", "fork", "-hosts", "127.1.0.0,127.1.0.1", "-localhost", "127.0.0.1", "-n", 2]
    own_file = ["sh", "-c", 'KUBESVM_FIGURES="figures$PMI_RANK" exec "$@"', "sh"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with running([BIN / "mpiexec", *hosts, *own_file, *RUN], KUBESVM_METRICS_PORT=port) as job:
            output, _ = job.communicate(timeout=300)

    assert job.returncode == 0, output
    for number, entry in enumerate(read_json("o/report.json")["ranks"]):
        assert f"warning: rank {number} cannot serve http://127.0.0.1:{port}/metrics" in output
        [line] = Path(f"figures{number}").read_bytes().splitlines()
        assert json.loads(line) == entry
        assert len(line) < 900


def test_figures_that_cannot_be_written_are_a_warning(monkeypatch, capsys):
    monkeypatch.setenv("KUBESVM_FIGURES", "absent/figures")
    assert len(gather_rank_reports(Telemetry(), Communicator())) == 1
    assert "warning: rank 0 cannot write its figures to absent/figures" in capsys.readouterr().err


def test_over_ipv6_counters_never_fall_and_progress_is_finite(monkeypatch):
    try:
        with socket.create_server(("::1", 0), family=socket.AF_INET6) as probe:
            port = probe.getsockname()[1]
    except OSError:
        pytest.skip("this host has no IPv6")
    monkeypatch.setenv("KUBESVM_METRICS_PORT", str(port))
    monkeypatch.setenv("KUBESVM_METRICS_ADDRESS", "::1")
    telemetry, course = Telemetry(), Course(1e-3)
    serve_metrics(telemetry, course, Communicator(), Display())
    course.note(Progress(7, np.inf, np.nan, 9, 3))
    assert json.loads(get(port, "/progress", "::1")) == {"rounds": 7, "supportVectors": 3, "done": 0}
    for estimate in 12.5, 12.25:
        telemetry.seconds["waiting"] = estimate
        assert "} 12.5\n" in get(port, "/metrics", "::1")


def test_all_compiled_code_lets_a_scrape_be_answered():
    import kubesvm.precompile  # noqa: F401  it reaches every compiled function

    assert {function.targetoptions["nogil"] for function in COMPILED} == {True}


@pytest.mark.parametrize(
    ("name", "value", "place"),
    [
        ("PORT", "http", 0),
        ("PORT", "0", 0),
        ("PORT", "-1", 0),
        ("PORT", "65536", 0),
        ("PORT", "65535", 1),
        ("ADDRESS", "127.0.0.1:80", 0),
    ],
)
def test_a_bad_value_is_named(monkeypatch, name, value, place):
    monkeypatch.setenv("KUBESVM_METRICS_PORT", "9400")
    monkeypatch.setenv(f"KUBESVM_METRICS_{name}", value)
    with pytest.raises(InputError, match=f"KUBESVM_METRICS_{name} is '{value}'"):
        Endpoint.from_environment(place)
