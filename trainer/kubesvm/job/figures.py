"""The report's account of a fitted model."""

import math
from typing import Any

import numpy as np

from kubesvm.job.report import MOST_FUNCTIONS, FunctionReport, XiAlpha
from kubesvm.learners.fitting import Fit
from kubesvm.learners.functions import Figures
from kubesvm.learners.questions import Questions, Truth
from kubesvm.learners.xi_alpha import estimates_of
from kubesvm.model.task import DUALS, KINDS, REGRESSORS, Task
from kubesvm.model.trained import Model

_IMPLIED = {"c-svc": "nu", "epsilon-svr": "nu", "nu-svc": "c", "nu-svr": "epsilon"}


def _estimates(fitted: Fit, side: int = 0) -> list[XiAlpha | None]:
    table = np.array(estimates_of(fitted.suspects, len(fitted.figures.number), side)).T[:MOST_FUNCTIONS]
    return [
        None if math.isnan(error) else XiAlpha(error=error, precision=precision, recall=recall)
        for error, precision, recall in table.tolist()
    ]


def _function_reports(fitted: Fit, task: Task, truth: Truth) -> list[FunctionReport]:
    questions, reports, estimates = Questions(task, truth), [], _estimates(fitted)
    weights = np.bincount(questions.classes, truth.weights) / np.bincount(questions.classes)
    for number, figures in enumerate(
        map(Figures._make, np.array(fitted.figures).T[:MOST_FUNCTIONS].tolist())
    ):
        sides = [side[number] for side in questions.sides if side is not None]
        own = weights[sides] if len(sides) == 2 else weights
        implies = task.type in _IMPLIED and (task.type != "c-svc" or np.ptp(own) <= 1e-9 * own.max())
        reports.append(
            FunctionReport(
                classes=[truth.names[side] for side in sides if truth.names],
                converged=not figures.ending,
                objective=float(figures.objective),
                rho=-float(figures.intercept),
                support_vectors=int(figures.support),
                bounded_support_vectors=int(figures.bounded),
                rounds=int(figures.rounds),
                xi_alpha=estimates[number],
                **({_IMPLIED[task.type]: float(figures.implied)} if implies else {}),
            )
        )
    return reports


def model_figures(model: Model, task: Task) -> dict[str, Any]:
    """Return the report's fields that the model and its task give, however it was trained."""
    errors = model.calibration
    return {
        "converged": model.converged,
        "rho": -float(model.intercepts[0]) if len(model.intercepts) == 1 else None,
        "type": task.type,
        "c": task.c,
        "nu": task.nu if "nu" in KINDS[task.type].settings else None,
        "epsilon": task.epsilon if task.type == "epsilon-svr" else None,
        "classes": len(model.labels) or None,
        "multiclass": model.multiclass if len(model.labels) > 2 else None,
        "problems": len(model.intercepts),
        "probability": task.probability,
        "laplace_scale": float(errors[0]) if errors is not None and task.type in REGRESSORS else None,
        "kernel": model.kernel,
    }


def figures_of(fitted: Fit, task: Task, truth: Truth) -> dict[str, Any]:
    """Return the report's fields that describe the model."""
    figures, reports = fitted.figures, _function_reports(fitted, task, truth) if task.type in DUALS else []
    return model_figures(fitted.model, task) | {
        "ending": fitted.ending,
        "approximate": fitted.approximate,
        "objective": fitted.objective,
        "gap": fitted.gap,
        "support_vectors": fitted.vectors,
        "bounded_support_vectors": int(figures.bounded.sum()),
        "rounds": fitted.rounds,
        "precision": "float64" if figures.exact.all() else "float32",
        "functions": reports,
        "xi_alpha": _estimates(fitted, int(truth.labels.argmax()))[0] if len(truth.labels) == 2 else None,
        **fitted.facts,
    }
