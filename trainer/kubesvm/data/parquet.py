"""Parquet. A column of lists of one length, such as an embedding, becomes `name[0]`, `name[1]` and so on."""

import re
from collections.abc import Generator, Iterator, Mapping
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kubesvm.arrays import Array
from kubesvm.data.buffers import flags, floats
from kubesvm.data.frame import Frame, Marks, Numbers, OnDemand, check_distinct, check_width, frame_rows
from kubesvm.data.seeking import open_seekable
from kubesvm.data.stores import is_object
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType
_PLAIN = {pa.type_for_alias(name).id for name in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]}


def read_parquet(location: str) -> Generator[Frame, None, None]:
    file, first, marks = redacted(location), 1, Marks()
    with open_seekable(location) as stream:
        try:
            remote = is_object(location)  # a store is asked for a whole row group, in few requests
            table = pq.ParquetFile(stream, pre_buffer=remote, buffer_size=0 if remote else 2**16)
            check_width(file, len(table.schema_arrow))
            check_distinct(file, (name.strip() for name in table.schema_arrow.names))
            for batch in _batches(table):
                columns, numbers = _columns(batch)
                check_width(file, len(columns))
                places, rows = range(first, first := first + len(batch)), table.metadata.num_rows
                yield Frame(file, columns, places, expected_rows=rows, marks=marks, numbers=numbers)
        except MemoryError:
            raise
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise InputError(f"{file} cannot be read as Parquet: {error}") from None


def _batches(table: Any) -> Iterator[Any]:
    """The first row gives the width, since asking for a column's metadata aborts Python if it is damaged."""
    width = 0
    for number in range(table.num_row_groups):
        group, read = table.metadata.row_group(number), partial(table.iter_batches, use_threads=False)
        if group.num_rows > 0:
            width = width or sum(len(_columns(row)[0]) for row in islice(read(1, [number]), 1))
            yield from read(frame_rows(max(width, group.total_byte_size // 8 // group.num_rows)), [number])


def _columns(batch: Any) -> tuple[Mapping[str, Any], Numbers]:
    """Each column's place is that in the batch, or else one of the vectors' components, counted after."""
    places: dict[str, int] = {}
    scalars, components, blocks = {}, list[str](), []
    for at, (name, kind) in enumerate(zip(batch.schema.names, batch.schema.types, strict=True)):
        if _PANDAS_INDEX.fullmatch(name):
            continue
        if isinstance(kind, _LISTS) and (size := _vector_size(batch[at])):
            names = [f"{name.strip()}[{part}]" for part in range(size)]
            places.update(zip(names, count(batch.num_columns + len(components)), strict=False))
            components += names
            blocks.append(_vectors(batch[at], size))
        else:
            places[name.strip()] = at
            if kind.id in _PLAIN:
                scalars[name.strip()] = at
    if scalars:
        blocks.append(np.asarray(batch.select(list(scalars.values())).to_tensor(null_to_nan=True)))
    table = np.hstack(blocks) if len(blocks) > 1 else blocks[0] if blocks else np.empty((0, 0))
    columns = OnDemand(
        places, lambda at: batch[at] if at < batch.num_columns else table[:, at - batch.num_columns]
    )
    return columns, Numbers(table, {name: at for at, name in enumerate([*components, *scalars])})


def _vectors(cells: Any, size: int) -> Array:
    values = floats(cells.flatten()).reshape(-1, size)
    if not cells.null_count:
        return values
    vectors = np.full((len(cells), size), np.nan)
    vectors[flags(cells.is_valid())] = values
    return vectors


def _vector_size(cells: Any) -> int | None:
    if not (pa.types.is_floating(cells.type.value_type) or pa.types.is_integer(cells.type.value_type)):
        return None
    sizes = pc.unique(pc.list_value_length(cells)).drop_null().to_pylist()
    return sizes[0] if len(sizes) == 1 else getattr(cells.type, "list_size", None)
