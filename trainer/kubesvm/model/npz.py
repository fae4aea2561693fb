"""Our model file: NumPy arrays and a JSON header in a zip. docs/formats.md describes it."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, BinaryIO, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from scipy import sparse

from kubesvm.arrays import Array
from kubesvm.data.features import compressed, width_of
from kubesvm.data.scaling import Scaling
from kubesvm.data.schema import Column, Schema
from kubesvm.errors import InputError
from kubesvm.model.kernel import Kernel
from kubesvm.model.parts import Extent, Take, require
from kubesvm.model.task import CLASSIFIERS, MAX_CLASSES, Multiclass, TaskType
from kubesvm.model.trained import PARTS, Model, calibration_shape, layout_of

VERSION = 3
_WITHOUT_PARTS = 2  # the version of a model that has none, so that earlier releases read it


class _Stamp(BaseModel):
    """What the header of every version holds."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal["kubesvm-model"]
    version: int = Field(ge=1)


class _Header(_Stamp):
    """Version 1 had none of the fields that have defaults, and held only two-class C-SVC."""

    task: TaskType
    kernel: Kernel
    features: int = Field(ge=1, lt=2**31)
    first_index: Literal[0, 1]
    scaled: bool
    converged: bool
    multiclass: Multiclass = "pairs"
    calibrated: bool = False
    columns: tuple[Column, ...] | None = None
    label: str | None = None
    words: tuple[str, ...] | None = None
    width: int | None = Field(default=None, ge=1, lt=2**31)
    group: str | None = None
    parts: tuple[str, ...] = ()


def write_npz(model: Model, stream: BinaryIO) -> None:
    """The same model gives the same bytes: NumPy puts no time in the zip."""
    vectors = compressed(model.vectors)
    parts = {name: part for name in PARTS if (part := getattr(model, name)) is not None}
    header = _Header.model_validate(
        {
            "format": "kubesvm-model",
            "version": VERSION if parts else _WITHOUT_PARTS,
            "task": model.task,
            "kernel": model.kernel,
            "features": vectors.shape[1],
            "scaled": model.scaling is not None,
            "converged": model.converged,
            "multiclass": model.multiclass,
            "calibrated": model.calibration is not None,
            "parts": tuple(parts),
            **vars(model.schema),
        }
    )
    optional: dict[str, Any] = {} if model.calibration is None else {"calibration": model.calibration}
    optional |= {f"scaling_{name}": x for name, x in vars(model.scaling).items()} if model.scaling else {}
    optional |= {f"{name}_{key}": x for name, part in parts.items() for key, x in vars(part).items()}
    np.savez(
        stream,
        header=np.array(header.model_dump_json(exclude=None if parts else {"parts"})),
        labels=model.labels.astype(np.float64),
        counts=model.counts.astype(np.int64),
        coefficients=model.coefficients,
        intercepts=model.intercepts,
        vector_values=vectors.data.astype(np.float64, copy=False),
        vector_columns=vectors.indices.astype(np.int32, copy=False),
        vector_bounds=vectors.indptr.astype(np.int64, copy=False),
        **optional,
    )


def read_npz(stream: BinaryIO, name: str) -> Model:
    """Read a model, and check everything that compiled code will rely on."""
    try:
        # With nothing compressed, a small file cannot ask for much memory.
        members = zipfile.ZipFile(stream).infolist()
        require(all(member.compress_type == zipfile.ZIP_STORED for member in members), "it is compressed")
        with np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            header = str(arrays["header"])
            version = _Stamp.model_validate_json(header).version
            if version <= VERSION:
                return _model(_Header.model_validate_json(header), arrays)
    except ValidationError as error:
        raise InputError(f"{name} is not a kubesvm model: its header is not valid") from error
    except Exception as error:  # zipfile and NumPy raise a dozen kinds on damaged bytes
        raise InputError(f"{name} is damaged, or is not a kubesvm model: {error}") from error
    raise InputError(f"{name} has format version {version}; upgrade kubesvm, which reads up to {VERSION}")


def _model(header: _Header, arrays: Mapping[str, Array]) -> Model:
    def take(name: str, dtype: type, *shape: int | None) -> Array:
        array = arrays[name]
        fits = array.ndim == len(shape) and all(
            want in (None, n) for want, n in zip(shape, array.shape, strict=True)
        )
        require(fits and array.dtype == dtype, f"{name} has the wrong shape or type")
        require(np.isfinite(array).all(), f"{name} is not finite")
        return array

    labels = take("labels", np.float64, None)
    fewest, most = (1, MAX_CLASSES) if header.task in CLASSIFIERS else (0, 0)
    require(fewest <= len(labels) <= most, "labels has the wrong shape")
    require(header.multiclass == "pairs" or len(labels) > 2, "one against the rest needs three classes")
    rows, functions = layout_of(len(labels), header.multiclass)
    if header.version == 1:
        require(len(labels) == 2, "labels has the wrong shape")
        coefficients = take("coefficients", np.float64, 1, None)
        intercepts = take("intercepts", np.float64, 1)
        positive = np.count_nonzero(coefficients > 0)
        counts = np.array([positive, coefficients.size - positive])
    else:
        coefficients = take("coefficients", np.float64, rows, None)
        intercepts, counts = take("intercepts", np.float64, functions), take("counts", np.int64, len(labels))
    total = coefficients.shape[1]
    require(
        not len(labels) or (counts.min() >= 0 and sum(counts.tolist()) == total), "counts does not add up"
    )
    values = take("vector_values", np.float64, None)
    columns = take("vector_columns", np.int32, len(values))
    bounds = take("vector_bounds", np.int64, total + 1)
    ascending = (bounds[:-1] <= bounds[1:]).all()
    require(bounds[0] == 0 and bounds[-1] == len(values) and ascending, "vector_bounds is out of order")
    require(columns.view(np.uint32).max(initial=0) < header.features, "vector_columns is out of range")
    vectors = sparse.csr_array((values, columns, bounds), shape=(total, header.features))
    require(vectors.has_canonical_format, "vector_columns is out of order")
    scaling = None
    if header.scaled:
        scaling = Scaling(
            take("scaling_columns", np.int64, header.features),
            take("scaling_shift", np.float64, header.features),
            take("scaling_spread", np.float64, header.features),
        )
        require((scaling.columns[:-1] < scaling.columns[1:]).all(), "scaling_columns is out of order")
        require(scaling.columns[0] >= 0, "scaling_columns is out of range")
        require((scaling.spread > 0).all(), "scaling_spread is not positive")
    calibration = None
    if header.calibrated:
        calibration = take("calibration", np.float64, *calibration_shape(header.task, functions))
    schema = Schema(**{field.name: getattr(header, field.name) for field in fields(Schema)})
    _check_schema(schema, labels, int(scaling.columns[-1]) + 1 if scaling else header.features)
    return Model(
        header.task,
        header.kernel,
        vectors,
        coefficients,
        intercepts,
        labels,
        counts,
        header.multiclass,
        calibration,
        schema,
        scaling,
        header.converged,
        **_parts(header, take, Extent(len(labels), header.features)),
    )


def _parts(header: _Header, take: Take, extent: Extent) -> dict[str, Any]:
    def within(part: str) -> Take:
        return lambda name, dtype, *shape: take(f"{part}_{name}", dtype, *shape)

    own = {name: kind for name, kind in PARTS.items() if kind.task == header.task}
    for name in header.parts:
        require(name in own, f"a model of its task has no part named {name!r}")
    for name, kind in own.items():
        require(name in header.parts or not kind.needed, f"it lacks its {name}")
    return {name: own[name].read(within(name), extent) for name in header.parts}


def _check_schema(schema: Schema, labels: Array, needed_width: int) -> None:
    if (words := schema.words) is not None:
        require(len(labels) > 0 and np.isin(labels, np.arange(len(words))).all(), "a label has no word")
        require(_distinct(words), "a label's word is repeated")
    for column in schema.columns or ():
        if column.categories is None:
            sound = not isinstance(column.fill, str)
        else:
            sound = _distinct(column.categories) and column.fill in (None, *column.categories)
        require(sound, f"the words or the fill of column {column.name!r} are not valid")
    widths = {schema.width or 0} - {0}
    if schema.columns is not None:
        require(_distinct([column.name for column in schema.columns]), "a column is repeated, or none given")
        widths.add(width_of(schema.columns))
    require(len(widths) <= 1, "its columns do not make up its width")
    require(needed_width <= min(widths, default=2**31), "it has more features than its width")


def _distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names) > 0
