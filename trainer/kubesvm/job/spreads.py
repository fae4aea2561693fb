"""Whether features that were left unscaled will ruin an RBF model, judged on a few of the rows."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Indices, Matrix, Vector
from kubesvm.data.schema import Schema
from kubesvm.job.problem import Problem
from kubesvm.model.kernel import Kernel
from kubesvm.parallel.communicator import Communicator
from kubesvm.solver.stock import Stock

_ROWS, _FEWEST_ROWS = 256, 10
_SCALED = 2.0  # the standard deviation that no column exceeds after any usual scaling
_DWARFS = 30.0  # times the median of the other columns' deviations
_FAR = 20.0  # γ times a squared distance, at which the kernel is 2e-9
_NAME_LENGTH = 40
_REMEDY = "scale the features with data.scale (--scale minmax)"


def scaling_advice(problem: Problem, kernel: Kernel, comm: Communicator) -> str | None:
    """Every rank calls this, and rank 0 may get a line."""
    rows = problem.shape[0]
    if kernel.type != "rbf" or problem.scaling:
        return None
    chosen = np.sort(np.random.default_rng(0).choice(rows, min(rows, _ROWS), replace=False))
    samples = Stock(problem.shard, rows, comm).fetch(chosen, comm.rank == 0)
    return None if comm.rank else advice_on(samples, kernel, problem.schema)


def advice_on(samples: Matrix, kernel: Kernel, schema: Schema) -> str | None:
    """`samples` are unscaled rows, chosen at random."""
    if kernel.type != "rbf" or (samples := samples[:_ROWS]).shape[0] < _FEWEST_ROWS:
        return None
    with np.errstate(all="ignore"):
        columns, spreads, distance = _measure(samples)
    if not len(columns) or not spreads.max() > _SCALED:
        return None
    widest = int(spreads.argmax())
    name = _name(schema, int(columns[widest]))
    if kernel.gamma * distance > _FAR:
        return (
            f"the features are not scaled ({name} has a spread of {spreads[widest]:.3g}), so with gamma = "
            f"{kernel.gamma:.3g} most samples are too far apart for the RBF kernel to relate them; {_REMEDY}"
        )
    if len(columns) > 1 and (ratio := spreads[widest] / np.median(np.delete(spreads, widest))) > _DWARFS:
        return (
            f"{name} has {ratio:.3g} times the spread of a typical feature, "
            f"so the RBF kernel all but ignores the narrow ones; {_REMEDY}"
        )
    return None


def _measure(samples: Matrix) -> tuple[Indices, Vector, float]:
    """Return the columns that vary, their standard deviations, and a typical squared distance."""
    samples = sparse.csr_array(samples, dtype=np.float64)
    rows, (columns, which) = samples.shape[0], np.unique(samples.indices, return_inverse=True)
    samples = sparse.csr_array((samples.data, which, samples.indptr), shape=(rows, max(1, len(columns))))
    means = np.bincount(which, samples.data) / rows
    squares = np.bincount(which, (samples.data - means[which]) ** 2) + (rows - np.bincount(which)) * means**2
    spreads, steps = np.sqrt(squares / rows), samples[: rows // 2] - samples[-(rows // 2) :]
    varies = spreads > 1e-12 * np.abs(means)
    return columns[varies], spreads[varies], float(np.median(steps.multiply(steps).sum(axis=1)))


def _name(schema: Schema, feature: int) -> str:
    """A text column has a feature for each of its words."""
    if not schema.columns:
        return f"feature {feature + schema.first_index}"
    ends = np.cumsum([1 if x.categories is None else len(x.categories) for x in schema.columns])
    return f"the column {schema.columns[int(ends.searchsorted(feature, 'right'))].name[:_NAME_LENGTH]!r}"
