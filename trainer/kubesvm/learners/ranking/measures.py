"""How well scores order the rows of each query."""

from typing import Any

import numpy as np

from kubesvm.arrays import Indices, Vector
from kubesvm.learners.ranking.queries import Queries, run_starts, spread
from kubesvm.learners.ranking.standing import Standing

CUT_OFFS = 1, 3, 5, 10


def measures(labels: Vector, scores: Vector, groups: Indices | None) -> dict[str, Any]:
    """Return fields of the report's score. A tie is a swapped pair. What is undefined is left out."""
    queries = Queries.of(labels, groups, np.ones(len(labels)))
    # Among whole numbers, a shortfall of 1 or more is exactly a pair that is not in order.
    places = np.unique(scores[queries.rows], return_inverse=True)[1].astype(np.float64)
    standing = Standing(queries, places, 1.0)
    found: dict[str, Any] = {"queries": len(queries), "pairs": queries.pairs}
    found["swapped_pairs"] = int(standing.beyond)
    if queries.pairs:
        found["swapped_share"] = standing.beyond / queries.pairs
    if (gains := _gains(labels[queries.rows], queries.starts)).any():
        found["ndcg"], *cut = _ndcg(gains, standing, (len(labels), *CUT_OFFS))
        found["ndcg_at"] = dict(zip(CUT_OFFS, cut, strict=True))
    return found


def _gains(labels: Vector, starts: Indices) -> Vector:
    """2^label − 1, scaled in each query so that none overflows. Negative labels count from the lowest."""
    floors, tops = spread(np.minimum(labels[starts[:-1]], 0), starts), spread(labels[starts[1:] - 1], starts)
    with np.errstate(over="ignore"):
        gains: Vector = -np.exp2(labels - tops) * np.expm1(np.log(2) * (floors - labels))
    return gains


def _ndcg(gains: Vector, standing: Standing, cut_offs: tuple[int, ...]) -> list[float]:
    """Return its mean over the queries that have a gain. Rows with equal scores share their gains."""
    starts, order = standing.queries.starts, standing.order
    ends = spread(starts[1:], starts)
    ties, positions = run_starts(ends, standing.scores[order]), ends - np.arange(len(gains))
    earned = spread(np.add.reduceat(gains[order], ties[:-1]) / np.diff(ties), ties)
    discounts, means = 1 / np.log2(1 + positions), []
    for cut_off in cut_offs:
        own, best = (
            np.add.reduceat(x * discounts * (positions <= cut_off), starts[:-1]) for x in (earned, gains)
        )
        means.append(float((own[best > 0] / best[best > 0]).mean()))
    return means
