"""What ranks count as they go agrees with what they find at the end."""

from unittest.mock import patch

import numpy as np

from kubesvm.model.kernel import Kernel
from kubesvm.solver import loop
from kubesvm.telemetry.record import Telemetry
from tests.solver.ranks import on_ranks, restless
from tests.solver.reference import blobs, train


def last_counts(comm):
    """Return the live rows and support vectors just before the summary, and then the true ones."""
    telemetry, summarise, live = Telemetry(), loop.summarise, []

    def noting(level, state, *rest):
        live.extend([telemetry.rows, state.support])
        return summarise(level, state, *rest)

    with restless(0), patch.object(loop, "summarise", noting):
        solution = train(*blobs(700, 6, overlap=2), 3, Kernel("rbf", 0.08), comm, telemetry, working_set=48)
    support = len(solution.support)
    return live, [telemetry.rows, support], telemetry.rebalances


def bytes_sent(comm):
    before = comm.traffic.sent
    comm.concatenate(np.zeros(comm.rank + 1), np.array([1, 2, 3]))
    comm.broadcast(np.zeros(100, np.uint8), root=1)
    comm.exchange(np.zeros((3, 250), np.float32), np.ones(3, np.int64), np.ones(3, np.int64))
    return comm.traffic.sent - before


def test_rows_support_vectors_and_bytes_are_counted_as_they_move(tmp_path):
    sent, counts = on_ranks(3, [bytes_sent, last_counts], tmp_path)
    assert sent == (16 + 2000, 32 + 200 + 2000, 48 + 2000)
    for live, final, rebalances in counts:
        assert live == final
        assert rebalances > 0
