"""Model files. The suffix decides the format: `.npz` is ours, and anything else is LIBSVM's."""

import io
from pathlib import Path

from kubesvm.arrays import Vector
from kubesvm.data.schema import Schema
from kubesvm.data.storage import open_bytes, open_text, suffix
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError
from kubesvm.model.libsvm import check_libsvm_holds, read_libsvm, write_libsvm
from kubesvm.model.npz import read_npz, write_npz
from kubesvm.model.task import Multiclass
from kubesvm.model.trained import Model


def _is_ours(location: str | Path) -> bool:
    return suffix(str(location)) == ".npz"


def check_format_holds(
    path: Path, labels: Vector, multiclass: Multiclass, schema: Schema, scaled: bool
) -> None:
    """Refuse, before training, a model that the format of `path` could not hold."""
    if not _is_ours(path):
        check_libsvm_holds(labels, multiclass, schema, scaled)


def encode_model(model: Model, path: Path) -> bytes:
    """Return what the file at `path` should hold."""
    stream = io.BytesIO()
    (write_npz if _is_ours(path) else write_libsvm)(model, stream)
    return stream.getvalue()


def load_model(location: str) -> Model:
    name = redacted(location)
    if _is_ours(location):
        with open_bytes(location) as stream:
            model = read_npz(io.BytesIO(stream.read()), name)
    else:
        with open_text(location) as text:
            model = read_libsvm(text.read(), name)
    if model.kernel.gamma < 0 or not 0 <= model.kernel.degree < 2**31:
        raise InputError(f"{name}: the kernel's gamma or degree is out of range")
    if model.kernel.type == "precomputed" and model.coefficients.size:
        serials = model.vectors[:, [0]].toarray()
        if ((serials < 1) | (serials >= 2**31) | (serials % 1 > 0)).any():
            raise InputError(f"{name}: a support vector of a precomputed kernel is not a row's number")
    return model
