"""kotekan's dumps as tables: `dumps`, and for each array one with a row per value."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow.arrays import Array, empty, repeat, to_batch
from evio2arrow.decode.dumps import metadata
from evio2arrow.decode.dumps.names import Layout, marked_table, name_columns
from evio2arrow.dumps import Dump, unpack
from evio2arrow.dumps.packed import PACKINGS
from evio2arrow.schema import QUANTITY, column

GROUP_ROWS = 1 << 18
_WIDE = {"i": "int64", "u": "int64", "f": "float64", "c": "complex128"}  # narrow types wrap in users' sums

Rows = Iterator[tuple[str, pa.RecordBatch | pa.Table]]


class _Piece(NamedTuple):
    frame: int
    shape: tuple[int, ...]  # of the whole array
    start: int  # in row-major order
    values: Array


class DumpArray:
    """An array that is unpacked a piece at a time, as that makes it up to eight times as large."""

    def __init__(self, dump: Dump, key: str) -> None:
        self._frame, self._type = dump.frame, dump.types[key]
        packing = PACKINGS.get(self._type)
        self._stored, dims = (dump.arrays[key], dump.dim_names[key] + packing.new_dims) if packing else dump.unpack(key)
        sample = _unpacked_byte(self._type) if packing else self._stored
        self._item_shape = sample.shape[1:] if packing else ()
        self.layout = Layout(key, dims, "uint64" if sample.dtype == np.uint64 else _WIDE[sample.dtype.kind])

    def pieces(self) -> Iterator[_Piece]:
        flat, shape, n_done = self._stored.reshape(-1), self._stored.shape + self._item_shape, 0
        step = GROUP_ROWS // max(self._item_shape, default=1)
        for start in range(0, len(flat), step):
            stored = flat[start : start + step]
            values = unpack(stored, self._type).reshape(-1) if self._type in PACKINGS else stored
            yield _Piece(self._frame, shape, n_done, values)
            n_done += len(values)


@cache
def _unpacked_byte(kind: str) -> Array:
    return unpack(np.zeros(1, np.uint8), kind)


def arrays_of(dump: Dump) -> list[DumpArray]:
    return [DumpArray(dump, key) for key in dump.arrays]


class ArrayDumps:
    """Joins small arrays into row groups, and divides large ones."""

    def __init__(self, tables: dict[Layout, str]) -> None:
        self._tables = tables
        self._metadata: list[dict[str, Any]] = []
        self._waiting: dict[Layout, list[_Piece]] = {}
        self._n_waiting = 0

    def table(self, layout: Layout) -> str:
        return self._tables.get(layout) or marked_table(layout)

    def add(self, dump: Dump, arrays: list[DumpArray]) -> Rows:
        self._metadata.append(metadata.metadata_row(dump))
        for array in arrays:
            self._waiting.setdefault(array.layout, [])  # an empty array has its table too
            for piece in array.pieces():
                self._waiting.setdefault(array.layout, []).append(piece)
                self._n_waiting += len(piece.values)
                if self._n_waiting >= GROUP_ROWS:
                    yield from self._release()

    def finish(self) -> Rows:
        yield from self._release()
        if self._metadata:
            yield metadata.TABLE, metadata.table_of(metadata.DUMPS, self._metadata)

    def _release(self) -> Rows:
        waiting, self._waiting, self._n_waiting = self._waiting, {}, 0
        for layout, pieces in waiting.items():
            yield self.table(layout), _batch(layout, pieces) if pieces else pa.Table.from_batches([], _schema(layout))


def _schema(layout: Layout) -> pa.Schema:
    names = zip(name_columns(layout.dims), layout.dims, strict=True)
    dims = [column(name, QUANTITY, f"index along {dim!a}, from 0") for name, dim in names]
    if layout.values == "complex128":
        values = [column(name, pa.float64(), f"{name} part of {layout.key!a}") for name in ("real", "imag")]
    else:
        values = [column("value", pa.type_for_alias(layout.values), f"element of {layout.key!a}")]
    return pa.schema([metadata.COUNTER, *dims, *values])


def _batch(layout: Layout, pieces: list[_Piece]) -> pa.RecordBatch:
    sizes = np.array([len(piece.values) for piece in pieces])
    columns = repeat({"frame": np.array([piece.frame for piece in pieces])}, sizes)
    values = np.concatenate([piece.values for piece in pieces], out=empty(sizes.sum(), layout.values))
    columns |= {"real": values.real, "imag": values.imag} if layout.values == "complex128" else {"value": values}
    places = [(piece.shape, piece.start, len(piece.values)) for piece in pieces]
    indices = {place: _indices(*place) for place in set(places)}  # as a rule, all frames have one shape
    for axis, name in enumerate(name_columns(layout.dims)):
        columns[name] = np.concatenate([indices[place][axis] for place in places], out=empty(len(values), np.int64))
    return to_batch(_schema(layout), columns)


def _indices(shape: tuple[int, ...], start: int, size: int) -> list[Array]:
    """Unlike `np.unravel_index`, this gives contiguous columns, and takes an array of no dimensions."""
    rest, indices = np.arange(start, start + size), []
    for length in reversed(shape):
        above = rest // length
        indices.append(rest - above * length)
        rest = above
    return indices[::-1]
