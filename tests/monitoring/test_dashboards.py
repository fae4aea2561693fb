"""The panels' arithmetic, on finished jobs whose figures pass through the exporter's own code."""

import re
from collections import defaultdict

import pytest
import yaml

from kubesvm.telemetry.metrics import rank_families, solver_families
from kubesvm.telemetry.record import PHASES
from kubesvm_operator.dashboards.__main__ import FOLDER, main
from tests.monitoring.panels import CHART, dashboards, queries


def series(name, values, **labels):
    pairs = ", ".join(f'{label}="{text}"' for label, text in labels.items())
    return {"series": f"{name}{{{pairs}}}", "values": values}


def rank(number, held=100, node=None, **seconds):
    return {
        "rank": number,
        "node": node or f"node-{number}",
        "device": "cpu",
        "seconds": dict.fromkeys(PHASES, 0) | {"load": 50} | (seconds or {"rows": 10}),
        "rows": held,
        "threads": 2,
        "rebalances": 0,
        "kernelEvaluations": 7 * held,
        "cacheHits": 3 * held,
        "cacheMisses": held,
        "cacheBytes": held,
        "cacheLimitBytes": 1000,
        "sentBytes": 5,
        "peakMemoryBytes": 10**8,
    }


def exported(families, values, pod):
    for family in families:
        for sample in family.samples:
            yield series(sample.name, values.format(sample.value), pod=pod, **sample.labels)


def finished(name, seconds, ranks, problem="a9a", namespace="ml"):
    """Yield a job's series, as each of two operators serves them."""
    job = {"job_namespace": namespace, "svmjob": name}
    solver = {"rounds": 40, "gap": 0.0009, "tolerance": 0.001, "objective": -5, "supportVectors": 30}
    solver |= {"cost": 0.3, "epochs": 3, "rowsSeen": 900}
    for pod in "old", "new":
        own = job | {"pod": pod}
        yield series("kubesvm_job_info", "1x5", phase="Succeeded", problem=problem, **own)
        yield series("kubesvm_job_workers", f"{len(ranks)}x5", **own)
        yield series("kubesvm_job_retries_total", "1x5", **own)
        yield series("kubesvm_job_train_seconds", f"{seconds}x5", problem=problem, workers=len(ranks), **own)
        families = [*rank_families((job, figures) for figures in ranks), *solver_families([(job, solver)])]
        yield from exported(families, "{}x5", pod)


def operators():
    for pod in "old", "new":
        yield series("kubesvm_jobs", "4x5", job_namespace="ml", phase="Succeeded", pod=pod)
        yield series("kubesvm_jobs", "0x5", job_namespace="ml", phase="Running", pod=pod)
        yield series("kubesvm_reconcile_errors_total", "0+2x5", pod=pod)
        for bound, values in ("0.1", "0x5"), ("0.3", "0+10x5"), ("+Inf", "0+10x5"):
            yield series("kubesvm_reconcile_duration_seconds_bucket", values, le=bound, pod=pod)


def alike(count):
    return [rank(number) for number in range(count)]


JOB = "four.v1"
UNEQUAL = [
    rank(0, 100, rows=4, communication=1, waiting=5),
    rank(1, 100, rows=4, communication=1, waiting=5),
    rank(2, 200, rows=9, communication=1),
    rank(3, 0, waiting=10),
]
# A fifth of the time with two workers is serial. No job has one worker, and as text "16" comes first.
STUDY = [
    *finished("two", 100, alike(2)),
    *finished(JOB, 60, UNEQUAL),
    *finished("four-v1", 75, [rank(number, rows=1, communication=9) for number in range(4)]),
    *finished("sixteen", 30, alike(16)),
    *finished("other-problem", 1, alike(1), problem="w8a"),
    *finished(JOB, 1, alike(1), namespace="elsewhere"),
    *operators(),
]
PANELS = defaultdict(list)
for board, title, query in queries("ml", JOB, "a9a"):
    PANELS[board, title].append(query)

# (dashboard, panel, the query's place in it): (the label that tells its series apart, their values)
EXPECTED = {
    ("scaling", "Speed-up", 0): ("workers", {2: 1, 4: 100 / 60, 16: 100 / 30}),
    ("scaling", "Speed-up", 1): ("workers", {2: 1, 4: 2, 16: 8}),
    ("scaling", "Efficiency", 0): ("workers", {2: 1, 4: 50 / 60, 16: 12.5 / 30}),
    ("scaling", "Serial fraction", 0): ("workers", {4: 0.2, 16: 0.2}),
    ("scaling", "Communication share", 0): ("workers", {2: 0, 4: 3 / 30, 16: 0}),
    ("scaling", "Communication share", 1): ("workers", {2: 0, 4: 10 / 30, 16: 0}),
    ("scaling", "Jobs compared", 0): ("svmjob", {"two": 2, JOB: 3, "four-v1": 4, "sixteen": 16}),
    ("scaling", "Jobs compared", 1): ("svmjob", {"two": 4, JOB: 8, "four-v1": 8, "sixteen": 32}),
    ("scaling", "$problem", 0): ("problem", {"a9a": 1}),
    ("job", "Time by rank", PHASES.index("waiting")): (
        "place",
        {"0 on node-0": 5, "1 on node-1": 5, "2 on node-2": 0, "3 on node-3": 10},
    ),
    ("job", "Shares", 0): ("rank", {0: 0.25, 1: 0.25, 2: 0.5, 3: 0}),
    ("job", "Cache hit ratio", 0): ("rank", {0: 0.75, 1: 0.75, 2: 0.75}),
    ("job", "Cache fill", 0): ("rank", {0: 0.1, 1: 0.1, 2: 0.2, 3: 0}),
    ("fleet", "Jobs by phase", 0): ("phase", {"Succeeded": 4, "Running": 0}),
    ("fleet", "Retries", 0): ("job_namespace", {"ml": 1}),
    ("fleet", "Jobs", 0): ("order", {4: 4}),
    ("fleet", "Reconcile time", 0): ("", {"": 0.2}),
    ("fleet", "Reconcile errors", 0): ("", {"": 2}),
}


def gives(query, label, values):
    """Compare to six places. A series that appears twice is summed, and so is wrong."""
    samples = [
        {"labels": f'{{{label}="{text}"}}' if label else "{}", "value": round(1e6 * value)}
        for text, value in values.items()
    ]
    return {"expr": f"round(1e6 * sum by ({label}) ({query}))", "eval_time": "5m", "exp_samples": samples}


@pytest.fixture
def evaluate(promtool, tmp_path):
    def check(inputs, checks):
        case = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
        (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [case]}))
        promtool(tmp_path / "test.yaml")

    return check


def test_panels_give_the_known_figures(evaluate):
    checks = [
        gives(PANELS[board, title][place], *wanted) for (board, title, place), wanted in EXPECTED.items()
    ]
    evaluate(STUDY, checks)


def test_every_query_gives_finite_numbers_when_no_job_runs(evaluate):
    every = [query for panel in PANELS.values() for query in panel]
    evaluate(STUDY, [gives(f"sum(0 * ({query}))", "", {"": 0}) for query in every])


def test_a_rank_that_a_retry_moved_is_shown_once_on_its_new_node(evaluate):
    job = {"job_namespace": "ml", "svmjob": JOB}
    pods = [
        *exported(rank_families([(job, rank(0, node="lost"))]), "{}x3", "first"),
        *exported(rank_families([(job, rank(0, node="spare"))]), "_x5 {}", "second"),
    ]
    evaluate(pods, [gives(PANELS["job", "Shares"][0], "place", {"0 on spare": 1})])


def test_a_running_job_is_listed_first_before_it_has_figures(evaluate):
    job = {"job_namespace": "ml", "svmjob": JOB}
    inputs = [
        series("kubesvm_job_info", "1x4", phase="Pending", problem="a9a", pod="old", **job),
        series("kubesvm_job_info", "_x5 1", phase="Running", problem="a9a", pod="new", **job),
        series("kubesvm_job_workers", "3x5", **job),
    ]
    evaluate(inputs, [gives(PANELS["fleet", "Jobs"][0], "order", {0: 3})])


def test_only_the_variables_that_grafana_escapes_are_matched_as_patterns():
    for board in dashboards().values():
        variables = board["templating"]["list"]
        texts = [variable["query"] for variable in variables]
        texts += [target["expr"] for panel in board["panels"] for target in panel["targets"]]
        uses = set(re.findall(r"(.{3})\$([a-z]+)(.)", "\n".join(texts)))
        assert {(name, before.endswith('=~"'), after) for before, name, after in uses} == {
            (variable["name"], bool(variable.get("multi")), '"')
            for variable in variables
            if variable["type"] == "query"
        }


def test_the_chart_has_the_current_dashboards(tmp_path, monkeypatch):
    (tmp_path / FOLDER).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    main()
    made, kept = (
        {path.name: path.read_text() for path in folder.iterdir()}
        for folder in (FOLDER, CHART / "dashboards")
    )
    assert made == kept, "run `python -m kubesvm_operator.dashboards`"


def test_the_manual_lists_every_metric_that_is_exported_or_queried():
    manual = (CHART.parents[1] / "docs" / "monitoring.md").read_text()
    names = {entry["series"].partition("{")[0].removesuffix("_bucket") for entry in STUDY}
    assert set(re.findall(r"^\| `(kubesvm_\w+)`", manual, re.MULTILINE)) == names
