"""What a person sees of a run: a bar on a terminal, and plain lines elsewhere. Both go to stderr."""

import math
import sys
from contextlib import AbstractContextManager, nullcontext
from time import monotonic

from kubesvm.telemetry.record import Progress


def printable(text: str) -> str:
    """Escape control characters, which a file's name or content could use to drive the terminal."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )


def describe(progress: Progress) -> str:
    if progress.cost is not None:
        seen = f"{progress.rows_seen:,} rows seen, epochs done {progress.epochs:,}"
        return f"round {progress.round:,}, {seen}, running cost {progress.cost:.5g}"
    if progress.done is not None:
        return f"round {progress.round:,}, {progress.done:.0%} of the problems solved"
    return f"round {progress.round:,}, gap {progress.gap:.3g}, objective {progress.objective:.7g}"


class Display:
    """Shows nothing. Subclasses override `note`, `warn` and `show`."""

    interval = math.inf
    """The least time between two calls of `show`, in seconds."""
    _due = -math.inf

    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        self.note(f"warning: {text}")

    def show(self, progress: Progress) -> None:
        pass

    def progress(self, progress: Progress) -> None:
        """Cheap enough to call at every round."""
        if (now := monotonic()) >= self._due:
            self._due = now + self.interval
            self.show(progress)

    def compiling(self) -> None:
        self.note("Compiling for this CPU. This takes a while, and later runs reuse the result.")


class Lines(Display):
    interval = 5.0

    def note(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)

    def show(self, progress: Progress) -> None:
        self.note(describe(progress))


class Quiet(Display):
    """Shows only warnings."""

    def warn(self, text: str) -> None:
        Lines().warn(text)


def open_display(tolerance: float, quiet: bool) -> AbstractContextManager[Display]:
    if quiet or not sys.stderr.isatty():
        return nullcontext(Quiet() if quiet else Lines())
    from kubesvm.telemetry.bar import open_bar

    return open_bar(tolerance)
