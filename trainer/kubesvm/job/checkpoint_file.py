"""The checkpoint file: a mark, a line of JSON, raw arrays and a checksum. docs/formats.md describes it."""

import hashlib
from dataclasses import dataclass
from typing import BinaryIO, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from kubesvm.arrays import Array
from kubesvm.solver.checkpointing import Snapshot

VERSION = 1

_MARK = b"kubesvm-checkpoint\n"
_DIGEST_BYTES = 32
_ARRAYS = {"rows": "<i8", "beta": "<f8", "base": "<f8", "sums": "<f8"}


class Damaged(ValueError):
    """The bytes are not those of a whole and consistent checkpoint."""


class TooNew(ValueError):
    """The file is whole, and of a later version of the format."""


@dataclass(frozen=True)
class Checkpoint:
    identity: dict[str, JsonValue]
    """The data's fingerprint and the settings, which a job must share to resume from it."""
    snapshot: Snapshot


class _Part(BaseModel):
    model_config = ConfigDict(strict=True)


class _Stamp(_Part):
    """What the header of every version holds."""

    version: int = Field(ge=1)


class _Solve(_Part):
    rounds: int = Field(ge=0, lt=2**53)
    precision: Literal["float32", "float64"]


class _Entry(_Part):
    name: str
    type: str
    length: int = Field(ge=0)


class _Header(_Stamp):
    identity: dict[str, JsonValue]
    solve: _Solve
    arrays: list[_Entry]


def write_checkpoint(checkpoint: Checkpoint, stream: BinaryIO) -> None:
    snapshot = checkpoint.snapshot
    arrays = {name: np.ascontiguousarray(getattr(snapshot, name), kind) for name, kind in _ARRAYS.items()}
    header = _Header(
        version=VERSION,
        identity=checkpoint.identity,
        solve=_Solve(rounds=int(snapshot.rounds), precision=snapshot.precision),
        arrays=[_Entry(name=name, type=_ARRAYS[name], length=len(array)) for name, array in arrays.items()],
    )
    digest = hashlib.sha256()
    head = _MARK + header.model_dump_json().encode() + b"\n"
    for part in (memoryview(head), *(array.data for array in arrays.values())):
        digest.update(part)
        stream.write(part)
    stream.write(digest.digest())


def read_checkpoint(content: bytes) -> Checkpoint:
    """Check everything about the file that does not depend on the job."""
    _require(content.startswith(_MARK), "it does not start as a checkpoint does")
    body = memoryview(content)[:-_DIGEST_BYTES]
    whole = hashlib.sha256(body).digest() == content[-_DIGEST_BYTES:]
    _require(whole, "it is cut short or altered")
    start = content.find(b"\n", len(_MARK), len(body)) + 1
    line = content[len(_MARK) : start]
    try:
        if (version := _Stamp.model_validate_json(line).version) > VERSION:
            raise TooNew(f"it has format version {version}; upgrade kubesvm, which reads up to {VERSION}")
        header = _Header.model_validate_json(line)
    except ValidationError as error:
        raise Damaged("its header is not valid") from error
    rows, beta, base, sums = _arrays(header.arrays, body[start:])
    _require(len(rows) == len(beta) == len(base), "its arrays differ in length")
    _require(all(np.isfinite(array).all() for array in (beta, base, sums)), "a value is not finite")
    _require(((rows >= 0) & (rows < len(sums))).all(), "a row is out of range")
    _require((rows[:-1] <= rows[1:]).all(), "its rows are out of order")
    return Checkpoint(
        header.identity, Snapshot(rows, beta, base, sums, header.solve.rounds, header.solve.precision)
    )


def _arrays(entries: list[_Entry], payload: memoryview) -> list[Array]:
    """Return copies, which are aligned, writable and in this machine's byte order."""
    _require([(entry.name, entry.type) for entry in entries] == [*_ARRAYS.items()], "it has the wrong arrays")
    sizes = [entry.length * np.dtype(entry.type).itemsize for entry in entries]
    _require(sum(sizes) == len(payload), "its arrays do not fill it")
    return [
        np.frombuffer(payload, entry.type, entry.length, sum(sizes[:number])).astype(entry.type[1:])
        for number, entry in enumerate(entries)
    ]


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise Damaged(fault)
