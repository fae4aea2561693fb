"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
import time

STARTED = time.time()


def main() -> None:
    from kubesvm.job.failure import Stopped
    from kubesvm.job.haste import hasten
    from kubesvm.job.stopping import raise_on_signals

    sys.stderr = sys.stderr or io.StringIO()  # it is None if the caller closed it
    try:
        raise_on_signals()
        hasten()
        from kubesvm.cli.app import start

        start()
    except Stopped as stop:  # before a command was ready to hear it
        sys.exit(f"error: {stop}")
