"""A solve that starts from a checkpoint, writes more, and turns a stop signal into one."""

import math
import signal

import numpy as np

from kubesvm.job.checkpoints import Checkpoints, identity
from kubesvm.job.failure import Failure
from kubesvm.job.plan import Plan
from kubesvm.job.problem import Problem
from kubesvm.job.stopping import STOP_SECONDS, WISH, stopped_by
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Checkpointing, Paused
from kubesvm.solver.loop import solve
from kubesvm.solver.solution import Solution
from kubesvm.telemetry.display import Display
from kubesvm.telemetry.record import Telemetry


def solve_resumably(
    plan: Plan, problem: Problem, comm: Communicator, telemetry: Telemetry, display: Display
) -> tuple[Solution, int | None]:
    """Every rank calls this. Return the solution, and on rank 0 the round at which it resumed, if it did."""
    folder, kept, resume = plan.checkpoint_folder, None, None
    if folder and comm.rank == 0:
        ours = identity(plan, problem.kernel, problem.fingerprint)
        kept = Checkpoints(folder, ours, problem.shape[0], display)
        resume = kept.recover()
    checkpointing = Checkpointing(
        save=kept.save if kept else lambda _: None,
        interval=plan.solver.checkpoint_seconds or math.inf,
        stop_wanted=lambda: WISH.signal > 0 or bool(plan.lease and plan.lease.lost),
        resume=resume,
    )

    def acknowledge(number: int) -> None:
        if number == signal.SIGINT:
            display.note("Stopping once a checkpoint is written. Press Ctrl-C again to end at once.")

    if folder:
        WISH.defer(acknowledge, STOP_SECONDS, insistent=comm.size == 1)
    settings = plan.settings(comm.rank, comm.size)
    try:
        solution = solve(
            problem.dual, problem.shard, problem.kernel, settings, comm, telemetry, checkpointing
        )
    except Paused:
        number = int(comm.stack(np.array([WISH.signal])).max())
        cause = stopped_by(number) if number else f"another job has taken over {plan.output}"
        outcome = "no checkpoint could be written"
        if kept and kept.rounds is not None:
            outcome = f"{folder} holds a checkpoint of round {kept.rounds:,}. Run the job again to resume."
        raise Failure(f"{cause}; {outcome}", shared=True) from None
    return solution, resume.rounds if resume else None
