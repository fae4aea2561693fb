"""The display on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from kubesvm.telemetry.course import Completion
from kubesvm.telemetry.display import Display, Lines, describe, printable
from kubesvm.telemetry.record import Progress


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
            self._task, description=describe(progress), completed=self._completion.done, total=1
        )


@contextmanager
def open_bar(tolerance: float) -> Iterator[Display]:
    console = Console(stderr=True)
    if not console.is_interactive:
        yield Lines()
        return
    columns = bars.BarColumn(bar_width=20), bars.TimeElapsedColumn(), bars.TextColumn("{task.description}")
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as view:
        yield _Bar(view, tolerance)
