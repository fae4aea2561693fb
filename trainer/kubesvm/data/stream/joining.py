"""Pieces as one matrix."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kubesvm.arrays import Array, Indices, Matrix, Vector
from kubesvm.data.stream.pieces import Piece


def join(
    pieces: list[Piece], places: Indices | None, width: int, skipped: int, dense: bool
) -> tuple[Matrix, Vector, Vector | None]:
    """Return their samples, labels and weights, with each row at its place among `places`, or in order.

    The first `skipped` columns are empty, and are left out.
    """
    rows = sum(piece.rows for piece in pieces)
    places, labels = np.arange(rows) if places is None else places, np.empty(rows)
    weights = None

    def parts() -> Iterator[tuple[Indices, list[Array]]]:
        nonlocal weights
        start = 0
        for piece in pieces:
            own = places[start : (start := start + piece.rows)]
            labels[own], given, samples = piece.fetch()
            if given is not None:
                weights = np.empty(rows) if weights is None else weights
                weights[own] = given
            yield own, samples

    samples = (_dense if dense else _sparse)(parts(), (rows, width), skipped)
    return samples, labels, weights


def _dense(parts: Iterator[tuple[Indices, list[Array]]], shape: tuple[int, int], skipped: int) -> Matrix:
    whole = np.zeros(shape)
    for places, (values, *lists) in parts:
        if lists:
            whole[places.repeat(np.diff(lists[1])), lists[0] - skipped] = values
        else:
            whole[places, : values.shape[1] - skipped] = values[:, skipped:]
    return whole


def _sparse(parts: Iterator[tuple[Indices, list[Array]]], shape: tuple[int, int], skipped: int) -> Matrix:
    if not shape[0]:
        return sparse.csr_array(shape)
    listed = ((places, *(arrays if len(arrays) > 1 else _compressed(arrays[0]))) for places, arrays in parts)
    places, values, columns, lengths = map(
        np.concatenate, zip(*((*rest, np.diff(bounds)) for *rest, bounds in listed), strict=True)
    )
    columns -= skipped
    order, bounds = np.empty_like(places), np.append(0, lengths.cumsum()).astype(columns.dtype)
    order[places] = np.arange(len(places))
    return sparse.csr_array((values, columns, bounds), shape)[order]


def _compressed(matrix: Array) -> list[Array]:
    samples = sparse.csr_array(matrix)
    return [samples.data, samples.indices, samples.indptr]
