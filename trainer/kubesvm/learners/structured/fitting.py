"""The learner of the task `structured`."""

from dataclasses import replace

import numpy as np

from kubesvm.arrays import Indices
from kubesvm.learners.fitting import Fit
from kubesvm.learners.functions import Figures
from kubesvm.learners.questions import Questions, Truth
from kubesvm.learners.structured.chains import Chains
from kubesvm.learners.structured.cutting import train
from kubesvm.learners.structured.tagging import sequences_of
from kubesvm.model.kernel import Kernel
from kubesvm.model.linear import linear_model
from kubesvm.model.task import Task
from kubesvm.model.transitions import Transitions
from kubesvm.solver.workshop import Workshop


def check(task: Task, truth: Truth) -> None:
    _examples(task, truth)


def _examples(task: Task, truth: Truth) -> Indices:
    Questions(task, truth).check(task)
    tags = task.structure == "sequence"
    return sequences_of(truth.groups, "the training data") if tags else np.arange(len(truth.targets) + 1)


def fit(task: Task, kernel: Kernel, truth: Truth, workshop: Workshop, vectors_wanted: bool = True) -> Fit:
    """Every rank calls this. The model is linear, whatever the `kernel`."""
    chains = Chains(workshop.stock, truth, _examples(task, truth), task.c, task.bias or 0.0)
    found, outcome = train(chains, workshop)
    weights, intercepts, transitions = chains.parts(found)
    if len(truth.labels) == 2:  # one function, which is positive for the first class
        weights, intercepts = weights[:1] - weights[1:], intercepts[:1] - intercepts[1:]
    model = linear_model(task.type, weights, intercepts, truth.labels, "rest", not outcome.ending)
    if task.structure == "sequence":
        model = replace(model, transitions=Transitions(transitions))
    course = outcome.objective, outcome.gap, outcome.rounds, outcome.ending
    facts = {"algorithm": "cutting planes", "problems": 1, "structure": task.structure}
    counts = {"examples": len(chains.costs), "planes": int(outcome.planes), "lower_bound": outcome.bound}
    figures = Figures(*np.array([0, 0, *course, True, 0, 0, 0])[:, None])
    return Fit(model, np.empty(0, np.int64), figures, facts | counts)
