"""The rows of `frames`, a row group at a time, so that memory does not follow the length of a run."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow.arrays import Array, distinct, offsets_of, sum_runs, to_numpy
from evio2arrow.source.held import Held

CACHED_ROWS = 1 << 20
BATCH_ROWS = 1 << 16
COLUMNS = ["frame", "timestamp", "event_index", "byte_offset", "n_hits", "non_fadc_words"]
NOT_LIVE = 0
COUNTER_BITS = 32


class Rows(NamedTuple):
    frame: Array
    timestamp: Array
    event_index: Array
    byte_offset: Array
    n_hits: Array
    non_fadc_words: Array
    streams: Array  # a hash of the live streams, and their key in `FrameRows.stream_sets`
    file: Array  # the input's place among the run's

    def at(self, chosen: Array | slice) -> "Rows":
        return Rows(*(column[chosen] for column in self))


def joined(pieces: list[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*pieces, strict=True))) if len(pieces) > 1 else pieces[0]


class Chunk(NamedTuple):
    file: int
    group: int


class FrameRows:
    def __init__(self, inputs: list[Held]) -> None:
        self.inputs = inputs
        self.stream_sets: dict[int, frozenset[int]] = {}
        self._cache: OrderedDict[Chunk, Rows] = OrderedDict()
        self._n_cached = 0
        self.chunks = [chunk for file in range(len(inputs)) for chunk in self._first_reading(file)]

    def _first_reading(self, file: int) -> Iterator[Chunk]:
        with self.inputs[file].small_file("frames") as reader:
            for chunk in (Chunk(file, group) for group in range(reader.num_row_groups)):
                if reader.metadata.row_group(chunk.group).num_rows:
                    yield chunk
                    if self._n_cached < CACHED_ROWS:
                        self._load(chunk, reader)

    def __getitem__(self, chunk: Chunk) -> Rows:
        if chunk not in self._cache:
            while self._n_cached >= CACHED_ROWS:
                self._n_cached -= len(self._cache.popitem(last=False)[1].frame)
            with self.inputs[chunk.file].small_file("frames") as reader:
                self._load(chunk, reader)
        self._cache.move_to_end(chunk)
        return self._cache[chunk]

    def _load(self, chunk: Chunk, reader: "pa.parquet.ParquetFile") -> None:
        batches = reader.iter_batches(BATCH_ROWS, [chunk.group], [*COLUMNS, "live_streams"], use_threads=False)
        self._cache[chunk] = rows = joined([self._rows(batch, chunk.file) for batch in batches])
        self._n_cached += len(rows.frame)

    def _rows(self, batch: pa.RecordBatch, file: int) -> Rows:
        offsets, codes = (to_numpy(part) for part in (batch["live_streams"].offsets, batch["live_streams"].values))
        streams = sum_runs(scrambled(codes), offsets)
        for row in np.unique(streams, return_index=True)[1].tolist():
            self.stream_sets.setdefault(int(streams[row]), frozenset(codes[offsets[row] : offsets[row + 1]].tolist()))
        return Rows._make(
            [*(to_numpy(batch[name]) for name in COLUMNS), streams, np.full(len(streams), file, np.int32)]
        )

    def codes(self, streams: Array) -> tuple[Array, Array, Array]:
        """The live streams of these rows: an array of codes, and each row's start and size in it."""
        kinds, kind = np.unique(streams, return_inverse=True)
        sets = [self.stream_sets[key] for key in kinds.tolist()]
        sizes = np.array([len(codes) for codes in sets], np.int64)
        return np.array([code for codes in sets for code in codes], np.int64), offsets_of(sizes)[kind], sizes[kind]

    def streams_of(self, rows: Rows) -> frozenset[int]:
        return frozenset().union(*(self.stream_sets[key] for key in distinct(rows.streams).tolist()))


def scrambled(values: Array) -> Array:
    """A hash whose sums tell sets apart."""
    mixed = (values.astype(np.int64) + 1) * 0x2545F4914F6CDD1D
    hashes: Array = (mixed ^ mixed >> 29) * 0x5851F42D4C957F2D
    return hashes


def counter_step(difference: Array) -> Array:
    """The shorter way round, as the frame counter wraps."""
    half = 1 << (COUNTER_BITS - 1)
    step: Array = ((difference + half) & (2 * half - 1)) - half
    return step
