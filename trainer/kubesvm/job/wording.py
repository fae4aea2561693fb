"""Scores and settings in words, for the terminal, pictures and a job's status."""

from collections.abc import Mapping, Sequence

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced-accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auc": "AUC",
    "mse": "MSE",
    "mae": "MAE",
    "r2": "R²",
}


def amount(metric: str, value: float) -> str:
    return f"{value:.2%}" if metric.endswith("accuracy") else f"{value:.4g}"


def measure(metric: str, value: float) -> str:
    return f"{METRIC_NAMES[metric]} {amount(metric, value)}"


def settings_text(settings: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.10g}" for name, value in settings.items())


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
