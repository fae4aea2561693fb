"""`kubesvm predict`, with the flags of svm-predict."""

from typing import Annotated

from typer import Argument

from kubesvm.cli.options import Device, Probability, Quiet, Threads, output_file, refuse_probabilities
from kubesvm.errors import InputError


def predict(
    data: Annotated[str, Argument(metavar="DATA", help="Samples in LIBSVM text: a path or URL.")],
    model: Annotated[str, Argument(metavar="MODEL", help="An .npz model, or one in LIBSVM's format.")],
    output: Annotated[str, Argument(metavar="OUTPUT", help="The file that gets one label a line.")],
    threads: Threads = None,
    device: Device = "cpu",
    quiet: Quiet = False,
    probability: Probability = 0,
) -> None:
    """Predict labels and print the accuracy, as svm-predict does."""
    from kubesvm.cli.session import print_failure, print_result
    from kubesvm.job.checks import checked_options
    from kubesvm.job.life import live
    from kubesvm.job.manifest import SolverSpec
    from kubesvm.job.scoring import predict_file
    from kubesvm.parallel.communicator import Communicator
    from kubesvm.telemetry import display

    def work(comm: Communicator) -> None:
        refuse_probabilities(probability)
        checked_options(SolverSpec, {"threads": threads}, {"threads": "--threads"})
        if comm.size > 1:
            raise InputError("predict runs on one rank; start it without mpiexec")
        path = output_file(output, data, model)
        score = predict_file(
            data, model, path, threads, device, display.Quiet() if quiet else display.Lines()
        )
        if not quiet:
            print_result(str(score))

    live(work, print_failure)
