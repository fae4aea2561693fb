"""NumPy's .npy and .npz, some rows at a time. Nothing is ever unpickled."""

import math
import tokenize
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.lib import format as npy

from kubesvm.arrays import Array
from kubesvm.data.frame import Frame, Numbers, OnDemand, check_width, frame_rows
from kubesvm.data.seeking import open_seekable, seekable
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

_APART = "y", "weights", "groups"


def read_numpy(location: str) -> Generator[Frame, None, None]:
    file = redacted(location)
    with open_seekable(location) as stream, ExitStack() as stack:
        archived = stream.read(2) == b"PK"
        stream.seek(0)
        try:
            arrays = _members(stream, file, stack) if archived else {"x": _Stored(stream, file)}
            yield from _frames(file, arrays.pop("x"), arrays if archived else None)
        except (zipfile.BadZipFile, RuntimeError) as error:  # the latter is for encryption
            raise InputError(f"{file} is not a readable NumPy archive: {error}") from None


class _Stored:
    """An array in a stream."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self.name = stream, name
        try:
            read = npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
            self.shape, self._by_column, self._type = read(stream)
        except (ValueError, tokenize.TokenError):
            raise InputError(f"{name} is not a NumPy array; write it with numpy.save or savez") from None
        if self._type.kind not in "biufUS" or not self._type.itemsize:
            raise InputError(f"{name} holds the type {self._type}; save it as numbers or str, with astype")

    def pieces(self, step: int) -> Generator[Array, None, None]:
        rows, width = self.shape[0], math.prod(self.shape[1:])
        spans = [(start, min(step, rows - start)) for start in range(0, rows, step)]
        if not self._by_column:
            yield from (self._read(self._stream, count * width).reshape(count, width) for _, count in spans)
            return
        with seekable(self._stream) as file:
            origin = file.tell()
            for start, count in spans:
                piece = np.empty((width, count), self._type)
                for column in range(width):
                    file.seek(origin + (column * rows + start) * self._type.itemsize)
                    piece[column] = self._read(file, count)
                yield piece.T

    def _read(self, file: Any, count: int) -> Array:
        content = file.read(count * self._type.itemsize)
        if len(content) < count * self._type.itemsize:
            raise InputError(f"{self.name} is cut short")
        return np.frombuffer(content, self._type)


def _members(stream: Any, file: str, stack: ExitStack) -> dict[str, _Stored]:
    archive = stack.enter_context(zipfile.ZipFile(stream))
    members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
    if "x" not in members:
        raise InputError(
            f"{file} has no array X, but {', '.join(members) or 'nothing'}; use savez(file, X=X, y=y)"
        )
    return {
        key: _Stored(stack.enter_context(archive.open(name)), f"{name.removesuffix('.npy')} in {file}")
        for key, name in members.items()
        if key in ("x", *_APART)
    }


def _frames(file: str, samples: _Stored, apart: dict[str, _Stored] | None) -> Iterator[Frame]:
    if len(samples.shape) != 2:
        raise InputError(f"{samples.name} has the shape {samples.shape}; give it a row for each sample")
    rows, width = samples.shape
    check_width(file, width)
    others = apart or {}
    for other in others.values():
        if other.shape not in ((rows,), (rows, 1)):
            raise InputError(f"{other.name} has the shape {other.shape}, but X has {rows:,} rows")
    names, step, first = [str(number + 1) for number in range(width)], frame_rows(width), 1
    places = {name: at for at, name in enumerate(names)}
    for piece, *rest in zip(*(array.pieces(step) for array in (samples, *others.values())), strict=True):
        yield Frame(
            file,
            OnDemand(places, piece.T.__getitem__),
            range(first, first := first + len(piece)),
            named=False,
            expected_rows=rows,
            apart=None if apart is None else dict(zip(others, (each[:, 0] for each in rest), strict=True)),
            label_last=apart is None,
            numbers=Numbers(piece, places) if piece.dtype.kind in "iuf" else Numbers(),
        )
