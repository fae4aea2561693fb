"""Training that starts from a checkpoint, writes more, and turns a stop signal into one."""

import math
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kubesvm.job.checkpoints import Checkpoints, identity
from kubesvm.job.failure import Failure
from kubesvm.job.plan import Plan
from kubesvm.job.problem import Outline
from kubesvm.job.stopping import STOP_SECONDS, WISH, stopped_by
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.checkpointing import Paused
from kubesvm.solver.ledger import Keeping, Ledger
from kubesvm.telemetry.display import Display


@contextmanager
def resumably(plan: Plan, problem: Outline, comm: Communicator, display: Display) -> Iterator[Keeping]:
    """Every rank enters this. Rank 0's ledger starts with what the newest checkpoint held."""
    folder, kept, ledger = plan.checkpoint_folder, None, None
    if folder and comm.rank == 0:
        kept = Checkpoints(folder, identity(plan, problem), problem.shape[0], display)
        ledger = kept.recover()
    keeping = Keeping(
        save=kept.save if kept else lambda _: None,
        interval=plan.solver.checkpoint_seconds or math.inf,
        stop_wanted=lambda: WISH.signal > 0 or bool(plan.lease and plan.lease.lost),
        ledger=ledger or Ledger(),
    )

    def acknowledge(number: int) -> None:
        if number == signal.SIGINT:
            display.note("Stopping once a checkpoint is written. Press Ctrl-C again to end at once.")

    if folder:
        WISH.defer(acknowledge, STOP_SECONDS, insistent=comm.size == 1)
    try:
        yield keeping
    except Paused:
        number = int(comm.stack(np.array([WISH.signal])).max())
        cause = stopped_by(number) if number else f"another job has taken over {plan.output}"
        outcome = "no checkpoint could be written"
        if kept and kept.extent:
            outcome = f"{folder} holds a checkpoint of {kept.extent}. Run the job again to resume."
        raise Failure(f"{cause}; {outcome}", shared=True) from None
