"""The parts of the manifest that say what to train. Like the rest, they import nothing numeric."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from kubesvm.job.section import Rule, Section
from kubesvm.job.trees_spec import TreesSpec
from kubesvm.model.kernel import Kernel, KernelType
from kubesvm.model.task import MAX_CLASSES, WEIGHTED, BuiltIn, Loss, Metric, Multiclass, Task, TaskType

MAX_DEGREE = 1000
MAX_FOLDS = 100_000
MAX_VALUES = 1000
AXES = ("c", "nu", "epsilon", "gamma", "degree", "coef0")
"""The settings that can be tuned."""
_AXIS = Field(min_length=1, max_length=MAX_VALUES)

_Positive = Annotated[float, Field(gt=0)]
_Nu = Annotated[float, Field(gt=0, le=1)]
_Epsilon = Annotated[float, Field(ge=0)]
_Degree = Annotated[int, Field(ge=0, le=MAX_DEGREE)]


class KernelSpec(Section):
    type: KernelType = Field(
        default="rbf",
        description="linear: x·z. polynomial: (gamma x·z + coef0)^degree. rbf: exp(-gamma |x - z|²). "
        "sigmoid: tanh(gamma x·z + coef0). precomputed: the data's features are its kernel values.",
    )
    gamma: _Positive | None = Field(
        default=None, description="The kernel's scale. By default, 1 over the number of features."
    )
    degree: _Degree = Field(default=3, description="The degree of the polynomial kernel.")
    coef0: float = Field(default=0.0, description="The constant in the polynomial and sigmoid kernels.")

    def kernel(self, features: int) -> Kernel:
        return Kernel(self.type, self.gamma or 1 / features, self.degree, self.coef0)


class ModelSpec(Section):
    type: TaskType = Field(
        default=Task.type,
        description="The task: c-svc and nu-svc classify, epsilon-svr and nu-svr predict an amount, and "
        "one-class finds outliers. ranking orders the rows of each query. "
        "tree-committee classifies by the votes of trees. structured learns all "
        "classes at once, or the tags of sequences, and is linear.",
    )
    c: _Positive = Field(
        default=Task.c,
        description="The cost of a margin violation, except in nu-svc, one-class and tree-committee.",
    )
    nu: _Nu = Field(
        default=Task.nu,
        description="In nu-svc, nu-svr and one-class: at least this share of the samples become support "
        "vectors, and at most this share violate the margin.",
    )
    epsilon: _Epsilon = Field(
        default=Task.epsilon, description="In epsilon-svr, the error that costs nothing."
    )
    loss: Loss = Field(
        default=Task.loss,
        description="What a sample costs, with the algorithms linear and sgd, or a pair in ranking. "
        "In regression, a hinge is the error beyond epsilon.",
    )
    kernel: KernelSpec = Field(default_factory=KernelSpec, description="The kernel function.")
    multiclass: Multiclass = Field(
        default=Task.multiclass,
        description="With three classes or more: a function for each pair, or for each against the rest.",
    )
    trees: TreesSpec | None = Field(default=None, description="The members of a tree-committee.")
    structure: BuiltIn = Field(
        default=Task.structure,
        description="In structured: multiclass predicts a class for each row, and sequence tags the rows "
        "of a qid together.",
    )
    class_weights: dict[str, _Positive] = Field(
        default_factory=dict,
        max_length=MAX_CLASSES,
        description="In c-svc and tree-committee, a factor on the weight of each label named.",
    )
    balanced: bool = Field(
        default=False, description="In c-svc and tree-committee, weigh classes so that all count equally."
    )
    probability: bool = Field(
        default=Task.probability,
        description="Make a model that also gives probabilities, from five more solves of each problem.",
    )
    positive_share: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        default=None,
        description="In transductive, the share of the unlabelled rows that get the higher label. "
        "By default, its share of the labelled rows.",
    )

    @field_validator("class_weights", mode="before")
    @classmethod
    def _labels_as_text(cls, weights: Any) -> Any:
        """As kubectl does with a key that YAML reads as a number or a truth value."""
        if not isinstance(weights, dict):
            return weights
        return {str(key).lower() if isinstance(key, bool) else str(key): x for key, x in weights.items()}

    @model_validator(mode="before")
    @classmethod
    def _structured_is_linear(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("type") == "structured" and fields.get("kernel") is None:
            return fields | {"kernel": {"type": "linear"}}
        return fields

    def task(self) -> Task:
        task = Task(self.type, self.c, self.nu, self.epsilon, self.multiclass, self.probability, self.loss)
        return replace(task, positive_share=self.positive_share, structure=self.structure)


MODEL_RULES = (
    Rule(
        f"classWeights and balanced are for {' and '.join(WEIGHTED)}",
        f"self.type in {list(WEIGHTED)} || "
        "!(self.balanced || (has(self.classWeights) && size(self.classWeights) > 0))",
        lambda model: model.type in WEIGHTED or not (model.balanced or model.class_weights),
    ),
)


class TuneSpec(Section):
    folds: int = Field(default=5, ge=2, le=MAX_FOLDS, description="The folds of the cross-validation.")
    metric: Metric | None = Field(
        default=None,
        description="What the best cell is chosen by. By default accuracy, or in regression mse.",
    )
    c: Annotated[list[_Positive], _AXIS] | None = Field(default=None, description="Values of model.c to try.")
    nu: Annotated[list[_Nu], _AXIS] | None = Field(default=None, description="Values of model.nu to try.")
    epsilon: Annotated[list[_Epsilon], _AXIS] | None = Field(
        default=None, description="Values of model.epsilon to try."
    )
    gamma: Annotated[list[_Positive], _AXIS] | None = Field(
        default=None, description="Values of the kernel's gamma to try."
    )
    degree: Annotated[list[_Degree], _AXIS] | None = Field(
        default=None, description="Values of the kernel's degree to try."
    )
    coef0: Annotated[list[float], _AXIS] | None = Field(
        default=None, description="Values of the kernel's coef0 to try."
    )

    def grid(self) -> dict[str, list[float]]:
        return self.model_dump(include=set(AXES), exclude_none=True)
