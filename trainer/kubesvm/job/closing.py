"""The lines with which a run ends."""

import math
from collections.abc import Iterable, Iterator

from kubesvm.job.report import ReductionReport, Report, Score, Transduction, Tuning, counted
from kubesvm.job.tables import aligned
from kubesvm.job.wording import METRIC_NAMES, amount, measure, settings_text
from kubesvm.model.task import CLASSIFIERS

_TOP_CELLS = 5


def headline(report: Report) -> str:
    if report.trees:
        early = "" if report.converged else f", and stopped at the {report.ending.replace('-', ' ')}"
        trees, ranks = counted(report.trees, "tree"), counted(len(report.ranks), "rank")
        return f"Grew {trees} on {ranks}, in {report.seconds.train:.2f} s{early}"
    verb = "Converged" if report.converged else "Stopped"
    problems = f" in {report.problems:,} problems" if report.problems > 1 else ""
    verb = "Finished" if report.ending in ("epochs", "single-pass") else verb
    problems = "" if report.epochs is not None else problems
    steps = counted(report.epochs, "epoch") if report.epochs else counted(report.rounds, "round")
    search = ", the search included" if report.tune else ""
    return (
        f"{verb} after {steps} of {report.algorithm}{problems} "
        f"on {counted(len(report.ranks), 'rank')}, in {report.seconds.train:.2f} s{search}"
    )


def result_lines(report: Report, as_libsvm: bool = False) -> list[str]:
    """With `as_libsvm`, each problem gets the lines that svm-train prints."""
    return [
        *(_search_lines(report.tune) if report.tune else ()),
        headline(report),
        *_model_lines(report, as_libsvm),
        *_estimate_lines(report),
        *(_transduction_lines(report.transduction) if report.transduction else ()),
        *([*reduction_lines(report.reduction), ""] if report.reduction else ()),
        *(_test_lines(report.test) if report.test else ()),
    ]


def reduction_lines(report: ReductionReport, flattered: bool = False) -> list[str]:
    """`flattered` says that any scores are on the data that was given to measure a loss."""
    rows = []
    for name, stage in ("before", report.before), ("after", report.after):
        scores = {metric: getattr(stage.score, metric, None) for metric in ("accuracy", "r2", "mse")}
        rows.append(
            {"model": name, "vectors": f"{stage.support_vectors:,}", "bytes": f"{stage.bytes:,}"}
            | {"predictions/s": f"{stage.rows_per_second:,}"}
            | {METRIC_NAMES[metric]: amount(metric, x) for metric, x in scores.items() if x is not None}
        )
    lines = [
        f"Reduced to {counted(report.after.support_vectors, 'support vector')} in {report.seconds:.2f} s"
    ]
    if report.loss is not None:
        lines.append(f"The size was chosen by a loss of {report.loss:.3g} points of {report.basis}")
        if flattered and report.after.score:
            lines.append("That data also gives the scores below, so new data may lose more; see --test")
    return [*lines, "", *aligned(rows)]


def advice_lines(report: Report) -> list[str]:
    return [f"advice: {line}" for line in report.advice]


def validation_lines(score: Score) -> list[str]:
    """What `svm-train -v` prints."""
    if score.accuracy is not None:
        return [f"Cross Validation Accuracy = {100 * score.accuracy:g}%"]
    mse, correlation = (math.nan if x is None else x for x in (score.mse, score.squared_correlation))
    return [
        f"Cross Validation Mean squared error = {mse:g}",
        f"Cross Validation Squared correlation coefficient = {correlation:g}",
    ]


def best_line(tuning: Tuning) -> str:
    assert tuning.best.score is not None
    return (
        f"Best of {counted(len(tuning.cells), 'setting')}: {settings_text(tuning.best.settings)}, "
        f"with {measure(tuning.metric, tuning.best.score)} over {tuning.folds:,} folds"
    )


def _search_lines(tuning: Tuning) -> list[str]:
    rows = [
        {name: f"{value:.10g}" for name, value in cell.settings.items()}
        | {METRIC_NAMES[tuning.metric]: amount(tuning.metric, cell.score)}
        | {"spread": amount(tuning.metric, cell.spread or 0)}
        | ({"converged": "yes" if cell.converged else "no"} if tuning.unconverged else {})
        for cell in sorted(tuning.cells, key=lambda cell: cell.place)[:_TOP_CELLS]
        if cell.score is not None
    ]
    return [best_line(tuning), "", *aligned(rows), ""]


def _model_lines(report: Report, as_libsvm: bool) -> Iterable[str]:
    if report.trees:
        return [f"Total leaves = {report.leaves}"]
    if report.pairs:
        queries = f"{report.queries:,} {'query' if report.queries == 1 else 'queries'}"
        vectors = [] if report.kernel.type == "linear" else _totals(report)[1:]
        return [f"obj = {report.objective:f}, over {counted(report.pairs, 'pair')} in {queries}", *vectors]
    if report.structure:
        return _plane_lines(report)
    return (_descent_lines if report.cost is not None else _libsvm_lines if as_libsvm else _totals)(report)


def _descent_lines(report: Report) -> list[str]:
    form = (
        "a weight for each feature"
        if report.kernel.type == "linear"
        else counted(report.support_vectors, "landmark")
    )
    return [
        f"Running cost = {report.cost:g} ({report.loss}), after {counted(report.rows_seen or 0, 'row')} seen",
        f"The model is approximate, and has {form}",
    ]


def _plane_lines(report: Report) -> list[str]:
    examples = counted(report.examples or 0, "sequence" if report.structure == "sequence" else "sample")
    return [
        f"Objective = {report.objective:f}, and the optimum is at least {report.lower_bound:f}",
        f"The model is linear, from {counted(report.planes or 0, 'plane')} of {examples}",
    ]


def _totals(report: Report) -> list[str]:
    if report.rho is None:
        return [f"Total nSV = {report.support_vectors}"]
    count = report.functions[0].support_vectors if report.functions else report.support_vectors
    return [
        f"obj = {report.objective:f}, rho = {report.rho:f}",
        f"nSV = {count}, nBSV = {report.bounded_support_vectors}",
    ]


def _libsvm_lines(report: Report) -> Iterator[str]:
    if report.laplace_scale is not None:
        yield "Prob. model for test data: target value = predicted value + z,"
        yield f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma= {report.laplace_scale:g}"
    if report.transduction:
        yield from _totals(report)
    for function in report.functions:
        implied = {"nu": function.nu, "C": function.c, "epsilon": function.epsilon}
        yield f"optimization finished, #iter = {function.rounds}"
        yield from (f"{name} = {value:f}" for name, value in implied.items() if value is not None)
        yield f"obj = {function.objective:f}, rho = {function.rho:f}"
        yield f"nSV = {function.support_vectors}, nBSV = {function.bounded_support_vectors}"
    if report.type in CLASSIFIERS:
        yield f"Total nSV = {report.support_vectors}"


def _estimate_lines(report: Report) -> list[str]:
    """LIBSVM's grid.py takes any line that has the word Cross for a score."""
    title = "Leave-one-out estimates (xi-alpha)"
    if own := report.xi_alpha:
        return [f"{title}: error {own.error:.2%}, precision {own.precision:.2%}, recall {own.recall:.2%}"]
    if errors := [function.xi_alpha.error for function in report.functions if function.xi_alpha]:
        return [
            f"{title}: error from {min(errors):.2%} to {max(errors):.2%} in {counted(len(errors), 'problem')}"
        ]
    return []


def _transduction_lines(found: Transduction) -> list[str]:
    if not found.unlabelled:
        return []
    return [
        f"Labelled {found.positives:,} of {counted(found.unlabelled, 'unlabelled row')} positive "
        f"({found.positives / found.unlabelled:.2%}), after switching {counted(found.switches, 'pair')} "
        f"in {counted(found.solves, 'solve')}"
    ]


def _test_lines(score: Score) -> list[str]:
    values = {name: getattr(score, name) for name in ("precision", "recall", "f1", "auc", "r2", "mae")}
    measures = [measure(name, value) for name, value in values.items() if value is not None]
    return [str(score), *([f"On the test data: {', '.join(measures)}"] if measures else [])]
