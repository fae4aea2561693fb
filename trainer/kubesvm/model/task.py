"""What is to be learnt. Nothing numeric is imported, so the manifest can share it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

TaskType: TypeAlias = Literal["c-svc", "nu-svc", "one-class", "epsilon-svr", "nu-svr"]
"""In the order of LIBSVM's numbers."""
Multiclass: TypeAlias = Literal["pairs", "rest"]

CLASSIFIERS: tuple[TaskType, ...] = ("c-svc", "nu-svc")
REGRESSORS: tuple[TaskType, ...] = ("epsilon-svr", "nu-svr")
MAX_CLASSES = 2000


@dataclass(frozen=True)
class Task:
    type: TaskType = "c-svc"
    c: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    multiclass: Multiclass = "pairs"
    probability: bool = False
