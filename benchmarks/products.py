"""Find where shared products pay: `mpiexec -bind-to core -n 2 python -m benchmarks.products`."""

import math
import statistics
import sys
import time
from unittest.mock import patch

import numpy as np

from benchmarks.cases import TWO_CLASS as CASES
from kubesvm.backends.backend import Backend
from kubesvm.backends.cpu import inner
from kubesvm.learners.duals import pose
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import Task
from kubesvm.parallel.links import first_links
from kubesvm.parallel.mpi import MpiCommunicator
from kubesvm.parallel.shard import equal_share
from kubesvm.solver.loop import solve
from kubesvm.solver.policy import Policy
from kubesvm.solver.settings import Settings
from kubesvm.telemetry.record import Telemetry

_SIZES, _ROUNDS = (512, 960, 1536, 2560, 4096), 24


def time_blocks(problem, size, smallest, comm):
    """Return the leader's median milliseconds and variables projected, and its mean calls to `project`."""
    solve_block, times = Backend.solve_block, []

    def timed(*arguments):
        started = time.perf_counter()
        result = solve_block(*arguments)
        times.append(1000 * (time.perf_counter() - started))
        return result

    def counted(block, *others, project=inner.project):
        faces.append(len(block))
        return project(block, *others)

    faces, settings = [], Settings("pgpdt", working_set=size, shares="equal", threads=1, max_rounds=_ROUNDS)
    with (
        patch.object(Backend, "solve_block", timed),
        patch.object(Policy, "smallest_shared_product", lambda *_: smallest),
        patch.object(inner, "project", counted),
    ):
        solve(*problem, settings, comm, Telemetry())
    return (
        (statistics.median(times), statistics.median(faces), len(faces) / len(times)) if times else (0, 0, 0)
    )


def main():
    comm = MpiCommunicator()
    say = print if comm.rank == 0 else lambda *_: None
    say(f"shared by default from {Policy.smallest_shared_product(None, first_links(comm)):.0f} variables")
    for name in sys.argv[1:] or ("adult-hard", "ijcnn1", "real-dense"):
        case = CASES[name]
        X, y, *_ = case.load()
        shard = equal_share(X, comm)
        problem = (
            pose(Task(c=case.C), y[shard.rows], np.ones(len(shard.rows))),
            shard,
            Kernel("rbf", case.gamma),
        )
        say(f"\n{name}\nworking set  projected  iterations  alone ms  shared ms")
        for size in _SIZES:
            (alone, _, _), (shared, face, calls) = (
                time_blocks(problem, size, x, comm) for x in (math.inf, 0)
            )
            say(f"{size:11} {face:10.0f} {calls - 1:11.0f} {alone:9.2f} {shared:10.2f}")


if __name__ == "__main__":
    main()
