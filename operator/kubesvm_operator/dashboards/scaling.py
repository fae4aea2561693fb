"""The finished jobs of one problem, against their count of workers, p.

T(p) is the least training time with p workers, and the base is the fewest workers that any job had.
"""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import barchart
from grafana_foundation_sdk.models.common import StackingMode
from grafana_foundation_sdk.models.dashboard import Dashboard

from kubesvm_operator.dashboards.board import board, variable
from kubesvm_operator.dashboards.panels import Column, bars, colour, job_listing

_NAMESPACE = 'job_namespace="$namespace"'
_JOBS = (
    f'max by (job_namespace, svmjob, workers) (kubesvm_job_train_seconds{{{_NAMESPACE}, problem="$problem"}})'
)
_CREW = f"max by (svmjob, rank) (kubesvm_rank_rows{{{_NAMESPACE}}}) > 0"


def _for_each(jobs: str, query: str) -> str:
    """Keep the series of `query`, one a job, that belong to `jobs`, and give them those jobs' labels."""
    return f"({query}) * on (svmjob) group_right () group by (job_namespace, svmjob, workers) ({jobs})"


_TIME = f"min by (workers) ({_JOBS})"
# PromQL cannot read the label as a number.
_P = f"max by (workers) ({_for_each(_JOBS, f'max by (svmjob) (kubesvm_job_workers{{{_NAMESPACE}}})')})"
_IDEAL = f"({_P} / scalar(min({_P})))"
_SPEED_UP = f"(scalar({_TIME} and bottomk(1, {_P})) / {_TIME})"


def _crew_seconds(phases: str) -> str:
    seconds = f"max by (svmjob, rank, phase) (kubesvm_rank_phase_seconds_total{{{_NAMESPACE}, {phases}}})"
    return f"sum by (svmjob) ({seconds} and on (svmjob, rank) {_CREW})"


def _share_of_fastest(phase: str) -> str:
    share = " / ".join(map(_crew_seconds, [f'phase="{phase}"', 'phase!="load"']))
    return f"max by (workers) ({_for_each(f'bottomk by (workers) (1, {_JOBS})', share)})"


def _by_workers(title: str, description: str, unit: str, queries: Mapping[str, str]) -> barchart.Panel:
    return bars(title, f"{description} By count of workers.", unit, queries, axis="workers", order="workers")


def build() -> Dashboard:
    variables = [
        variable("namespace", "job_namespace", "kubesvm_job_info"),
        variable("job", "svmjob", f"kubesvm_job_info{{{_NAMESPACE}}}", many=True).description(
            "Narrows the list of problems. All jobs of the chosen problem are compared."
        ),
        variable("problem", "problem", f'kubesvm_job_info{{{_NAMESPACE}, svmjob=~"$job"}}'),
    ]
    panels = [
        _by_workers(
            "Speed-up",
            "The best time with the fewest workers, over the best time with this many.",
            "suffix:×",
            {"measured": _SPEED_UP, "ideal": _IDEAL},
        )
        .decimals(2)
        .override_by_name("ideal", colour("gray")),
        _by_workers(
            "Efficiency",
            "The measured speed-up over the ideal.",
            "percentunit",
            {"efficiency": f"{_SPEED_UP} / {_IDEAL}"},
        ).axis_soft_max(1),
        _by_workers(
            "Serial fraction",
            "Karp–Flatt. If it is level, serial work limits the job. If it rises, overhead does.",
            "percentunit",
            {"serial fraction": f"({_IDEAL} / {_SPEED_UP} - 1) / ({_IDEAL} - 1 > 0)"},
        ).no_value("Needs finished jobs with two counts of workers"),
        _by_workers(
            "Communication share",
            "Of the time after loading, in the fastest job's ranks that hold rows.",
            "percentunit",
            {phase: _share_of_fastest(phase) for phase in ("communication", "waiting")},
        )
        .stacking(StackingMode.NORMAL)
        .override_by_name("communication", colour("red"))
        .override_by_name("waiting", colour("gray")),
        job_listing(
            "Jobs compared",
            "The problem's jobs that converged without resuming, and have not been deleted.",
            {"workers": "Workers"},
            [
                Column("Ranks with rows", _for_each(_JOBS, f"count by (svmjob) ({_CREW})")),
                Column(
                    "Threads",
                    _for_each(
                        _JOBS,
                        f"sum by (svmjob) (max by (svmjob, rank) (kubesvm_rank_threads{{{_NAMESPACE}}}))",
                    ),
                ),
                Column(
                    "Rounds",
                    _for_each(_JOBS, f"max by (svmjob) (kubesvm_solver_rounds_total{{{_NAMESPACE}}})"),
                ),
                Column("Training time", _JOBS, "s"),
            ],
            order="workers",
        ),
    ]
    return board("Scaling", variables, panels)
