"""Carrying out a plan on the ranks that exist, from reserving its output to publishing it."""

from contextlib import ExitStack

from kubesvm.job.output import publish, reserve_output
from kubesvm.job.plan import Plan
from kubesvm.job.report import Report
from kubesvm.job.world import interruptibly, together
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.display import Display


def execute(plan: Plan, comm: Communicator, display: Display) -> Report:
    """Every rank calls this. Only rank 0's `display` is used."""

    def work() -> tuple[bytes, Report]:
        from kubesvm.job.training import train  # slow to import, and a launcher never needs it

        return train(plan, comm, display if comm.rank == 0 else Display())

    with ExitStack() as stack:
        with together(comm):
            if comm.rank == 0:
                stack.enter_context(reserve_output(plan))
        model, report = interruptibly(work)
        with together(comm):
            if comm.rank == 0:
                publish(plan, model, report.encode())
    return report
