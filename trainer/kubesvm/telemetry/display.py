"""What a person sees of a run: a bar on a terminal, and plain lines elsewhere. Both go to stderr."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich import progress as bars
from rich.console import Console

from kubesvm.telemetry.course import Completion
from kubesvm.telemetry.record import Progress


def printable(text: str) -> str:
    """Escape control characters, which a file's name or content could use to drive the terminal."""
    return "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text
    )


def _describe(progress: Progress) -> str:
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
        self.note(_describe(progress))


class Quiet(Display):
    """Shows only warnings."""

    def warn(self, text: str) -> None:
        Lines().warn(text)


class _Bar(Display):
    interval = 0.05

    def __init__(self, view: bars.Progress, tolerance: float) -> None:
        self._view, self._completion = view, Completion(tolerance)
        self._task = view.add_task("working", total=None)

    def note(self, text: str) -> None:
        self._view.console.out(printable(text), highlight=False)

    def show(self, progress: Progress) -> None:
        self._completion.note(progress)
        self._view.update(
            self._task, description=_describe(progress), completed=self._completion.done, total=1
        )


@contextmanager
def open_display(tolerance: float, quiet: bool) -> Iterator[Display]:
    console = Console(stderr=True)
    if quiet:
        yield Quiet()
    elif not (sys.stderr.isatty() and console.is_interactive):
        yield Lines()
    else:
        columns = (
            bars.BarColumn(bar_width=20),
            bars.TimeElapsedColumn(),
            bars.TextColumn("{task.description}"),
        )
        with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as view:
            yield _Bar(view, tolerance)
