"""Carrying out a plan on the ranks that exist, from reserving its output to publishing it."""

from contextlib import ExitStack

from kubesvm.job.checkpoint_folder import clear
from kubesvm.job.output import publish, reserve_output
from kubesvm.job.plan import Plan
from kubesvm.job.report import Report
from kubesvm.job.stopping import ignore_signals
from kubesvm.job.world import interruptibly, together
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.display import Display


def execute(plan: Plan, comm: Communicator, display: Display) -> Report | None:
    """Every rank calls this. Only rank 0's `display` is used, and only rank 0 gets the report."""

    def work() -> tuple[bytes, Report] | None:
        from kubesvm.job.training import train  # slow to import, and a launcher never needs it

        return train(plan, comm, display if comm.rank == 0 else Display())

    with ExitStack() as stack:
        with together(comm):
            if comm.rank == 0:
                stack.enter_context(reserve_output(plan))
        results = interruptibly(work)
        if results is None:
            return None
        model, report = results
        publish(plan, model, report.encode())
        ignore_signals()
        if folder := plan.checkpoint_folder:
            clear(folder)
    return report
