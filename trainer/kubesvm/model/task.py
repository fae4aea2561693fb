"""What is to be learnt. Nothing numeric is imported, so the manifest can share it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

DualType: TypeAlias = Literal["c-svc", "nu-svc", "one-class", "epsilon-svr", "nu-svr"]
"""LIBSVM's, in the order of its numbers."""
TaskType: TypeAlias = Literal[DualType, "ranking", "transductive", "structured", "tree-committee"]
Multiclass: TypeAlias = Literal["pairs", "rest"]
BuiltIn: TypeAlias = Literal["multiclass", "sequence"]
"""The structures that `structured` knows."""
Loss: TypeAlias = Literal["hinge", "squared-hinge", "logistic", "squared"]
"""In regression, a hinge is the error beyond ε."""


class Kind(NamedTuple):
    """What the interfaces need to know of a task."""

    labels: Literal["classes", "amounts", "sides", "grades"]
    settings: tuple[str, ...]
    """The numbers of a `Task` that it uses, the main one first."""
    grouped: bool = False
    """Whether it learns from groups of rows, such as queries, and is marked by them."""
    weighted: bool = False
    """Whether its classes can be given weights."""
    as_text: bool = True
    """Whether LIBSVM's text can hold its models, which are then made of support vectors."""


KINDS: dict[TaskType, Kind] = {
    "c-svc": Kind("classes", ("c",), weighted=True),
    "nu-svc": Kind("classes", ("nu",)),
    "one-class": Kind("sides", ("nu",)),
    "epsilon-svr": Kind("amounts", ("c", "epsilon")),
    "nu-svr": Kind("amounts", ("c", "nu")),
    "ranking": Kind("grades", ("c",), grouped=True, as_text=False),
    "transductive": Kind("classes", ("c",)),
    "structured": Kind("classes", ("c",), grouped=True, as_text=False),
    "tree-committee": Kind("classes", (), weighted=True, as_text=False),
}
DUALS: tuple[TaskType, ...] = get_args(DualType)
CLASSIFIERS = tuple(task for task, kind in KINDS.items() if kind.labels == "classes")
REGRESSORS = tuple(task for task, kind in KINDS.items() if kind.labels == "amounts")
WEIGHTED = tuple(task for task, kind in KINDS.items() if kind.weighted)
NUMERIC = tuple(task for task, kind in KINDS.items() if kind.labels in ("amounts", "grades"))
"""Those whose prediction is the decision value."""
MAX_CLASSES = 2000
MAX_CELLS = 10_000
"""In the grid of a search."""


@dataclass(frozen=True)
class Trees:
    members: int = 100
    max_depth: int | None = None
    leaf_size: int = 1
    split_features: int | None = None
    """By default, the square root of the number of features that vary."""
    bootstrap: bool = True


@dataclass(frozen=True)
class Task:
    type: TaskType = "c-svc"
    c: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    multiclass: Multiclass = "pairs"
    probability: bool = False
    loss: Loss = "hinge"
    bias: float | None = None
    """With a number, the intercept is the weight of a feature of that value, and is penalised as one."""
    positive_share: float | None = None
    """In transduction, the share of the unlabelled rows that get the higher label."""
    trees: Trees = Trees()
    structure: BuiltIn = "multiclass"


@dataclass(frozen=True)
class Target:
    """What a model is to be reduced to. It has exactly one of these."""

    count: int | None = None
    share: float | None = None
    max_loss: float | None = None
    """In points."""


Metric: TypeAlias = Literal[
    "accuracy", "balanced-accuracy", "precision", "recall", "f1", "auc", "mse", "mae", "r2"
]
REGRESSION_METRICS: tuple[Metric, ...] = ("mse", "mae", "r2")
LOSSES: tuple[Metric, ...] = ("mse", "mae")
"""Those that are better when lower."""

NO_MARGIN = (
    "the classes overlap so much that the margin is lost in the tolerance, and the model says little; "
    "raise {nu}, or lower {tolerance}"
)
