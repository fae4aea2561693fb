"""One job: how it converges, and what each rank does.

Panels show totals and never rates, which would be zero for the constant series of a finished job.
"""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import barchart, common, timeseries
from grafana_foundation_sdk.models.common import ScaleDistribution, StackingMode, VizOrientation
from grafana_foundation_sdk.models.dashboard import Dashboard

from kubesvm.telemetry.record import PHASES, Phase
from kubesvm_operator.dashboards.board import board, variable
from kubesvm_operator.dashboards.panels import Column, bars, colour, graph, listing, number

_JOB = 'job_namespace="$namespace", svmjob="$job"'
# Just after a retry a rank has two pods, perhaps on two nodes. The one scraped last is the living one.
_PLACES = f"group by (rank, node, device) (topk by (rank) (1, timestamp(kubesvm_rank_info{{{_JOB}}})))"
_COLOURS: dict[Phase, str] = {
    "load": "light-yellow",
    "prepare": "dark-yellow",
    "select": "orange",
    "block": "light-purple",
    "inner": "dark-purple",
    "rows": "blue",
    "gradient": "green",
    "communication": "red",
    "waiting": "gray",
}


def _whole(metric: str) -> str:
    return f"max(kubesvm_{metric}{{{_JOB}}})"


def _ranks(metric: str, *matchers: str) -> str:
    return f"max by (rank) (kubesvm_rank_{metric}{{{', '.join([_JOB, *matchers])}}})"


def _placed(query: str) -> str:
    return f"({query}) * on (rank) group_left (node, device) {_PLACES}"


def _share(metric: str) -> str:
    return f"{_ranks(metric)} / scalar(clamp_min(sum({_ranks(metric)}), 1))"


def _rank_bars(title: str, description: str, unit: str, queries: Mapping[str, str]) -> barchart.Panel:
    named = {
        name: f'label_join({_placed(query)}, "place", " on ", "rank", "node")'
        for name, query in queries.items()
    }
    panel = bars(title, description, unit, named, axis="place", order="rank")
    return panel.orientation(VizOrientation.HORIZONTAL).height(10)


def _rank_graph(title: str, description: str, unit: str, query: str) -> timeseries.Panel:
    return graph(title, description, unit, {"{{rank}} on {{node}}": _placed(query)}).min(0)


def _time_by_rank() -> barchart.Panel:
    panel = _rank_bars(
        "Time by rank",
        "The rank with the least waiting holds the job back. A rank with no rows is idle, and only waits.",
        "s",
        {phase: _ranks("phase_seconds_total", f'phase="{phase}"') for phase in PHASES},
    )
    for phase in PHASES:
        panel.override_by_name(phase, colour(_COLOURS[phase]))
    return panel.stacking(StackingMode.NORMAL).span(16)


def build() -> Dashboard:
    hits, misses = _ranks("cache_hits_total"), _ranks("cache_misses_total")
    variables = [
        variable("namespace", "job_namespace", "kubesvm_job_info"),
        variable("job", "svmjob", 'kubesvm_job_info{job_namespace="$namespace"}'),
    ]
    panels = [
        number("Phase", f"max by (phase) (kubesvm_job_info{{{_JOB}}})", "phase"),
        number("Problem", f"max by (problem) (kubesvm_job_info{{{_JOB}}})", "problem"),
        number("Workers", _whole("job_workers")),
        number("Retries", _whole("job_retries_total")),
        number("Rounds", _whole("solver_rounds_total")),
        number("Support vectors", _whole("solver_support_vectors")),
        _time_by_rank(),
        _rank_bars(
            "Shares",
            "Each rank's part of the rows, and of the kernel values computed. A slower rank gets fewer rows.",
            "percentunit",
            {"rows": _share("rows"), "kernel evaluations": _share("kernel_evaluations_total")},
        ).span(8),
        graph(
            "Convergence",
            "The largest violation of optimality. Training ends when it is below the tolerance.",
            "sci",
            {"gap": _whole("solver_gap"), "tolerance": _whole("solver_tolerance")},
        )
        .decimals(1)
        .scale_distribution(common.ScaleDistributionConfig().type(ScaleDistribution.LOG).log(10)),
        graph("Objective", "The dual objective.", "none", {"objective": _whole("solver_objective")}),
        _rank_graph(
            "Cache hit ratio",
            "Kernel rows read back, of all used so far. Cheap kernels are not cached, and stay at zero.",
            "percentunit",
            f"{hits} / ({hits} + {misses} > 0)",
        ).max(1),
        _rank_graph(
            "Cache fill",
            "Bytes held, of the limit. A full cache with few hits is too small.",
            "percentunit",
            f"{_ranks('cache_bytes')} / clamp_min({_ranks('cache_limit_bytes')}, 1)",
        ).axis_soft_max(1),
        _rank_graph("Traffic", "Bytes sent so far.", "bytes", _ranks("sent_bytes_total")),
        _rank_graph("Memory", "The most that a rank has held.", "bytes", _ranks("peak_memory_bytes")),
        listing(
            "Ranks",
            "Where each rank runs, and what it has.",
            {"rank": "Rank", "node": "Node", "device": "Device"},
            [
                Column("Threads", _placed(_ranks("threads"))),
                Column("Rows", _ranks("rows"), "locale"),
                Column("Rebalances", _ranks("rebalances_total")),
                Column("Cache limit", _ranks("cache_limit_bytes"), "bytes"),
            ],
            order="rank",
        ),
    ]
    return board("Job", variables, panels, pass_variables=True)
