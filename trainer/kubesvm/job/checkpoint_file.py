"""The checkpoint file: a mark, a line of JSON, raw arrays and a checksum. docs/formats.md describes it."""

import hashlib
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, BinaryIO, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from kubesvm.arrays import Array
from kubesvm.solver.checkpointing import Snapshot
from kubesvm.solver.ledger import Ledger

VERSION = 2

_MARK = b"kubesvm-checkpoint\n"
_DIGEST_BYTES = 32
_SNAPSHOT = {"rows": "<i8", "beta": "<f8", "base": "<f8", "sums": "<f8"}
_Name = Annotated[str, Field(pattern=r"^[a-z]+/[0-9]{1,15}$")]


class Damaged(ValueError):
    """The bytes are not those of a whole and consistent checkpoint."""


class TooNew(ValueError):
    """The file is whole, and of a later version of the format."""


@dataclass(frozen=True)
class Checkpoint:
    identity: dict[str, JsonValue]
    """The data's fingerprint and the settings, which a job must share to resume from it."""
    ledger: Ledger


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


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
    begun: dict[_Name, _Solve]
    done: dict[_Name, Annotated[int, Field(ge=0)]]
    """The length of each result."""
    arrays: list[_Entry]


class _FirstHeader(_Stamp):
    """Version 1 held one solve, and no results."""

    identity: dict[str, JsonValue]
    solve: _Solve
    arrays: list[_Entry]

    def migrated(self) -> _Header:
        arrays = [*self.arrays, _Entry(name="results", type="<f8", length=0)]
        return _Header(
            version=VERSION, identity=self.identity, begun={"fit/0": self.solve}, done={}, arrays=arrays
        )


def _kinds(solves: int) -> list[tuple[str, str]]:
    return [*_SNAPSHOT.items()] * solves + [("results", "<f8")]


def write_checkpoint(checkpoint: Checkpoint, stream: BinaryIO) -> None:
    begun, done = checkpoint.ledger.begun, checkpoint.ledger.done
    values = [getattr(snapshot, name) for snapshot in begun.values() for name in _SNAPSHOT]
    values, kinds = [*values, np.concatenate([np.empty(0), *done.values()])], _kinds(len(begun))
    arrays = [np.ascontiguousarray(array, kind) for array, (_, kind) in zip(values, kinds, strict=True)]
    header = _Header(
        version=VERSION,
        identity=checkpoint.identity,
        begun={name: _Solve(rounds=int(x.rounds), precision=x.precision) for name, x in begun.items()},
        done={name: len(result) for name, result in done.items()},
        arrays=[
            _Entry(name=name, type=kind, length=len(x)) for x, (name, kind) in zip(arrays, kinds, strict=True)
        ],
    )
    digest = hashlib.sha256()
    head = _MARK + header.model_dump_json().encode() + b"\n"
    for part in (memoryview(head), *(array.data for array in arrays)):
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
        header = (
            _Header.model_validate_json(line)
            if version > 1
            else _FirstHeader.model_validate_json(line).migrated()
        )
    except ValidationError as error:
        raise Damaged("its header is not valid") from error
    *arrays, results = _arrays(header, body[start:])
    _require(all(np.isfinite(array).all() for array in arrays), "a value is not finite")
    _require(sum(header.done.values()) == len(results), "its results do not fill their array")
    done = dict(
        zip(header.done, np.split(results, np.cumsum([*header.done.values()], dtype=np.int64)), strict=False)
    )
    begun = {
        name: _snapshot(solve, *arrays[4 * k : 4 * k + 4])
        for k, (name, solve) in enumerate(header.begun.items())
    }
    return Checkpoint(header.identity, Ledger(done, begun))


def _snapshot(solve: _Solve, rows: Array, beta: Array, base: Array, sums: Array) -> Snapshot:
    _require(len(rows) == len(beta) == len(base), "its arrays differ in length")
    _require(((rows >= 0) & (rows < len(sums))).all(), "a row is out of range")
    _require((rows[:-1] <= rows[1:]).all(), "its rows are out of order")
    return Snapshot(rows, beta, base, sums, solve.rounds, solve.precision)


def _arrays(header: _Header, payload: memoryview) -> list[Array]:
    """Return copies, which are aligned, writable and in this machine's byte order."""
    entries = header.arrays
    _require([(x.name, x.type) for x in entries] == _kinds(len(header.begun)), "it has the wrong arrays")
    starts = [0, *accumulate(8 * entry.length for entry in entries)]
    _require(starts[-1] == len(payload), "its arrays do not fill it")
    return [
        np.frombuffer(payload, entry.type, entry.length, start).astype(entry.type[1:])
        for entry, start in zip(entries, starts, strict=False)
    ]


def _require(holds: bool | np.bool_, fault: str) -> None:
    if not holds:
        raise Damaged(fault)
