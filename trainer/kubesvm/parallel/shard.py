"""The samples that one rank holds."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from kubesvm.arrays import Indices, Matrix
from kubesvm.parallel.communicator import Communicator


@dataclass(frozen=True)
class Shard:
    samples: Matrix
    """Every rank's has the same width, layout and dtype. It may have no rows."""
    rows: Indices
    """Where each sample stands in the whole data set."""


def equal_share(samples: Matrix, comm: Communicator) -> Shard:
    """Deal rows out in turn, so that a file sorted by label gives every rank the same mix."""
    rows = np.arange(comm.rank, samples.shape[0], comm.size)
    return Shard(samples if comm.size == 1 else samples[rows], rows)


def bytes_of(samples: Matrix) -> int:
    return int(12 * samples.nnz if scipy.sparse.issparse(samples) else samples.nbytes)
