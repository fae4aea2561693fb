"""Using a trained model."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix
from kubesvm.backends.base import Device
from kubesvm.backends.cpu.few import ReadyVectors
from kubesvm.backends.devices import choose_device
from kubesvm.backends.expansion import BATCH_BYTES, Expansion
from kubesvm.backends.weighing import Weighing
from kubesvm.data.scaling import DENSE_BUDGET
from kubesvm.errors import InputError
from kubesvm.learners.lookup import Lookup
from kubesvm.learners.structured.tagging import in_context, sequences_of
from kubesvm.learners.trees.voting import Voting
from kubesvm.model.device import DeviceName
from kubesvm.model.linear import weights_of
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads


class Predictor:
    """Gives decision values. It keeps the support vectors ready between calls, which threads may share.

    A feature that only the samples or only the model has is zero on the other side, as in LIBSVM.
    """

    def __init__(self, model: Model) -> None:
        self.model, self._terms = model, model.terms()
        self._expansion: Expansion | None = None
        self._linear = Weighing.suits(model)

    @cached_property
    def _weighing(self) -> Weighing:
        return Weighing(weights_of(self.model), self.model.intercepts)

    @cached_property
    def _ready(self) -> ReadyVectors:
        return ReadyVectors(self.model, self._terms)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.model, self._terms)

    @cached_property
    def _voting(self) -> Voting:
        assert self.model.forest
        return Voting(self.model.forest, len(self.model.labels))

    def apply(
        self,
        verdict: Callable[[Model, Array], Array],
        samples: Matrix,
        threads: int | None = None,
        device: DeviceName | Device = "cpu",
        cache_mb: float | None = None,
    ) -> Array:
        """Return the `verdict` on each sample's decision values, which are never all held at once."""
        parts = [verdict(self.model, values) for values in self.batches(samples, threads, device, cache_mb)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def of_groups(
        self, samples: Matrix, groups: Indices | None, *means: Any, source: str = "the data"
    ) -> Iterator[Array]:
        """As `batches`, with the same `means`. A tagger's values depend on the rest of each row's group."""
        if not (transitions := self.model.transitions):
            return self.batches(samples, *means)
        values, firsts = self.apply(unchanged, samples, *means), sequences_of(groups, source)
        return iter([in_context(values, transitions.scores, firsts)])

    def batches(
        self,
        samples: Matrix,
        threads: int | None = None,
        device: DeviceName | Device = "cpu",
        cache_mb: float | None = None,
    ) -> Iterator[Array]:
        """Yield at least one batch of decision values: a row for each sample, a column for each function."""
        model, rows = self.model, samples.shape[0]
        memory = int(BATCH_BYTES if cache_mb is None else min(BATCH_BYTES, cache_mb * 2**20 / 2))
        step = max(1, memory // (24 * len(model.intercepts) + 8))
        if model.kernel.type == "precomputed":
            step = max(1, min(step, memory // (8 * len(self._terms.weights) + 8)))
        elif rows and len(self._terms.weights) and not self._linear:
            step = rows
        if model.scaling and model.scaling.shift.any():
            step = min(step, max(1, min(DENSE_BUDGET, memory // 4) // len(model.scaling.columns)))
        for first in range(0, max(1, rows), step):
            part = samples if rows <= step else samples[first : first + step]
            for values in self._values(part, threads, device, memory):
                if not np.isfinite(values).all():
                    raise InputError(
                        "the kernel overflows on these samples; scale them as the training data was scaled"
                    )
                yield values

    def _values(
        self, samples: Matrix, threads: int | None, device: DeviceName | Device, memory: int
    ) -> Iterator[Array]:
        model = self.model
        if not (samples.shape[0] and (len(self._terms.weights) or model.forest)):
            yield np.tile(model.intercepts, (samples.shape[0], 1))
            return
        if model.kernel.type == "precomputed":
            yield self._lookup.values(samples, threads)
            return
        samples = model.scaling.apply(samples) if model.scaling else samples
        if model.forest or self._linear:
            judge = self._voting if model.forest else self._weighing
            yield judge.values(samples, threads or usable_threads(Communicator()))
            return
        if getattr(device, "name", device) != "cuda" and self._ready.suit(samples, memory):
            yield self._ready.values(samples)
            return
        expansion, width = self._expansion, max(model.vectors.shape[1], samples.shape[1])
        if expansion is None or expansion.width != width:
            vectors = widened(model.vectors, width)
            expansion = self._expansion = Expansion(model.kernel, vectors, self._terms, model.intercepts)
        if isinstance(device, str):
            comm, support = Communicator(), expansion.support
            open_device = choose_device(device, comm, support.samples, 0, len(support) * samples.shape[0])
            opened = open_device(threads or usable_threads(comm))
        with opened if isinstance(device, str) else nullcontext(device) as chosen:
            yield from expansion.batches(widened(samples, width), chosen, memory)


def unchanged(_: Model, values: Array) -> Array:
    """The verdict that gives the decision values themselves."""
    return values


def widened(matrix: Matrix, width: int) -> Matrix:
    if matrix.shape[1] == width:
        return matrix
    matrix = sparse.csr_array(matrix)
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], width))
