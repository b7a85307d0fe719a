"""Ragged numpy arrays, and passage to and from Arrow.

`pyarrow.array` and `to_numpy` import pandas wherever it is installed, which costs more than
converting a small file. Passing buffers does not, and copies nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

BLOCK_WORDS = 128
CHUNK_ITEMS = 1 << 17  # temporaries of this many items stay in the cache


def to_arrow(values: Array, kind: pa.DataType | None = None, is_valid: Array | None = None) -> pa.Array:
    kind = kind or pa.from_numpy_dtype(values.dtype)
    valid = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    data = np.ascontiguousarray(values, dtype=_dtype_of(kind))
    return pa.Array.from_buffers(kind, len(data), [valid, pa.py_buffer(data)])


def to_numpy(column: pa.Array | pa.ChunkedArray) -> Array:
    """A column of numbers that has no nulls."""
    dtype = _dtype_of(column.type)
    if not len(column):
        return np.empty(0, dtype)
    if isinstance(column, pa.ChunkedArray):
        column = pa.concat_arrays(column.chunks)
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)


def _dtype_of(kind: pa.DataType) -> np.dtype[Any]:
    letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    return np.dtype(f"{letter}{kind.byte_width}")


def to_batch(schema: pa.Schema, columns: Mapping[str, Array | pa.Array]) -> pa.RecordBatch:
    pairs = ((columns[field.name], field.type) for field in schema)
    arrays = [to_arrow(column, kind) if isinstance(column, np.ndarray) else column for column, kind in pairs]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def rows_to_batch(schema: pa.Schema, rows: Sequence[Mapping[str, Any]]) -> pa.RecordBatch:
    """Rows of integers, text and None."""
    columns = {}
    for field in schema:
        values = [row[field.name] for row in rows]
        if pa.types.is_string(field.type):
            texts = [value.encode(errors="backslashreplace") for value in values]
            offsets = offsets_of(np.array([len(text) for text in texts], np.int64)).astype(np.int32)
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))]
            columns[field.name] = pa.Array.from_buffers(field.type, len(texts), buffers)
        else:
            numbers = np.array([value or 0 for value in values], np.int64)
            columns[field.name] = to_arrow(numbers, field.type, np.array([v is not None for v in values], bool))
    return to_batch(schema, columns)


def offsets_of(sizes: Array) -> Array:
    """Where each run starts when runs of these sizes stand end to end, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def empty(size: int, dtype: DTypeLike) -> Array:
    """From Arrow's pool, which reuses pages. numpy gives large arrays fresh ones, which cost more than decoding."""
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def clip_runs(offsets: Array, start: int, stop: int) -> tuple[slice, Array, Array]:
    """The runs that reach into `start:stop`, and how many items each has before it and inside it."""
    first, last = offsets.searchsorted(start, "right") - 1, offsets.searchsorted(stop)
    edges = offsets[first : last + 1].copy()
    edges[0], edges[-1] = start, stop
    return slice(first, last), edges[:-1] - offsets[first:last], edges[1:] - edges[:-1]


def gather(words: Array, starts: Array, sizes: Array) -> Array:
    """The runs `words[start : start + size]` end to end, in the machine's byte order.

    They move in blocks, the last of which overlaps the one before. That takes a third of the
    time of word by word, or of Arrow's list views.
    """
    offsets = offsets_of(sizes)
    gathered = empty(offsets[-1], words.dtype)
    capped = np.minimum(sizes, BLOCK_WORDS).astype(np.uint8)
    for width in (1 << power for power in range(BLOCK_WORDS.bit_length())):
        if len(runs := np.flatnonzero((capped >= width) & (capped < 2 * width))):
            _move(_blocks(words, width), _blocks(gathered, width), starts[runs], offsets[runs], sizes[runs])
    return gathered if gathered.dtype.isnative else gathered.byteswap(inplace=True).view(np.uint32)


def _move(source: Array, target: Array, origin: Array, goal: Array, sizes: Array) -> None:
    """Runs that are at least a block long. All but the widest blocks cover theirs in two moves."""
    width = source.itemsize // 4
    if width == BLOCK_WORDS:
        run, block = spread(np.zeros(len(sizes), np.int64), -(-sizes // width))
        inside = np.minimum(block * width, (sizes - width)[run])
        origin, goal = origin[run] + inside, goal[run] + inside
    elif width > 1:
        origin, goal = (np.append(first, first + sizes - width) for first in (origin, goal))
    for start in range(0, len(origin), CHUNK_ITEMS // width):
        chunk = slice(start, start + CHUNK_ITEMS // width)
        target[goal[chunk]] = source[origin[chunk]]


def _blocks(words: Array, width: int) -> Array:
    """A view in which item i is the words from i to i + width."""
    return np.ndarray(max(len(words) - width + 1, 0), f"V{4 * width}", words, strides=4)


def repeat(columns: Mapping[str, Array], counts: Array) -> dict[str, Array]:
    offsets = offsets_of(counts)
    repeated = {name: empty(offsets[-1], values.dtype) for name, values in columns.items()}
    for start in range(0, offsets[-1], CHUNK_ITEMS):
        runs, _, sizes = clip_runs(offsets, start, min(start + CHUNK_ITEMS, offsets[-1]))
        for name, values in columns.items():
            repeated[name][start : start + CHUNK_ITEMS] = values[runs].repeat(sizes)
    return repeated


def spread(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """For short runs: the run that each item belongs to, and the item's position."""
    owner = np.repeat(np.arange(len(starts)), sizes)
    return owner, np.arange(len(owner)) + (starts - offsets_of(sizes)[:-1])[owner]


def sum_runs(values: Array, offsets: Array) -> Array:
    """The sum of each run `values[offsets[i] : offsets[i + 1]]`; 0 for an empty one."""
    sums = np.zeros(len(offsets) - 1, np.int64)
    filled = np.flatnonzero(np.diff(offsets))
    sums[filled] = np.add.reduceat(values[: offsets[-1]], offsets[filled], dtype=np.int64)
    return sums


def sum_by(group: Array, values: Array, n_groups: int) -> Array:
    """Exact for sums below 2**53."""
    return np.bincount(group, values, n_groups).astype(np.int64)


def run_starts(values: Array) -> Array:
    """Where each run of equal values starts."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


def distinct(values: Array) -> Array:
    """Sorted. Several times as fast as `np.unique`, which hashes."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]
