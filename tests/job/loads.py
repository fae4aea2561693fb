"""Load problems on ranks that are threads or MPI processes. Each of the latter runs this file."""

import pickle
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from kubesvm.job import problem
from kubesvm.job.data_spec import DataSpec
from kubesvm.job.failure import Failure
from kubesvm.job.model_spec import ModelSpec
from kubesvm.job.plan import Plan
from kubesvm.job.solver_spec import SolverSpec
from kubesvm.telemetry.display import Display
from tests.job.threads import on_threads


def plan_of(train, test=None, scale="none", class_weights=None, **others):
    fixed = ModelSpec(classWeights=class_weights), SolverSpec(), Path("model.npz"), None, 1, 0.0
    return Plan(DataSpec(train=str(train), test=test and str(test), scale=scale), *fixed, **others)


def dealt(weights):
    return patch.object(problem, "first_shares", return_value=np.array(weights) / sum(weights))


def outcome(plan, comm, display=None):
    """Return this rank's problem, or the message with which all ranks fail."""
    try:
        return problem.load_problem(plan, comm, display or Display())
    except Failure as failure:
        assert failure.shared  # noqa: PT017 (either outcome may be the right one)
        return str(failure)


def load(plan, weights=(1,), display=None):
    """Return each rank's outcome. `plan` may be a list, with one for each rank."""
    plans = plan if isinstance(plan, list) else [plan] * len(weights)
    with dealt(weights):
        return on_threads(len(weights), lambda comm: outcome(plans[comm.rank], comm, display))


def load_on_processes(cases, folder):
    """As `load`, for each (plan, weights) of `cases`."""
    size = len(cases[0][1])
    (folder / "cases").write_bytes(pickle.dumps(cases))
    mpiexec = Path(sys.executable).with_name("mpiexec")
    command = [mpiexec, "-n", str(size), sys.executable, "-m", "mpi4py", "-m", __name__, folder]
    subprocess.run(command, check=True, timeout=600, cwd=Path(__file__).parents[2])
    return list(zip(*(pickle.loads((folder / str(rank)).read_bytes()) for rank in range(size)), strict=True))


if __name__ == "__main__":
    from kubesvm.parallel.mpi import MpiCommunicator

    folder, comm, outcomes = Path(sys.argv[1]), MpiCommunicator(), []
    for plan, weights in pickle.loads((folder / "cases").read_bytes()):
        with dealt(weights):
            outcomes.append(outcome(plan, comm))
    (folder / str(comm.rank)).write_bytes(pickle.dumps(outcomes))
