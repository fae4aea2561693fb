"""Parquet. A column of lists of one length, such as an embedding, becomes `name[0]`, `name[1]` and so on."""

import re
from collections.abc import Generator, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kubesvm.data.frame import Frame, Marks, check_distinct, check_width, frame_rows
from kubesvm.data.seeking import open_seekable
from kubesvm.data.stores import is_object
from kubesvm.data.uri import redacted
from kubesvm.errors import InputError

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType


def read_parquet(location: str) -> Generator[Frame, None, None]:
    file, first, marks = redacted(location), 1, Marks()
    with open_seekable(location) as stream:
        try:
            remote = is_object(location)  # a store is asked for a whole row group, in few requests
            table = pq.ParquetFile(stream, pre_buffer=remote, buffer_size=0 if remote else 2**16)
            check_width(file, len(table.schema_arrow))
            check_distinct(file, (name.strip() for name in table.schema_arrow.names))
            for batch in _batches(table):
                columns = dict(_columns(batch))
                check_width(file, len(columns))
                places = range(first, first := first + len(batch))
                yield Frame(file, columns, places, expected_rows=table.metadata.num_rows, marks=marks)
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
            width = width or sum(len(list(_columns(row))) for row in islice(read(1, [number]), 1))
            yield from read(frame_rows(max(width, group.total_byte_size // 8 // group.num_rows)), [number])


def _columns(batch: Any) -> Iterator[tuple[str, Any]]:
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if _PANDAS_INDEX.fullmatch(name):
            continue
        if size := _vector_size(cells):
            vectors = np.full((len(cells), size), np.nan)
            values = cells.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            vectors[cells.is_valid().to_numpy(zero_copy_only=False)] = values.reshape(-1, size)
            yield from ((f"{name.strip()}[{at}]", vectors[:, at]) for at in range(size))
        else:
            yield name.strip(), cells


def _vector_size(cells: Any) -> int | None:
    if not isinstance(cells.type, _LISTS):
        return None
    if not (pa.types.is_floating(cells.type.value_type) or pa.types.is_integer(cells.type.value_type)):
        return None
    sizes = pc.unique(pc.list_value_length(cells)).drop_null().to_pylist()
    return sizes[0] if len(sizes) == 1 else getattr(cells.type, "list_size", None)
