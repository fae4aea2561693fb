"""`kubesvm scale`, with the flags of svm-scale."""

import os
import signal
import sys
from typing import Annotated

from typer import Argument, Option

from kubesvm.cli.options import output_file
from kubesvm.errors import InputError


def scale(
    data: Annotated[str, Argument(metavar="DATA", help="Samples in LIBSVM text: a path or URL.")],
    lower: Annotated[float, Option("-l", "--lower", metavar="X", help="The features' lower limit.")] = -1,
    upper: Annotated[float, Option("-u", "--upper", metavar="X", help="The features' upper limit.")] = 1,
    label_limits: Annotated[
        tuple[float, float] | None,
        Option("-y", "--label-limits", metavar="LOW HIGH", help="Scale the labels too, to these limits."),
    ] = None,
    save: Annotated[str | None, Option("-s", "--save", metavar="FILE", help="Write the ranges here.")] = None,
    restore: Annotated[
        str | None, Option("-r", "--restore", metavar="FILE", help="Use the limits and ranges in this file.")
    ] = None,
) -> None:
    """Scale each feature to a range and print the data, as svm-scale does."""
    from kubesvm.cli.session import print_failure
    from kubesvm.data.storage import writing_to
    from kubesvm.job.life import live
    from kubesvm.parallel.communicator import Communicator
    from kubesvm.telemetry.display import Lines

    def work(comm: Communicator) -> None:
        from kubesvm.data.ranges import Limits
        from kubesvm.job.rescaling import rescale

        limits, for_labels = Limits(lower, upper), Limits(*label_limits) if label_limits else None
        for flags, given in ("-l/--lower and -u/--upper", limits), ("-y/--label-limits", for_labels):
            if given and not given.sound:
                raise InputError(f"{flags}: the limits should be finite, and the lower below the upper")
        if save and restore:
            raise InputError("-s/--save and -r/--restore cannot be used together")
        if comm.size > 1:
            raise InputError("scale runs on one rank; start it without mpiexec")
        path = output_file(save, data) if save else None
        try:
            for text in rescale(data, limits, for_labels, path, restore, Lines().note):
                with writing_to("standard output"):
                    sys.stdout.buffer.write(text)
                    sys.stdout.buffer.flush()
        except BrokenPipeError:
            os._exit(128 + signal.SIGPIPE)  # silently, as other filters do under `head`

    live(work, print_failure)
