"""Every job, and the operator's own health."""

from grafana_foundation_sdk.builders import common
from grafana_foundation_sdk.models.common import LineInterpolation, StackingMode, VisibilityMode
from grafana_foundation_sdk.models.dashboard import Dashboard

from kubesvm_operator.dashboards.board import board, variable
from kubesvm_operator.dashboards.panels import Column, colour, graph, job_listing

_NAMESPACES = 'job_namespace=~"$namespace"'
_JOBS = f'{_NAMESPACES}, svmjob=~"$job"'
_PHASES = {"Running": "blue", "Pending": "yellow", "Failed": "red", "Suspended": "gray", "Succeeded": "green"}
"""Their colours, in the order in which jobs are listed."""


def _each(metric: str) -> str:
    return f"max by (job_namespace, svmjob) (kubesvm_{metric}{{{_JOBS}}})"


def _workers_in_order() -> str:
    """Return each job's workers, with its phase, its problem, and its phase's place in the label `order`."""
    # Two operators may disagree for a moment about a phase.
    newest = f"topk by (job_namespace, svmjob) (1, timestamp(kubesvm_job_info{{{_JOBS}}}))"
    jobs = f"group by (job_namespace, svmjob, phase, problem) ({newest})"
    for place, phase in enumerate(_PHASES):
        jobs = f'label_replace({jobs}, "order", "{place}", "phase", "{phase}")'
    return f"{jobs} * on (job_namespace, svmjob) group_left () {_each('job_workers')}"


def _reconcile_seconds(quantile: float) -> str:
    buckets = "max by (le) (rate(kubesvm_reconcile_duration_seconds_bucket[$__rate_interval]))"
    return f"histogram_quantile({quantile}, {buckets})"


def build() -> Dashboard:
    variables = [
        variable("namespace", "job_namespace", "kubesvm_job_info", many=True),
        variable("job", "svmjob", f"kubesvm_job_info{{{_NAMESPACES}}}", many=True),
    ]
    by_phase = graph(
        "Jobs by phase",
        "All jobs in the chosen namespaces.",
        "none",
        {"{{phase}}": f"sum by (phase) (max by (job_namespace, phase) (kubesvm_jobs{{{_NAMESPACES}}}))"},
    )
    by_phase.stacking(common.StackingConfig().mode(StackingMode.NORMAL)).fill_opacity(60).line_width(0)
    for phase, name in _PHASES.items():
        by_phase.override_by_name(phase, colour(name))
    retries = graph(
        "Retries",
        "Retries of the jobs that exist, by namespace.",
        "none",
        {"{{job_namespace}}": f"sum by (job_namespace) ({_each('job_retries_total')})"},
    )
    panels = [
        *(
            counts.min(0).decimals(0).line_interpolation(LineInterpolation.STEP_AFTER)
            for counts in (by_phase, retries)
        ),
        job_listing(
            "Jobs",
            "Running jobs come first.",
            {"phase": "Phase", "problem": "Problem"},
            [
                Column("Workers", _workers_in_order()),
                Column("Retries", _each("job_retries_total")),
                Column("Rounds", _each("solver_rounds_total"), "locale"),
                Column("Gap", _each("solver_gap")),
            ],
            order="order",
        ).height(12),
        graph(
            "Reconcile time",
            "One pass of the operator over one job, in any namespace. A gap means that there was no pass.",
            "s",
            {"median": _reconcile_seconds(0.5), "99th percentile": _reconcile_seconds(0.99)},
        )
        .min(0)
        .show_points(VisibilityMode.ALWAYS),
        graph(
            "Reconcile errors",
            "Passes that failed, in any namespace. The operator's log has the causes.",
            "none",
            {"errors a minute": "60 * max(rate(kubesvm_reconcile_errors_total[$__rate_interval]))"},
        )
        .min(0)
        .axis_soft_max(1),
    ]
    return board("Fleet", variables, panels)
