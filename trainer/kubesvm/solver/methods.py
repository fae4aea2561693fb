"""The bench that the chosen algorithm calls for."""

from dataclasses import replace

from kubesvm.arrays import Indices
from kubesvm.model.dual import Dual
from kubesvm.model.kernel import Kernel
from kubesvm.solver.bench import Bench, Worker
from kubesvm.solver.checkpointing import Checkpointing, Snapshot
from kubesvm.solver.chunks.solving import Chunked
from kubesvm.solver.settings import CHUNKED
from kubesvm.solver.solution import Solutions
from kubesvm.solver.stock import Stock


def bench_for(worker: Worker, stock: Stock, kernel: Kernel, rows: Indices, solves: int = 1) -> Bench:
    kind = _ChunkBench if worker.settings.algorithm in CHUNKED else Bench
    return kind(worker, stock, kernel, rows, solves)


class _ChunkBench(Bench):
    def _whole(self, dual: Dual, start: Snapshot | None, checkpointing: Checkpointing) -> Solutions:
        chunked = Chunked(
            dual, self._rows, self._kernel, replace(self._worker, stock=self.stock), checkpointing
        )
        return chunked.solve(start, all_sums=self._solves > 1 or bool((dual.lower == dual.upper).any()))
