"""What a job or an estimator feeds rows to."""

from dataclasses import astuple, dataclass, replace
from typing import Any, get_args

import numpy as np

from kubesvm.arrays import Array, Matrix, Vector
from kubesvm.backends.cpu.losses import Goal
from kubesvm.backends.cpu.settling import STEPS, Pace, shuffled
from kubesvm.backends.samples import read_only
from kubesvm.errors import InputError
from kubesvm.learners.sgd.frame import Frame, survey
from kubesvm.learners.sgd.landmarks import Landmarks
from kubesvm.learners.sgd.linear import LinearDescent
from kubesvm.learners.sgd.metric import Metric, gram_of, measure
from kubesvm.learners.sgd.nystrom import NystromDescent
from kubesvm.learners.sgd.packing import flatten, unflatten
from kubesvm.model.kernel import Kernel
from kubesvm.model.linear import linear_model
from kubesvm.model.task import Loss, Task
from kubesvm.model.trained import Model
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads
from kubesvm.solver.settings import Settings
from kubesvm.telemetry.record import Telemetry

LANDMARKS = 1000
_PACES = {"hinge": (3.0, 300.0), "logistic": (12.0, 600.0)}
"""The first rate for a row, and c₁ for each dimension. A loss that flattens out needs long steps."""
_STIFF_PACE = 2.0, 50.0
_BATCH = 256  # with landmarks, unless the rows are few or the landmarks many


def sample_size(kernel: Kernel, settings: Settings) -> int:
    """Return how many rows a `Learner` can make use of as its sample. Fewer will do."""
    return 4000 if kernel.type == "linear" else 4 * (settings.sgd.landmarks or LANDMARKS) + 1000


@dataclass
class _Numbers:
    """Descent sees a target less `middle`, over `spread`."""

    middle: float
    spread: float
    rate: float = 0.0
    offset: float = 0.0
    batch_size: float = 1
    calls: float = 0
    rows: float = 0
    weight: float = 0.0


class Learner:
    """Minimises `penalty`/2 · ‖w‖² plus the weighted mean of the loss, for each class against the rest.

    A target is a class's number from 0, or with no `classes`, an amount. The `sample` sets the scale of the
    steps and holds the landmarks, and is not learnt from. With `comm`, every rank must make its learner at
    the same time, and only rank 0's sample counts. A `task.bias` of 0 leaves the intercept out.
    """

    def __init__(
        self,
        task: Task,
        kernel: Kernel,
        penalty: float,
        classes: int,
        settings: Settings,
        telemetry: Telemetry,
        sample: Matrix,
        targets: Vector,
        comm: Communicator | None = None,
    ) -> None:
        if kernel.type == "precomputed":
            raise InputError("sgd needs a kernel with a formula, not a precomputed one")
        if task.loss == "logistic" and not classes:
            raise InputError("the loss logistic is for classes; choose another for regression")
        comm = comm or Communicator()
        self.task, self.kernel, self.classes, self.settings = task, kernel.plain(), classes, settings
        self.telemetry, self._penalty, self._rank, self._fresh = telemetry, penalty, comm.rank, np.zeros(2)
        self._functions = classes if classes > 2 else 1
        self._threads = 1 if kernel.type == "linear" else settings.threads or usable_threads(comm)
        self._descent: LinearDescent | NystromDescent
        if comm.size == 1:
            self._begin(sample, targets)
        else:
            self._begin_together(sample, targets, comm)
        telemetry.threads = self._threads
        telemetry.lap("prepare")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_descent": self.pack(), "_numbers": None, "telemetry": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, telemetry=Telemetry())
        self.restore(state["_descent"])

    @property
    def steps(self) -> float:
        return float(self._descent.clock[STEPS])

    @property
    def rate(self) -> tuple[float, float]:
        """c₁ and c₂, as they were set or chosen."""
        return self._numbers.rate, self._numbers.offset

    def learn(self, samples: Matrix, targets: Vector, weights: Vector) -> float:
        """Make one shuffled pass. Return the weighted sum of each row's cost before its step."""
        numbers, count, task = self._numbers, samples.shape[0], self.task
        if not count == len(targets) == len(weights):
            raise ValueError("each row needs one target and one weight")
        order = shuffled(count, hash((self.settings.seed, self._rank, int(numbers.calls))))
        numbers.calls += 1
        if not (count and (weight := float(weights.sum()))):
            return 0.0
        if weights.min() == 0:
            order = order[weights[order] > 0]
        self._fresh += len(order), weight
        unit = (numbers.weight + self._fresh[1]) / (numbers.rows + self._fresh[0])
        if not self.classes:
            targets = (targets - numbers.middle) / numbers.spread
        epsilon = 0.0 if task.loss == "squared" else task.epsilon / numbers.spread
        goal = Goal(get_args(Loss).index(task.loss), self.classes > 0, float(epsilon))
        pace = Pace(float(numbers.rate), float(numbers.offset), int(numbers.batch_size), float(unit))
        targets, weights = (read_only(np.ascontiguousarray(x, np.float64)) for x in (targets, weights))
        cost = self._descent.learn(samples, targets, weights, order, goal, pace)
        if not np.isfinite(cost):
            raise InputError(
                "a row is so much larger than the first ones that it overflows; correct it, or scale the data"
            )
        if isinstance(self._descent, NystromDescent):
            self.telemetry.kernel_evaluations += len(order) * len(self._descent.landmarks)
        self.telemetry.lap("gradient")
        return float(cost * numbers.spread ** (1 if task.loss == "hinge" else 2))

    def combine(self, comm: Communicator) -> None:
        """Give every rank the mean of their weights, by the weight of the rows that each has seen since."""
        if comm.size == 1:
            return
        numbers, seen = self._numbers, comm.stack(np.append(self._fresh, self._numbers.calls))
        rows, weight, _ = seen.sum(axis=0)
        numbers.calls = seen[:, 2].max()
        if weight:
            self._descent.combine(comm, self._fresh[1] / weight)
            numbers.rows, numbers.weight, self._fresh[:] = numbers.rows + rows, numbers.weight + weight, 0
        self.telemetry.lap("communication")

    def pack(self) -> Vector:
        """Return all that was chosen and learnt. It is the same on every rank after `combine`."""
        descent = self._descent
        if isinstance(descent, LinearDescent):
            chosen = list(descent.frame)
        else:
            chosen = [*descent.metric, *descent.landmarks.arrays()]
        return flatten([astuple(self._numbers), self._fresh, len(chosen), *chosen, *descent.progress()])

    def restore(self, packed: Vector) -> None:
        """Go on from `pack` of a learner with the same task and settings, whatever its sample was."""
        numbers, self._fresh, count, *rest = unflatten(packed)
        self._numbers, chosen = _Numbers(*numbers.tolist()), rest[: int(count)]
        if self.kernel.type == "linear":
            self._descent = LinearDescent(Frame(*chosen), self._functions, self._scaled_penalty)
        else:
            landmarks = Landmarks.of(self.kernel, chosen[len(Metric._fields) :])
            metric = Metric(*chosen[: len(Metric._fields)])
            self._descent = NystromDescent(
                landmarks, gram_of(landmarks), metric, self._functions, self._scaled_penalty, self._threads
            )
        self._descent.resume(rest[int(count) :])

    def model(self, labels: Vector, converged: bool = True) -> Model:
        descent, numbers, task = self._descent, self._numbers, self.task
        weights, intercepts = descent.solution(self.settings.sgd.average)
        if not self.classes:
            weights, intercepts = weights * numbers.spread, intercepts * numbers.spread + numbers.middle
        model = linear_model(task.type, weights, intercepts, labels, "rest", converged)
        if isinstance(descent, NystromDescent):
            counts = np.bincount(np.zeros(weights.shape[1], np.int64), minlength=len(labels))[: len(labels)]
            vectors = descent.landmarks.vectors
            model = replace(model, kernel=self.kernel, vectors=vectors, coefficients=weights, counts=counts)
        if task.loss == "logistic":
            model = replace(model, calibration=np.outer([-1.0, 0.0], np.ones(self._functions)) + 0.0)
        return model

    @property
    def _scaled_penalty(self) -> float:
        return float(self._penalty * (self._numbers.spread if self.task.loss == "hinge" else 1))

    def _begin_together(self, sample: Matrix, targets: Vector, comm: Communicator) -> None:
        """Rank 0 chooses. If it cannot, every rank raises its error."""
        packed, fault = np.empty(0), ""
        if comm.rank == 0:
            try:
                self._begin(sample, targets)
                packed = self.pack()
            except InputError as error:
                fault = str(error)
        if fault := comm.concatenate(np.frombuffer(fault.encode(), np.uint8).copy()).tobytes().decode():
            raise InputError(fault)
        self.restore(comm.concatenate(packed))

    def _begin(self, sample: Matrix, targets: Vector) -> None:
        sgd, intercept = self.settings.sgd, self.task.bias != 0
        if not sample.shape[0]:
            raise InputError("sgd needs at least one row to start from")
        numbers = self._numbers = _Numbers(0.0, 1.0) if self.classes else _standardising(targets, intercept)
        penalty = self._scaled_penalty
        if self.kernel.type == "linear":
            frame = survey(sample, penalty, intercept)
            self._descent = LinearDescent(frame, self._functions, penalty)
            dimensions, size = float(frame.dimensions), 1
        else:
            chosen = np.sort(shuffled(sample.shape[0], self.settings.seed)[: sgd.landmarks or LANDMARKS])
            landmarks = Landmarks(self.kernel, sample[chosen].astype(np.float64))
            gram = gram_of(landmarks)
            metric = measure(landmarks, gram, sample, penalty, intercept, self._threads)
            self._descent = NystromDescent(landmarks, gram, metric, self._functions, penalty, self._threads)
            dimensions = float(metric.dimensions)
            size = min(max(_BATCH, len(landmarks) // 4), 2 ** max(4, sample.shape[0].bit_length() - 5))
        first, each = _PACES.get(self.task.loss, _STIFF_PACE) if self.classes else _STIFF_PACE
        numbers.batch_size = sgd.batch_size or size
        # Where the penalty is what curves the objective, 2 / (λ t) is the best rate for an average.
        numbers.rate = sgd.rate or 1 / (1 / (each * dimensions) + self._descent.steepest / 2)
        numbers.offset = numbers.rate / (first * numbers.batch_size) if sgd.offset is None else sgd.offset


def _standardising(targets: Array, intercept: bool) -> _Numbers:
    some = targets[:: max(1, len(targets) // 2000)]
    middle = float(np.median(some)) if intercept else 0.0
    return _Numbers(middle, float(np.abs(targets - middle).mean()) or abs(middle) or 1.0)
