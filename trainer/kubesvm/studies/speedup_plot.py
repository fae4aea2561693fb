"""A study's picture: time, speed-up and efficiency against ranks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kubesvm.job.canvas import COLOURS, GREY, label, new_figure
from kubesvm.job.report import counted
from kubesvm.studies.amdahl import Amdahl
from kubesvm.studies.study import Cell, Series, Study
from kubesvm.studies.tables import heading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = "osD^vPX<>"
_IDEAL: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
_MOST_TICKS = 9
_WIDEST_LINEAR = 30


def draw_study(study: Study) -> Figure:
    every = list(study.series().values())
    counts = sorted({cell.ranks for series in every for cell in series.cells})
    title = label(heading(study), 90)
    return _draw_curves(every, counts, title) if len(counts) > 1 else _draw_bars(every, title)


def _draw_curves(every: Sequence[Series], counts: Sequence[int], title: str) -> Figure:
    columns = 4 if len(every) == 1 else 2
    figure = new_figure(4 + 0.22 * math.ceil((len(every) + 3) / columns), title)
    time, speedup, efficiency = figure.subplots(1, 3)
    for series, look in zip(every, _looks(every), strict=True):
        _draw_series(series, look, time, speedup, efficiency)

    for base in sorted({series.base.ranks for series in every}):
        speedup.plot([base, counts[-1]], [1, counts[-1] / base], **_IDEAL)
    efficiency.axhline(1, **_IDEAL)
    time.plot([], [], label="ideal", **_IDEAL)
    if any(isinstance(series.law(), Amdahl) for series in every):
        time.plot([], [], ":", color=GREY, label="Amdahl's law, fitted")
    if any(cell.oversubscribed for series in every for cell in series.cells):
        time.plot([], [], "o", color=GREY, markerfacecolor="white", label="more threads than cores")
    figure.legend(loc="outside lower center", ncols=columns)

    for axes, name in (time, "Seconds of training"), (speedup, "Speed-up"), (efficiency, "Efficiency"):
        axes.set(title=name, xlabel="ranks")
        _scale_ranks(axes, counts)
    _scale_seconds(time, [cell.seconds for series in every for cell in series.cells])
    efficiency.set_ylim(0, 1.05 * efficiency.get_ylim()[1])
    efficiency.yaxis.set_major_formatter("{x:.0%}")
    speedup.set_yscale("log", base=2)  # so that the ideal is straight
    speedup.yaxis.set_major_formatter("{x:g}×")
    low, high = speedup.get_ylim()
    if high / low < 5:
        speedup.set_yticks([tick for tick in (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4) if low <= tick <= high])
    speedup.minorticks_off()
    return figure


def _looks(every: Sequence[Series]) -> list[dict[str, Any]]:
    """Where two settings are swept, the colour tells the cache, and the marker the working set."""
    caches = list(dict.fromkeys(series.tuning.cache_mb for series in every))
    sizes = list(dict.fromkeys(series.tuning.working_set for series in every))
    places = [
        (caches.index(series.tuning.cache_mb), sizes.index(series.tuning.working_set))
        if len(caches) > 1 and len(sizes) > 1
        else (index, index)
        for index, series in enumerate(every)
    ]
    return [
        {"color": COLOURS[colour % len(COLOURS)], "marker": _MARKERS[marker % len(_MARKERS)]}
        for colour, marker in places
    ]


def _draw_series(series: Series, look: dict[str, Any], time: Axes, speedup: Axes, efficiency: Axes) -> None:
    ranks, crowded = [cell.ranks for cell in series.cells], [c for c in series.cells if c.oversubscribed]
    figures: dict[Axes, Callable[[Cell], float]] = {
        time: lambda cell: cell.seconds,
        speedup: series.speedup,
        efficiency: series.efficiency,
    }
    for axes, value in figures.items():
        axes.plot(ranks, list(map(value, series.cells)), **look)
        axes.plot([cell.ranks for cell in crowded], list(map(value, crowded)), ls="", mfc="white", **look)
    spans = [(min(cell.times), max(cell.times)) for cell in series.cells]
    time.vlines(ranks, *np.transpose(spans), color=look["color"], linewidth=1, zorder=1.9)

    name, law = str(series.tuning) or "measured", series.law()
    if isinstance(law, Amdahl):
        between = np.geomspace(ranks[0], ranks[-1])
        speedup.plot(between, [law.speedup(count) for count in between], ":", color=look["color"])
        name += f": serial fraction {law.serial_fraction:.3f}"
    time.plot([], [], label=name, **look)


def _scale_ranks(axes: Axes, counts: Sequence[int]) -> None:
    least_ratio = (counts[-1] / counts[0]) ** (1 / _MOST_TICKS)
    ticks = [counts[-1]]
    for count in reversed(counts):
        if ticks[-1] / count >= least_ratio:
            ticks.append(count)
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()


def _scale_seconds(axes: Axes, seconds: Sequence[float]) -> None:
    if max(seconds) < _WIDEST_LINEAR * min(seconds):
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    else:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.tick_params(axis="y", which="minor", labelleft=False)


def _draw_bars(every: Sequence[Series], title: str) -> Figure:
    """On one number of ranks there is no speed-up, and only the tunings' times can be compared."""
    cells = [series.base for series in every]
    figure = new_figure(1.6 + 0.35 * len(cells), title)
    axes = figure.subplots()
    ranks = counted(cells[0].ranks, "rank")
    names = [str(cell.tuning) or ranks for cell in cells]
    bars = axes.barh(names, [cell.seconds for cell in cells], height=0.6, color=COLOURS[0])
    axes.bar_label(bars, fmt="{:.3f}", padding=4)
    crowded = ", with more threads than cores" if cells[0].oversubscribed else ""
    axes.set(title=f"Seconds of training on {ranks}{crowded}", xmargin=0.1)
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    return figure
