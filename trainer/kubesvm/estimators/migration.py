"""Estimators that earlier releases pickled."""

from typing import Any

import numpy as np
from scipy import sparse

from kubesvm.model.trained import Model


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 had only SVC, for two classes. Its model unpickles with the fields that it had then."""
    old = vars(state["_model"]) if "_model" in state else {}
    if "intercept" not in old:
        return state
    model = Model(
        "c-svc",
        old["kernel"],
        old["vectors"],
        old["coefficients"][None],
        np.array([old["intercept"]]),
        old["labels"],
        state["n_support_"].astype(np.int64),
        converged=old["converged"],
    )
    vectors = state["support_vectors_"]
    return state | {"_model": model, "_container": type(vectors) if sparse.issparse(vectors) else None}
