"""What a job's status says of how good its model is."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kubesvm.job.wording import amount, measure

_ODD = (AttributeError, KeyError, TypeError, ValueError)
"""A result is a pod's word, and an odd one must not keep its job from ending."""


def score_of(result: Mapping[str, Any]) -> str | None:
    """Return the score on the test data or, with none, that of the cross-validation."""
    with suppress(*_ODD):
        if test := result.get("test"):
            return _test_score(test, result.get("type"))
        return f"CV {measure(result['tune']['metric'], result['tune']['best']['score'])}"
    return None


def _test_score(test: Mapping[str, Any], task: object) -> str:
    if task == "ranking":
        return f"NDCG@10 {amount('ndcg', test['ndcgAt']['10'])}"
    if "accuracy" not in test:
        metric = "r2" if "r2" in test else "mse"
        return measure(metric, test[metric])
    share = amount("accuracy", test["accuracy"])
    if task != "one-class":
        return share
    only_inliers = "auc" not in test and test.get("recall") == test["accuracy"] > 0
    return f"{'inliers' if only_inliers else 'accuracy'} {share}"


def tuned_settings(result: Mapping[str, Any]) -> dict[str, float] | None:
    with suppress(*_ODD):
        return {name: float(value) for name, value in result["tune"]["best"]["settings"].items()}
    return None
