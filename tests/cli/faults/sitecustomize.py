"""With this folder on PYTHONPATH, rank 0 meets the fault `$FAULT` at round `$FAULT_ROUND`."""

import io
import os
import signal
import threading
import time
from pathlib import Path

from kubesvm.job import checkpoints
from kubesvm.job.stopping import WISH
from kubesvm.telemetry.display import Display

FAULT, ROUND = os.environ["FAULT"], int(os.environ["FAULT_ROUND"])
write_checkpoint, progress = checkpoints.write_checkpoint, Display.progress


def die_in_mid_write(checkpoint, stream):
    write_checkpoint(checkpoint, whole := io.BytesIO())
    dying = checkpoint.ledger.begun["fit/0"].rounds >= ROUND
    stream.write(whole.getvalue()[: whole.tell() // 2 if dying else None])
    if dying:
        stream.flush()
        os.kill(os.getpid(), signal.SIGKILL)


def hold(display, state):
    """Make the file `held`, and wait: for a stop signal to any rank, or for ever."""
    progress(display, state)
    solving = threading.current_thread() is not threading.main_thread()  # a launcher only relays
    due = (state.done or 0) > 0.2 if FAULT == "hold midway" else state.round >= ROUND
    if solving and due and not WISH.signal:
        Path("held").touch()
        while FAULT == "hang" or not WISH.signal:
            time.sleep(0.01)


if FAULT == "die in mid-write":
    checkpoints.write_checkpoint = die_in_mid_write
elif os.environ.get("PMI_RANK", "0") == "0":
    Display.progress = hold
