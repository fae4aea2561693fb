"""Checks that span a job's `data`, `model`, `tune` and `solver`. They take a spec, or a plan."""

import math

from kubesvm.job.model_spec import AXES
from kubesvm.job.section import Rule
from kubesvm.learners.grid import OF_KERNEL, OF_TASK
from kubesvm.model.task import DUALS, MAX_CELLS, REGRESSION_METRICS, REGRESSORS
from kubesvm.solver.settings import PRIMAL

# The API server fills in a field's default only where its section is present.
_TASK = "(has(self.model) ? self.model.type : 'c-svc')"
_KERNEL = "(has(self.model) && has(self.model.kernel) ? self.model.kernel.type : 'rbf')"
_ALGORITHM = "(has(self.solver) ? self.solver.algorithm : 'auto')"
_LOSS = "(has(self.model) ? self.model.loss : 'hinge')"
_NO_GPU = "!has(self.workers) || self.workers.all(pool, pool.device != 'cuda')"
_WITH_COST = ["c-svc", "epsilon-svr"]
_TUNED: dict[str, tuple[str, ...]] = {task: OF_TASK[task] for task in DUALS}
_SIZES = " * ".join(f"(has(self.tune.{name}) ? size(self.tune.{name}) : 1)" for name in AXES)


def _by_itself(task: str, how: str) -> Rule:
    return Rule(
        f"{task} {how} on CPUs; leave out the algorithm, the device, probability and reduce",
        f"{_TASK} != '{task}' || ({_ALGORITHM} == 'auto' && !self.model.probability && "
        f"!has(self.reduce) && ({_NO_GPU}))",
        lambda spec: (
            spec.model.type != task
            or not (
                spec.solver.algorithm != "auto"
                or spec.model.probability
                or spec.reduce
                or "cuda" in spec.devices
            )
        ),
    )


def _axis_fits(name: str) -> Rule:
    tasks, kernels = ([kind for kind in table if name in table[kind]] for table in (_TUNED, OF_KERNEL))
    owner, kinds = ("task", tasks) if tasks else ("kernel", kernels)
    return Rule(
        f"{name} can be tuned only where the {owner} is {' or '.join(kinds)}",
        f"!has(self.tune) || !has(self.tune.{name}) || {_TASK if tasks else _KERNEL} in {kinds}",
        lambda spec: (
            not (spec.tune and name in spec.tune.grid())
            or (spec.model.type if tasks else spec.model.kernel.type) in kinds
        ),
    )


SGD_ON_CPUS = Rule(
    "the algorithm sgd runs on CPUs; leave the device out, or choose another algorithm",
    f"{_ALGORITHM} != 'sgd' || {_NO_GPU}",
    lambda spec: spec.solver.algorithm != "sgd" or "cuda" not in spec.devices,
)
_TREES = "tree-committee"
_TREE_RULES = (
    Rule(
        f"the settings of trees are for the type {_TREES}",
        f"!has(self.model) || !has(self.model.trees) || {_TASK} == '{_TREES}'",
        lambda spec: not spec.model.trees or spec.model.type == _TREES,
    ),
    Rule(
        f"{_TREES} has its own algorithm, and no kernel values or support vectors; leave out the algorithm, "
        "a precomputed kernel and reduce",
        f"{_TASK} != '{_TREES}' || "
        f"({_ALGORITHM} == 'auto' && {_KERNEL} != 'precomputed' && !has(self.reduce))",
        lambda spec: (
            spec.model.type != _TREES
            or (
                spec.solver.algorithm == "auto"
                and spec.model.kernel.type != "precomputed"
                and not spec.reduce
            )
        ),
    ),
    Rule(
        f"{_TREES} runs on CPUs; leave the device out",
        f"{_TASK} != '{_TREES}' || {_NO_GPU}",
        lambda spec: spec.model.type != _TREES or "cuda" not in spec.devices,
    ),
)
TRAINING_RULES = (
    *_TREE_RULES,
    Rule(
        f"only {', '.join(DUALS)} can be tuned or cross-validated",
        f"!has(self.tune) || {_TASK} in {list(DUALS)}",
        lambda spec: not spec.tune or spec.model.type in DUALS,
    ),
    Rule(
        "the algorithms linear and sgd train c-svc and epsilon-svr; leave the algorithm out for other tasks",
        f"!({_ALGORITHM} in {list(PRIMAL)}) || {_TASK} in {_WITH_COST}",
        lambda spec: spec.solver.algorithm not in PRIMAL or spec.model.type in _WITH_COST,
    ),
    Rule(
        "the algorithm linear needs the kernel type linear, and the default is rbf",
        f"{_ALGORITHM} != 'linear' || {_KERNEL} == 'linear'",
        lambda spec: spec.solver.algorithm != "linear" or spec.model.kernel.type == "linear",
    ),
    Rule(
        "the loss squared-hinge needs the algorithm linear or sgd, or ranking with the linear kernel; "
        "logistic and squared need sgd",
        f"{_LOSS} == 'hinge' || {_ALGORITHM} == 'sgd' || "
        f"({_LOSS} == 'squared-hinge' && "
        f"({_ALGORITHM} == 'linear' || ({_TASK} == 'ranking' && {_KERNEL} == 'linear')))",
        lambda spec: (
            spec.model.loss == "hinge"
            or spec.solver.algorithm == "sgd"
            or (spec.model.loss, spec.solver.algorithm) == ("squared-hinge", "linear")
            or (spec.model.loss, spec.model.type, spec.model.kernel.type)
            == ("squared-hinge", "ranking", "linear")
        ),
    ),
    Rule(
        "the loss logistic is for c-svc; choose hinge, squared-hinge or squared for regression",
        f"{_LOSS} != 'logistic' || {_TASK} == 'c-svc'",
        lambda spec: spec.model.loss != "logistic" or spec.model.type == "c-svc",
    ),
    Rule(
        "transductive gives no probabilities, since its own guesses would make them look too sure",
        f"{_TASK} != 'transductive' || !self.model.probability",
        lambda spec: spec.model.type != "transductive" or not spec.model.probability,
    ),
    Rule(
        "a share of positives is for the type transductive",
        f"{_TASK} == 'transductive' || !has(self.model) || !has(self.model.positiveShare)",
        lambda spec: spec.model.type == "transductive" or spec.model.positive_share is None,
    ),
    SGD_ON_CPUS,
    Rule(
        "the algorithm sgd needs a kernel with a formula; choose another algorithm for a precomputed one",
        f"{_ALGORITHM} != 'sgd' || {_KERNEL} != 'precomputed'",
        lambda spec: spec.solver.algorithm != "sgd" or spec.model.kernel.type != "precomputed",
    ),
    Rule(
        "the algorithm sgd streams its rows, and cannot tune or cross-validate; score it on test data",
        f"{_ALGORITHM} != 'sgd' || !has(self.tune)",
        lambda spec: spec.solver.algorithm != "sgd" or not spec.tune,
    ),
    Rule(
        "with the algorithm sgd, probabilities need the loss logistic",
        f"{_ALGORITHM} != 'sgd' || {_LOSS} == 'logistic' || !has(self.model) || !self.model.probability",
        lambda spec: (
            spec.solver.algorithm != "sgd" or spec.model.loss == "logistic" or not spec.model.probability
        ),
    ),
    Rule(
        "a precomputed kernel cannot be scaled; scale the samples that it is made of",
        f"{_KERNEL} != 'precomputed' || self.data.scale == 'none'",
        lambda spec: spec.model.kernel.type != "precomputed" or spec.data.scale == "none",
    ),
    Rule(
        f"the metrics {', '.join(REGRESSION_METRICS)} are for regression, and the others for other tasks",
        "!has(self.tune) || !has(self.tune.metric) || "
        f"(self.tune.metric in {list(REGRESSION_METRICS)}) == ({_TASK} in {list(REGRESSORS)})",
        lambda spec: (
            not (spec.tune and spec.tune.metric)
            or (spec.tune.metric in REGRESSION_METRICS) == (spec.model.type in REGRESSORS)
        ),
    ),
    Rule(
        "the algorithm sgd makes a model of the size that it is given; leave reduce out",
        f"!has(self.reduce) || {_ALGORITHM} != 'sgd'",
        lambda spec: not spec.reduce or spec.solver.algorithm != "sgd",
    ),
    Rule(
        "structured is linear; leave the kernel out",
        f"{_TASK} != 'structured' || !has(self.model.kernel) || self.model.kernel.type == 'linear'",
        lambda spec: spec.model.type != "structured" or spec.model.kernel.type == "linear",
    ),
    _by_itself("structured", "trains by cutting planes"),
    _by_itself("ranking", "has its own algorithms,"),
    Rule(
        "the structure sequence needs the type structured",
        f"{_TASK} == 'structured' || !has(self.model) || self.model.structure == 'multiclass'",
        lambda spec: spec.model.type == "structured" or spec.model.structure == "multiclass",
    ),
    *map(_axis_fits, AXES),
    Rule(
        f"the grid may have at most {MAX_CELLS:,} cells",
        f"!has(self.tune) || {_SIZES} <= {MAX_CELLS}",
        lambda spec: not spec.tune or math.prod(map(len, spec.tune.grid().values())) <= MAX_CELLS,
    ),
)
