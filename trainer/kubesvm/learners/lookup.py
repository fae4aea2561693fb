"""Prediction with a precomputed kernel. A sample's feature i is its kernel value with training row i."""

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Matrix
from kubesvm.backends.weighing import Weighing
from kubesvm.errors import InputError
from kubesvm.model.trained import Model, Terms
from kubesvm.parallel.communicator import Communicator
from kubesvm.parallel.host import usable_threads

_DENSE_FACTOR, _MOST_WEIGHTS = 100, 2**23  # products of BLAS that cost as much as gathering for one term


class Lookup:
    def __init__(self, model: Model, terms: Terms) -> None:
        serials = sparse.csr_array(model.vectors)[:, [0]].toarray()[:, 0].astype(np.int64)
        self._first, self._intercepts = model.schema.first_index, model.intercepts
        self._places, functions = serials - self._first, len(model.intercepts)
        self._width, self._mixture = int(self._places.max()) + 1, terms.matrix(functions, len(serials))
        self._weighing = None
        if functions * self._width <= min(_DENSE_FACTOR * len(terms.weights), _MOST_WEIGHTS):
            spread = terms._replace(vectors=self._places[terms.vectors]).matrix(functions, self._width)
            self._weighing = Weighing(spread.toarray(), model.intercepts)

    def values(self, kernel_rows: Matrix, threads: int | None) -> Array:
        if self._width > kernel_rows.shape[1]:
            last, given_last = self._width - 1 + self._first, kernel_rows.shape[1] - 1 + self._first
            raise InputError(
                f"the model needs each sample's kernel value with training row {last:,}, but these samples "
                f"stop at {given_last:,}"
            )
        if self._weighing:
            return self._weighing.values(kernel_rows, threads or usable_threads(Communicator()))
        given = kernel_rows[:, self._places]
        values: Array = (self._mixture @ (given.toarray() if sparse.issparse(given) else given).T).T
        return values + self._intercepts
