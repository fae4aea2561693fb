"""Carrying out a plan on the ranks that exist, from reserving its output to publishing it."""

from contextlib import ExitStack

from kubesvm.data.stores import reading_from
from kubesvm.job.output import clean_up, publish, reserve_output
from kubesvm.job.pipes import check_pipes
from kubesvm.job.plan import Plan
from kubesvm.job.report import Report, Results, Validation
from kubesvm.job.stopping import ignore_signals
from kubesvm.job.world import interruptibly, together
from kubesvm.parallel.communicator import Communicator
from kubesvm.telemetry.display import Display


def execute(plan: Plan, comm: Communicator, display: Display) -> Report | Validation | None:
    """Every rank calls this. Only rank 0's `display` is used, and only rank 0 gets the report."""

    def work() -> Results | None:
        from kubesvm.job.training import train  # slow to import, and a launcher never needs it

        with reading_from(plan.endpoints):
            return train(plan, comm, display if comm.rank == 0 else Display())

    with ExitStack() as stack:
        with together(comm):
            check_pipes(plan, comm.size)
            if comm.rank == 0:
                plan = stack.enter_context(reserve_output(plan, display))
        results = interruptibly(work)
        if results is None:
            return None
        publish(plan, results.files)
        ignore_signals()
        clean_up(plan)
    return results.report
