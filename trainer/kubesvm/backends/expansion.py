"""Prediction: weighted sums of kernels at each sample, by the sweep that training uses."""

import math
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.base import PADDING, Device, Evaluator, Mixture, padded
from kubesvm.backends.layout import arrange
from kubesvm.backends.precision import Arithmetic, choose_arithmetic, probes
from kubesvm.backends.samples import Rows, every_row
from kubesvm.model.kernel import Kernel
from kubesvm.model.trained import Terms
from kubesvm.parallel.communicator import Communicator

ALLOWED_ERROR = 3e-4
"""The most rounding error that float32 may show in decision values whose range is 1 or more."""
BATCH_BYTES = 64 * 2**20
_EXACT_UP_TO, _EXACT_CYCLES = 768, 4e6  # samples, or work, that would not repay the check on float32
_TABLE_ROWS, _TABLE_VALUES = 504, 2**21
_LARGER = 1.25  # in ‖x‖²
_FEW = PADDING // 4  # samples, for which padded sums would be mostly waste
_UNSURE = 20  # times the error that was seen: a value that is nearer to zero may have the wrong sign

_Errors: TypeAlias = dict[Arithmetic, tuple[float, float]]
"""The largest ‖x‖² at which each has been tried, and its error there."""


class Expansion:
    """The functions Σ weight · K(vector, x) + intercept. They share each vector's kernel values."""

    def __init__(self, kernel: Kernel, vectors: Matrix, terms: Terms, intercepts: Vector) -> None:
        self._kernel, self._intercepts, self.width = kernel, intercepts, vectors.shape[1]
        arranged, self._layout = arrange(vectors, kernel, Communicator())
        self.support = every_row(arranged)
        self._weights = np.bincount(terms.vectors, terms.weights, len(self.support)).astype(np.float64)
        self._risks = arranged.norms * np.bincount(terms.vectors, np.abs(terms.weights), len(self.support))
        self._terms, self._several = terms, len(intercepts) > 1
        self._probed: dict[Hashable, Array] = {}  # values beside the vectors, by device and arithmetic

    def batches(self, samples: Matrix, device: Device, memory: int = BATCH_BYTES) -> Iterator[Array]:
        """Yield a row of values for each sample, in batches that take about so much `memory`.

        The samples must be as wide as the vectors.
        Values close to zero are computed again in float64, so a label does not depend on its batch.
        """
        count, sample_bytes = samples.shape[0], 4 * self.support.samples.frequent + 64
        most, height = count, min(_TABLE_ROWS, len(self.support))
        if self._several:
            sample_bytes += 8 * height + 24 * len(self._intercepts)
            most = _TABLE_VALUES // max(height, 64)
        step, known = -(-count // -(-count // max(1, min(memory // sample_bytes, most)))), _Errors()
        step = (
            padded(step) | PADDING if step > _EXACT_UP_TO else step
        )  # so a table's rows spread over the cache
        many = (
            count > _EXACT_UP_TO
            and count * len(self.support) * self.support.samples.entry_cycles > _EXACT_CYCLES
        )
        for first in range(0, count, step):
            batch = every_row(
                self._layout.arrange(samples if count <= step else samples[first : first + step])
            )
            yield self._values(batch, device, known if many else None)

    def _values(self, batch: Rows, device: Device, known: _Errors | None) -> Array:
        """Rounding is measured again only for a batch with clearly larger samples than it is `known` for."""
        kernel, support = self._kernel, self.support
        largest = max(support.samples.norms.max(), batch.samples.norms.max())
        exact = device.evaluator(kernel, choose_arithmetic(kernel, support.samples, largest, exact=True))
        if known is None or len(batch) <= 4 * PADDING:
            return self._at(batch, exact)
        whole = support.samples.whole and batch.samples.whole
        arithmetic = choose_arithmetic(kernel, support.samples, largest, False, whole)
        if arithmetic.precision == "float64":
            return self._at(batch, exact)
        fast = device.evaluator(kernel, arithmetic)
        if arithmetic not in known or largest > _LARGER * known[arithmetic][0]:
            known[arithmetic] = largest, self._error(batch, fast, exact, (device.name, arithmetic))
        if (error := known[arithmetic][1]) == math.inf:
            return self._at(batch, exact)
        values = self._at(batch, fast)
        unsure = np.flatnonzero(np.abs(values).min(axis=1) < _UNSURE * error)
        if len(unsure):
            values[unsure] = self._at(batch[unsure], exact)
        return values

    def _error(self, batch: Rows, fast: Evaluator, exact: Evaluator, key: Hashable) -> float:
        """Infinity if too much. It is worst at large samples, and beside vectors that are large and heavy."""

        def probe(rows: Rows, risks: Vector) -> Array:
            some = rows[probes(risks, np.random.default_rng(0))]
            return np.array([self._at(some, exact), self._at(some, fast)])

        if key not in self._probed:
            self._probed[key] = probe(self.support, self._risks)
        true, found = np.concatenate([probe(batch, batch.samples.norms), self._probed[key]], axis=1)
        error = float(np.abs(found - true).max())
        return error if error <= ALLOWED_ERROR * min(1, np.ptp(true)) else math.inf

    def _at(self, samples: Rows, evaluator: Evaluator) -> Array:
        if not self._several:
            return evaluator.expand(self.support, self._weights, samples)[:, None] + self._intercepts
        count, size, columns = len(samples), padded(len(samples)), evaluator.columns(samples)
        table = evaluator.allocate(min(_TABLE_ROWS, len(self.support)) * size).reshape(-1, size)
        unused = evaluator.upload(np.zeros(size))

        def runs() -> Iterator[int]:
            """Put each run of vectors' kernel values in the table, and yield their number."""
            for first in range(0, len(self.support), _TABLE_ROWS):
                rows = self.support[first : first + _TABLE_ROWS]
                evaluator.add(rows, np.zeros(len(rows)), columns, unused, table, np.arange(len(rows)))
                yield len(rows)

        if count < _FEW:
            entries = np.concatenate([np.array(evaluator.download(table[:x, :count]), float) for x in runs()])
            values: Array = (self._matrix @ (entries + evaluator.offset)).T
        else:
            sums = evaluator.upload(np.zeros((len(self._intercepts), size)))
            for _, mixture in zip(runs(), self._mixtures, strict=True):
                evaluator.combine(table, mixture, sums)
            values = evaluator.download(sums)[:, :count].T
        values += self._intercepts
        return values

    @cached_property
    def _matrix(self) -> Matrix:
        return self._terms.matrix(len(self._intercepts), len(self.support))

    @cached_property
    def _mixtures(self) -> list[Mixture]:
        """The terms of each run of vectors."""
        terms, mixtures = self._terms, []
        runs, slots = np.divmod(terms.vectors, _TABLE_ROWS)
        order = np.argsort(runs * len(self._intercepts) + terms.functions, kind="stable")
        for part in np.split(
            order, np.bincount(runs, minlength=-(-len(self.support) // _TABLE_ROWS)).cumsum()[:-1]
        ):
            functions = terms.functions[part]
            starts = np.flatnonzero(np.diff(functions, prepend=-1))
            mixtures.append(
                Mixture(functions[starts], np.append(starts, len(part)), slots[part], terms.weights[part])
            )
        return mixtures
