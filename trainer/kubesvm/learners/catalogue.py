"""The learner of each task. It is imported only when it is needed."""

from importlib import import_module
from typing import Protocol, cast

from kubesvm.learners.fitting import Fit
from kubesvm.learners.questions import Truth
from kubesvm.model.kernel import Kernel
from kubesvm.model.task import DUALS, Task, TaskType
from kubesvm.solver.workshop import Workshop

_MODULES: dict[TaskType, str] = {
    **dict.fromkeys(DUALS, "fitting"),
    "ranking": "ranking.fitting",
    "transductive": "transduction",
    "structured": "structured.fitting",
    "tree-committee": "trees.fitting",
}


class Learner(Protocol):
    """A module."""

    def check(self, task: Task, truth: Truth) -> None:
        """Refuse what cannot be learnt. It sends no message, so that ranks can fail together."""

    def fit(
        self, task: Task, kernel: Kernel, truth: Truth, workshop: Workshop, vectors_wanted: bool = True
    ) -> Fit:
        """Every rank calls this."""


def learner_of(task: Task) -> Learner:
    return cast(Learner, import_module(f"kubesvm.learners.{_MODULES[task.type]}"))
