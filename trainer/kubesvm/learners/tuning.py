"""Cross-validation over a grid.

A fold is the whole problem with its held-out rows fixed at zero. So all solves of one kernel share its
cached rows, each starts from a neighbour's solution, and held-out decision values come with the gradient.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kubesvm.arrays import Array, Indices, Vector
from kubesvm.backends.precomputed import Precomputed
from kubesvm.data.scaling import fit_scaling
from kubesvm.data.schema import Scale
from kubesvm.errors import InputError
from kubesvm.learners.duals import functions_of, pose, values_of
from kubesvm.learners.evaluation import Marker
from kubesvm.learners.fitting import assemble
from kubesvm.learners.folds import lost_classes
from kubesvm.learners.functions import Functions
from kubesvm.learners.grid import Cell
from kubesvm.learners.prediction import Predictor
from kubesvm.learners.questions import Question, Questions, Truth
from kubesvm.learners.verdicts import class_scores, predictions
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import LOSSES, REGRESSION_METRICS, Metric
from kubesvm.model.trained import Model
from kubesvm.parallel.peers import RankPeers
from kubesvm.parallel.shard import Shard
from kubesvm.solver.bench import Bench, Worker
from kubesvm.solver.methods import bench_for
from kubesvm.solver.solution import Solutions
from kubesvm.solver.stock import Stock
from kubesvm.solver.warm import warm_start
from kubesvm.solver.workshop import Batch, Workshop

_BATCHES_A_PLACE = 4
_MOST_FINDINGS = 64
_MOST_CYCLES, _DEAREST_CYCLES = 2e13, 50  # of whole kernel matrices, which is a few minutes; of one entry
_MOST_GROWTH = 30  # of C, and so of the rounding error that a warm start's sums bring along
_NEVER = 1e30  # keeps a class that a fold has lost from beating the rest


@dataclass(frozen=True)
class Scores:
    """A row for each cell, and a column for each fold. A cell that cannot be posed has NaN."""

    metric: Metric
    by_fold: Array
    converged: Array
    pooled: list[dict[str, float]]
    """Each cell's measures over all held-out rows together."""

    @property
    def means(self) -> Vector:
        """Over the folds on which the metric is defined."""
        return self._mean(self.by_fold)

    @property
    def spreads(self) -> Vector:
        return np.sqrt(self._mean((self.by_fold - self.means[:, None]) ** 2))

    @property
    def order(self) -> Indices:
        """The cells from the best down. Those that converged go first, and of equals the earlier."""
        means = self.means.round(12)
        return np.lexsort([means if self.metric in LOSSES else -means, ~self.converged, np.isnan(means)])

    @property
    def best(self) -> int:
        if np.isnan(self.means).all():
            raise InputError(f"{self.metric} is not defined on any fold; use fewer folds, or another metric")
        return int(self.order[0])

    @staticmethod
    def _mean(values: Array) -> Vector:
        counts = np.isfinite(values).sum(axis=1)
        means: Vector = np.nansum(values, axis=1) / np.where(counts, counts, np.nan)
        return means


class _Findings(NamedTuple):
    """What one cell has come to on one fold, question by question."""

    functions: list[Functions]
    values: list[Vector]
    """On the held-out rows, unless the questions are pairs and so lack some of those."""


class _Step(NamedTuple):
    solved: Solutions
    c: float
    since: float
    """The C at which its kernel sums were last computed afresh."""


class Search:
    """`folds` numbers each row's, from 0. The cells differ only in numbers. Making one checks all that."""

    def __init__(
        self,
        cells: Sequence[Cell],
        folds: Indices,
        truth: Truth,
        metric: Metric | None = None,
        scale: Scale = "none",
        macro: bool = False,
        worth: Vector | None = None,
    ) -> None:
        """`worth` is what each row counts for in the scores, where that is not the same for all."""
        self._worth = worth
        self._cells, self._folds, self._truth, self._scale = cells, folds, truth, scale
        task, self.count = cells[0].task, int(folds.max()) + 1
        self.marker = Marker(task.type, truth.labels, float(truth.targets.mean()), macro)
        self.metric: Metric = metric or ("mse" if self.marker.regression else "accuracy")
        if (self.metric in REGRESSION_METRICS) != self.marker.regression:
            raise InputError(f"the metric {self.metric} does not apply to {task.type}")
        self._questions = Questions(task, truth)
        faults = {own: self._questions.fault(own) for own in {cell.task for cell in cells}}
        if all(faults.values()):
            raise InputError(faults[task])
        self.losses = lost_classes(folds, truth)
        ladders = defaultdict(list)
        for number, cell in enumerate(cells):
            if not faults[cell.task]:
                ladders[cell.kernel].append(number)
        self.ladders: list[tuple[Kernel, list[int]]] = list(ladders.items())
        """Each kernel, with its cells in the order in which they are solved."""
        for _, ladder in self.ladders:
            ladder.sort(
                key=lambda number: (cells[number].task.c, -cells[number].task.nu, -cells[number].task.epsilon)
            )

    def run(self, workshop: Workshop, until: float = 1.0) -> Scores:
        """Every rank calls this. The workshop's samples are unscaled."""
        cells, count, marker = self._cells, self.count, self.marker
        bundled = workshop.bundled_rows(cells[0].kernel, len(self._truth.labels))
        self._questions = Questions(cells[0].task, self._truth, bundled)
        results = workshop.run("tune", self._batches(workshop), cells[0].kernel, until)
        by_fold, converged = np.full((len(cells), count), np.nan), np.zeros(len(cells), bool)
        pooled = [dict[str, float]() for _ in cells]
        for cell in (cell for _, ladder in self.ladders for cell in ladder):
            marks = np.array([results[cell * count + fold] for fold in range(count)])
            by_fold[cell] = [(marker.measures(x[2:]) | {"auc": x[1]})[self.metric] for x in marks]
            converged[cell], pooled[cell] = marks[:, 0].all(), marker.measures(marks[:, 2:].sum(axis=0))
        return Scores(self.metric, by_fold, converged, pooled)

    def _batches(self, workshop: Workshop) -> list[Batch]:
        """A kernel's folds stay together as far as that leaves enough batches for the workshop.

        A batch of several questions has no result until its end, so its time and memory are limited too.
        """
        questions, places, batches = self._questions, workshop.places, []
        cost, most_solves = float(questions.costs.sum()), len(self._cells) * self.count
        parts = 1 if places == 1 else math.ceil(_BATCHES_A_PLACE * places / len(self.ladders))
        if len(questions) > 1 or questions.by_pairs:
            cycles = cost * min(1 + workshop.stock.shard.samples.shape[1] / 16, _DEAREST_CYCLES)
            most_solves = max(1, min(_MOST_FINDINGS, int(_MOST_CYCLES / cycles)))
        # A larger γ leaves more variables free, and takes longer. What is slow must not come last.
        for kernel, ladder in sorted(self.ladders, key=lambda pair: -pair[0].gamma):
            runs = np.array_split(ladder, math.ceil(len(ladder) / most_solves))
            together = max(1, most_solves // len(runs[0])) if self._scale == "none" else 1
            wanted = min(self.count, max(parts, math.ceil(self.count / together)))
            fold_sets = np.array_split(np.arange(self.count), wanted)
            for folds, cells in itertools.product(fold_sets, runs):
                keys = (folds[:, None] + self.count * cells).ravel().tolist()
                batches.append(
                    Batch(
                        keys,
                        questions.largest,
                        cost * len(cells) * self.count / wanted,
                        partial(self._work, kernel),
                    )
                )
        return batches

    def _work(self, kernel: Kernel, worker: Worker, keys: list[int]) -> Iterator[tuple[int, Vector]]:
        """A key is a cell and a fold. They stand fold by fold, and within one as in the ladder."""
        questions, found = self._questions, {key: _Findings([], []) for key in keys}
        stock = (
            worker.stock
            if self._scale == "none"
            else self._scaled(worker.stock, kernel, keys[0] % self.count)
        )
        for asked, question in enumerate(questions, 1):
            for key in self._climb(
                bench_for(worker, stock, kernel, question.rows, len(keys)), question, keys, found
            ):
                if asked == len(questions):
                    yield key, self._mark(*divmod(key, self.count), found.pop(key), stock, worker)

    def _climb(
        self, bench: Bench, question: Question, keys: list[int], found: dict[int, _Findings]
    ) -> Iterator[int]:
        """Solve each cell from the one before, and a fold's first from the last fold's. Yield each key."""
        foot: _Step | None = None
        for fold, own in itertools.groupby(keys, lambda key: key % self.count):
            held_out, last, foot = self._folds[question.rows] == fold, foot, None
            weights = np.where(held_out, 0, self._questions.weights(question))
            for key in own:
                task, kernel = (cell := self._cells[key // self.count]).task, cell.kernel
                dual, start, since = pose(task, question.targets, weights, question.parts), None, task.c
                if last:
                    fresh = task.c > _MOST_GROWTH * last.since
                    start, since = (
                        warm_start(dual, last.solved, task.c / last.c, fresh),
                        task.c if fresh else last.since,
                    )
                last = _Step(
                    bench.solve(dual, start, key if len(self._questions) == 1 else None), task.c, since
                )
                foot, (functions, values) = foot or last, found[key]
                functions.append(
                    functions_of(task, kernel, question, weights, dual, last.solved, bench.stock)
                )
                if not self._questions.by_pairs:
                    absent = len(self._questions) > 1 and not weights[question.targets > 0].any()
                    values.append(values_of(task, dual, last.solved)[held_out] - _NEVER * absent)
                yield key

    def _scaled(self, stock: Stock, kernel: Kernel, fold: int) -> Stock:
        assert self._scale != "none"
        samples, rows = stock.shard.samples, stock.shard.rows
        training = samples[np.flatnonzero(self._folds[rows] != fold)]
        try:
            scaling = fit_scaling(training, self._scale, kernel.minds_shift, RankPeers(stock.comm))
        except InputError as error:
            raise InputError(f"without fold {fold + 1}, {error}") from None
        return Stock(Shard(scaling.apply(samples), rows), len(self._folds), stock.comm)

    def _mark(
        self,
        cell: int,
        fold: int,
        findings: _Findings,
        stock: Stock,
        worker: Worker,
    ) -> Vector:
        """Return whether the fold's solves converged, its AUC if that is the metric, and its tally."""
        (task, kernel), truth, rows = self._cells[cell], self._truth, np.flatnonzero(self._folds == fold)

        def verdict(model: Model, values: Array) -> Array:
            scores = [class_scores(model, values)] if self.metric == "auc" else []
            return np.column_stack([predictions(model, values), *scores])

        functions, values = Functions.joined(findings.functions), findings.values
        fitted = assemble(task, kernel, truth, self._questions, functions, None if values else stock)
        model = fitted.model
        if values:
            found = verdict(model, np.column_stack(values))
        else:
            rows = rows[stock.places[rows] >= 0]
            samples = (
                kernel.matrix[rows]
                if isinstance(kernel, Precomputed)
                else stock.shard.samples[stock.places[rows]]
            )
            found = Predictor(model).apply(
                verdict, samples, device=worker.device, cache_mb=worker.settings.cache_mb
            )
            found, rows = stock.comm.concatenate(found), stock.comm.concatenate(rows)
        labels = (
            truth.labels[truth.targets[rows].astype(np.int64)] if len(truth.labels) else truth.targets[rows]
        )
        worth = None if self._worth is None else self._worth[rows]
        auc = self.marker.auc(labels, found[:, 1:], worth) if self.metric == "auc" else math.nan
        return np.concatenate([[fitted.finished, auc], self.marker.tally(labels, found[:, 0], worth)])
