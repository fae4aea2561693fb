"""With this folder on PYTHONPATH, files beside it slow rank 0 down, or kill it after a few rounds."""

import itertools
import os
import signal
import time
from pathlib import Path

from kubesvm.telemetry.display import Display

FOLDER, ROUNDS, progress = Path(__file__).parents[1], itertools.count(), Display.progress


def hinder(display, state):
    progress(display, state)
    if (FOLDER / "slow").exists():
        time.sleep(0.2)
    if next(ROUNDS) > 3 and (FOLDER / "crash").exists():
        os.kill(os.getpid(), signal.SIGKILL)


Display.progress = hinder
