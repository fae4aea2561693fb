"""Train pickled problems on real MPI ranks. Each rank runs this file."""

import pickle
import subprocess
import sys
from pathlib import Path

from kubesvm.telemetry.record import Telemetry
from tests.solver.reference import train


def on_ranks(count, jobs, folder):
    """Train each (X, y, C, kernel, settings) of `jobs`. Return each rank's (solution, telemetry) pairs."""
    (folder / "jobs").write_bytes(pickle.dumps(jobs))
    mpiexec = Path(sys.executable).with_name("mpiexec")
    command = [mpiexec, "-n", str(count), sys.executable, "-m", "mpi4py", "-m", __name__, folder]
    subprocess.run(command, check=True, timeout=600, cwd=Path(__file__).parents[2])
    return [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(count)]


if __name__ == "__main__":
    from kubesvm.parallel.mpi import MpiCommunicator

    folder, comm, results = Path(sys.argv[1]), MpiCommunicator(), []
    for *problem, settings in pickle.loads((folder / "jobs").read_bytes()):
        telemetry = Telemetry()
        results.append((train(*problem, comm, telemetry, **settings), telemetry))
    (folder / str(comm.rank)).write_bytes(pickle.dumps(results))
