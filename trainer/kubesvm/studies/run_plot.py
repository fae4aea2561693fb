"""One run's picture: its convergence, and where each rank's time went."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kubesvm.job.canvas import COLOURS, GREY, label, new_figure
from kubesvm.job.closing import headline
from kubesvm.job.report import RankReport, Report
from kubesvm.telemetry.record import PHASES, Phase

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Paul Tol's muted scheme, which the colour-blind can tell apart. Neighbours differ in lightness too.
_PHASE_COLOURS: dict[Phase, str] = {
    "load": "#999933",
    "prepare": "#882255",
    "select": "#DDCC77",
    "block": "#117733",
    "inner": "#88CCEE",
    "rows": "#332288",
    "gradient": "#44AA99",
    "communication": "#CC6677",
    "waiting": "#CCCCCC",
}
_MOST_NAMED_RANKS = 16
_CONVERGENCE_HEIGHT = 3.0


def draw_run(report: Report, name: str) -> Figure:
    named = len(report.ranks) <= _MOST_NAMED_RANKS
    ranks_height = 1.2 + 0.28 * len(report.ranks) if named else 3.4
    state = f"a gap of {report.gap:.3g}" if report.cost is None else f"a running cost of {report.cost:.4g}"
    state = f"{report.leaves:,} leaves" if report.trees else state
    title = f"{label(name, 80)}\n{label(headline(report), 96)}, with {state}"
    if report.history:
        figure = new_figure(1 + _CONVERGENCE_HEIGHT + ranks_height, title)
        grid = figure.add_gridspec(2, height_ratios=[_CONVERGENCE_HEIGHT, ranks_height])
        course = figure.add_subfigure(grid[0])
        if report.cost is not None:
            _draw_cost(report, course.subplots())
        elif report.lone:
            _draw_convergence(report, *course.subplots(1, 2))
        else:
            _draw_completion(report, course.subplots())
        times = figure.add_subfigure(grid[1]).subplots()
    else:
        figure = new_figure(1.4 + ranks_height, f"{title}\nThe report holds no history of its convergence.")
        times = figure.subplots()
    _draw_phases(report.ranks, times, named)
    figure.legend(
        *times.get_legend_handles_labels(), loc="outside lower center", ncols=len(PHASES), columnspacing=1.2
    )
    return figure


def _draw_cost(report: Report, axes: Axes) -> None:
    points = [(point.round, point.objective) for point in report.history]
    axes.plot(
        *zip(*points, strict=True), color=COLOURS[0], marker="o" if len(points) <= 30 else "", markersize=4
    )
    axes.set(title="Running cost of an approximate model", xlabel="round")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def _draw_completion(report: Report, axes: Axes) -> None:
    """Many solves have no one gap or objective to follow."""
    points = [(0.0, 0.0), *((point.seconds, point.done or 0.0) for point in report.history)]
    axes.step(*zip(*points, strict=True), where="post", color=COLOURS[0], clip_on=False)
    axes.set(title="The work that is done", xlabel="seconds", xlim=(0, None), ylim=(0, 1))
    axes.yaxis.set_major_formatter("{x:.0%}")


def _draw_convergence(report: Report, gap: Axes, objective: Axes) -> None:
    rounds = [point.round for point in report.history]
    gaps = np.array([point.gap for point in report.history])
    shown = [value for value in (*gaps, report.tolerance) if value and 0 < value < math.inf] or [1.0]
    low, high = min(shown) / 3, max(shown) * 3
    dot = "o" if len(rounds) <= 30 else ""

    # A gap of zero or less has no place on a log scale, so it is drawn at the foot.
    gap.plot(rounds, np.maximum(gaps, low), color=COLOURS[0], marker=dot, markersize=4, clip_on=False)
    gap.set(title="KKT gap", yscale="log", ylim=(low, high))
    gap.yaxis.set_major_formatter("{x:g}")
    if report.tolerance:
        name = f"tolerance, {report.tolerance:g}"
        gap.axhline(report.tolerance, color=GREY, linestyle="--", linewidth=1, label=name)
        gap.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    objective.plot(
        rounds, [point.objective for point in report.history], color=COLOURS[0], marker=dot, markersize=4
    )
    objective.set(title="Dual objective")
    objective.yaxis.set_major_formatter("{x:,.10g}")
    for axes in gap, objective:
        axes.set(xlabel="round")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=6)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()


def _draw_phases(ranks: Sequence[RankReport], axes: Axes, named: bool) -> None:
    """Few ranks get a row each. Many stand side by side with no gaps, which would shimmer."""
    places, edges, below = range(len(ranks)), np.arange(len(ranks) + 1) - 0.5, np.zeros(len(ranks))
    for phase in PHASES:
        seconds = np.maximum([rank.seconds[phase] for rank in ranks], 0.0)
        if not seconds.any():
            continue
        colour = _PHASE_COLOURS[phase]
        if named:
            axes.barh(places, seconds, left=below, height=0.7, color=colour, label=phase)
        else:
            axes.stairs(below + seconds, edges, baseline=below, fill=True, color=colour, label=phase)
        below = below + seconds
    axes.set(title="Each rank's time, by phase")
    axes.grid(False, axis="y" if named else "x")
    longest = 1.02 * below.max() or 1.0
    if named:
        axes.set(xlabel="seconds", xlim=(0, longest), ylim=(edges[-1], edges[0]))
        axes.set_yticks(places, map(_rank_name, ranks))
    else:
        margin = 0.005 * len(ranks)  # or the axis would hide rank 0
        axes.set(
            xlabel="rank", ylabel="seconds", xlim=(edges[0] - margin, edges[-1] + margin), ylim=(0, longest)
        )
        busiest = min(ranks, key=lambda rank: rank.seconds["waiting"])
        if any(rank.seconds["waiting"] for rank in ranks):
            axes.set_title(f"least waiting: {_rank_name(busiest)}", loc="right", color=GREY, fontsize=10)
        axes.locator_params(axis="x", integer=True)


def _rank_name(rank: RankReport) -> str:
    facts = (label(rank.host, 22), "GPU" if rank.device == "cuda" else "", "" if rank.rows else "no rows")
    return ", ".join(filter(None, (f"rank {rank.rank}", *facts)))
