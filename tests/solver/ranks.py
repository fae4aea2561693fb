"""Make pickled calls on real MPI ranks. Each rank runs this file."""

import pickle
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from kubesvm.parallel.shares import Division
from kubesvm.solver.balance import Balancer
from kubesvm.telemetry.record import Telemetry
from tests.solver.reference import train

SSE2 = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}


def on_ranks(ranks, calls, folder):
    """Return what each `call(comm)` gave on each rank. `ranks`: a count, or their environments."""
    environments = [{}] * ranks if isinstance(ranks, int) else ranks
    (folder / "calls").write_bytes(pickle.dumps(calls))
    command = [Path(sys.executable).with_name("mpiexec")]
    for environment in environments:
        settings = [f"{name}={value}" for name, value in environment.items()]
        command += ["-n", "1", "env", *settings, sys.executable, "-m", "mpi4py", "-m", __name__, folder, ":"]
    subprocess.run(command[:-1], check=True, timeout=600, cwd=Path(__file__).parents[2])
    by_rank = [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(len(environments))]
    return list(zip(*by_rank, strict=True))


def trained(X, y, C, kernel, comm, **settings):
    telemetry = Telemetry()
    return train(X, y, C, kernel, comm, telemetry, **settings), telemetry


@contextmanager
def restless(seed, chance=0.2):
    """Have leaders move rows and hand over at random, and call idle ranks back as soon as they can."""
    rng = np.random.default_rng(seed)

    def division(ranks):
        shares = rng.random(ranks) * (rng.random(ranks) < 0.7)
        shares[rng.integers(ranks)] += 0.01
        return Division(shares / shares.sum(), int(rng.integers(ranks)))

    def look(balancer, *_):
        balancer.plan = division(len(balancer.shares)) if rng.random() < chance else None

    def review(_, level, *__):
        return division(level.comm.size)

    with (
        patch.multiple(Balancer, observe=lambda *_: True, look=look),
        patch("kubesvm.solver.migration.Rebalancer._review", review),
        patch("kubesvm.solver.level.Level.review_is_due", lambda _: rng.random() < chance),
        patch("kubesvm.solver.search._SHOW_SECONDS", 0),
    ):
        yield


if __name__ == "__main__":
    from kubesvm.parallel.mpi import MpiCommunicator

    folder, comm = Path(sys.argv[1]), MpiCommunicator()
    results = [call(comm) for call in pickle.loads((folder / "calls").read_bytes())]
    (folder / str(comm.rank)).write_bytes(pickle.dumps(results))
