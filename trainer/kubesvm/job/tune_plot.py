"""A search's picture: its score over the two settings with most values, or along the only one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kubesvm.arrays import Array, Vector
from kubesvm.job.canvas import COLOURS, GREY, new_figure
from kubesvm.job.closing import best_line
from kubesvm.job.report import Tuning
from kubesvm.job.wording import METRIC_NAMES, amount, listed
from kubesvm.model.task import LOSSES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

_LOGARITHMIC = ("c", "gamma")
_MOST_TICKS = 12
_MOST_DOTS = 1000
_LEVELS = 0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.88, 0.95, 1
"""Quantiles of the scores, from the worst. Even steps would paint all the good cells alike."""
_STAR = {"marker": "*", "s": 240, "color": COLOURS[1], "edgecolors": "white", "zorder": 4, "clip_on": False}


def draw_search(tuning: Tuning) -> Figure:
    values = tuning.axes
    varied = [name for name in values if len(values[name]) > 1]
    longest = sorted(varied, key=lambda name: -len(values[name]))[:2]
    shown = [name for name in varied if name in longest] or [next(iter(values))]
    hidden = [name for name in varied if name not in shown]
    figure = new_figure(5.4, best_line(tuning).replace(", with", "\nwith"), width=8)
    axes, scores = figure.subplots(), _scores(tuning, shown)
    if hidden:
        axes.set_title(f"At each point, the best over {listed(hidden)}", color=GREY, fontsize=10)
    places = [_places(name, values[name]) for name in shown]
    best = [_places(name, [tuning.best.settings[name]]) for name in shown]
    if len(shown) == 2:
        _draw_contours(figure, axes, places, scores, tuning.metric)
    else:
        axes.plot(places[0], scores, color=COLOURS[0], marker="o", markersize=4)
        axes.set(ylabel=METRIC_NAMES[tuning.metric])
        axes.yaxis.set_major_formatter(lambda value, _: amount(tuning.metric, value))
        best.append(np.array([tuning.best.score]))
    axes.scatter(*best, **_STAR)  # type: ignore[arg-type]
    for axis, name in zip((axes.xaxis, axes.yaxis), shown, strict=False):
        _mark(axis, name, values[name])
    return figure


def _scores(tuning: Tuning, shown: list[str]) -> Array:
    """Return the best cell's score at each point, with a dimension for each setting that is shown."""
    values = tuning.axes
    scores = np.full([len(values[name]) for name in shown], np.nan)
    for cell in sorted(tuning.cells, key=lambda cell: -cell.place):
        if cell.score is not None:
            scores[tuple(values[name].index(cell.settings[name]) for name in shown)] = cell.score
    return scores


def _draw_contours(figure: Figure, axes: Axes, places: list[Vector], scores: Array, metric: str) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import BoundaryNorm

    loss, known = metric in LOSSES, np.isfinite(scores)
    levels = np.unique(np.quantile(scores[known], 1 - np.array(_LEVELS) if loss else _LEVELS))
    if len(levels) == 1:
        levels = levels + np.array([-1e-3, 1e-3]) * (abs(levels[0]) or 1)
    colours = colormaps["viridis_r" if loss else "viridis"]
    norm, (x, y) = BoundaryNorm(levels, colours.N), np.meshgrid(*places, indexing="ij")
    bands = axes.contourf(x, y, np.ma.masked_invalid(scores), levels, cmap=colours, norm=norm)
    if known.sum() <= _MOST_DOTS:
        dots = {"s": 14, "edgecolors": "white", "linewidths": 0.6, "clip_on": False, "zorder": 3}
        axes.scatter(x[known], y[known], c=scores[known], cmap=colours, norm=norm, **dots)  # type: ignore[arg-type]
    bar = figure.colorbar(bands, ax=axes, label=METRIC_NAMES[metric])
    bar.set_ticks(levels.tolist(), labels=[amount(metric, level) for level in levels])
    axes.grid(False)


def _places(name: str, values: Sequence[float]) -> Vector:
    return np.log2(values) if name in _LOGARITHMIC else np.array(values, float)


def _mark(axis: Axis, name: str, values: list[float]) -> None:
    """A log axis has ticks at the grid's own values, as powers of two if they all are."""
    axis.set_label_text("C" if name == "c" else name)
    if name not in _LOGARITHMIC and name != "degree":
        return
    ticks = values[:: math.ceil(len(values) / _MOST_TICKS)]
    places = _places(name, ticks)
    if name in _LOGARITHMIC and not (places % 1).any():
        axis.set_label_text(f"log₂ {axis.get_label_text()}")
        ticks = places.tolist()
    axis.set_ticks(places, [f"{tick:.4g}" for tick in ticks])
