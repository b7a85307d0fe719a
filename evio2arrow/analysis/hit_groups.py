"""The row groups of `hits`, each read once, cut, and held in a few bytes a hit until its time has passed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evio2arrow.arrays import CHUNK_ITEMS, Array, empty, offsets_of, spread, sum_runs, to_numpy
from evio2arrow.engine.text import literal
from evio2arrow.errors import DatasetError
from evio2arrow.schema import N_CHANNELS
from evio2arrow.source.source import Source

FRAME_NS = 1 << 16  # every `t_ns` is below this
ADDRESS_COLUMNS = ("roc", "stream", "port", "channel")


@dataclass(frozen=True)
class Cuts:
    rocs: frozenset[int]
    min_charge: int
    excluded: Mapping[int, list[int]]  # by ROC, as port * N_CHANNELS + channel


class Frames:
    """A run's frames. `start` is what hits are ordered by: the time, or with a `spacing` the frame number."""

    def __init__(self, source: Source, tick_ns: float, spacing: int | None = None) -> None:
        end = f"try(absolute_ns(timestamp, {FRAME_NS}, tick_ns := {literal(tick_ns)}))"
        table = source.engine.table(f"""
            SELECT frame, timestamp, {end} - {FRAME_NS} AS time_ns, sum(n_hits)::BIGINT AS n_hits
            FROM frames WHERE n_hits > 0 GROUP BY frame, timestamp ORDER BY timestamp, frame""")
        if table["time_ns"].null_count:
            row = table.filter(table["time_ns"].is_null()).to_pylist()[0]
            raise DatasetError(
                f"{source.name}: frame {row['frame']} has timestamp {row['timestamp']}, which at {tick_ns:g} ns a "
                "tick does not fit 64 bits of ns. See `evio2arrow check`."
            )
        self.number, self.timestamp, self.time_ns, self.n_hits = map(to_numpy, table.columns)
        self.start = self.time_ns if spacing is None else self.number * spacing
        self._keys = self._key(self.number, self.timestamp)
        self._by_number = np.argsort(self.number)
        self._numbers = self.number[self._by_number]

    def _key(self, number: Array, timestamp: Array) -> Array:
        return np.asarray(self.timestamp.searchsorted(timestamp) << 32 | number)

    def rows(self, number: Array, timestamp: Array) -> Array:
        return self._keys.searchsorted(self._key(number, timestamp)).astype(np.int32)

    def earliest(self, first: int, last: int) -> int:
        """The least start of the frames with these numbers, and those between."""
        return int(self.start[self._by_number[slice(*self._numbers.searchsorted([first, last + 1]))]].min())


class RowGroup(NamedTuple):
    earliest: int
    address: str
    position: int
    rocs: range


class HeldHits(NamedTuple):
    """Stretches of hits that share a frame, in the order of their starts."""

    frame_row: Array
    start: Array
    offsets: Array
    columns: dict[str, Array]


@contextmanager
def _opened(source: Source, address: str) -> Iterator[pq.ParquetFile]:
    files = source.inputs[0].root.filesystem()
    try:
        with files.open(address) if files else pa.OSFile(address) as file:
            yield pq.ParquetFile(file)
    except (OSError, pa.ArrowException) as error:
        raise DatasetError(f"{address} cannot be read: {error}. Run `evio2arrow check`.") from None


def plan_groups(source: Source, frames: Frames, cuts: Cuts) -> list[RowGroup]:
    """Those that may hold a chosen ROC, the earliest first."""
    groups = []
    for address in source.views.addresses("hits"):
        with _opened(source, address) as file:
            for position in range(file.num_row_groups):
                if (group := file.metadata.row_group(position)).num_rows:
                    frame, roc = (group.column(file.schema.names.index(name)).statistics for name in ("frame", "roc"))
                    rocs = range(roc.min, roc.max + 1)
                    if any(chosen in rocs for chosen in cuts.rocs):
                        groups.append(RowGroup(frames.earliest(frame.min, frame.max), address, position, rocs))
    return sorted(groups, key=lambda group: group.earliest)


def read_group(source: Source, group: RowGroup, frames: Frames, cuts: Cuts, kept: list[str]) -> HeldHits:
    """Small batches keep the wide columns in the cache. All of `kept` fit 16 bits."""
    needed = {"frame", "timestamp", *kept, *(["roc"] if len(group.rocs) > 1 else [])}
    needed |= {"port", "channel"} if any(roc in group.rocs for roc in cuts.excluded) else set()
    rows, sizes, n_held = [], [], 0
    with _opened(source, group.address) as file:
        held = {name: empty(file.metadata.row_group(group.position).num_rows, np.uint16) for name in kept}
        for batch in file.iter_batches(CHUNK_ITEMS, [group.position], sorted(needed), use_threads=False):
            hits = {name: to_numpy(batch[name]) for name in needed}
            frame, tick = hits["frame"], hits["timestamp"]
            firsts = np.flatnonzero(np.append(True, (frame[1:] != frame[:-1]) | (tick[1:] != tick[:-1])))
            offsets, passes = np.append(firsts, len(frame)), _passes(hits, group.rocs, cuts)
            rows.append(frames.rows(frame[firsts], tick[firsts]))
            sizes.append(np.diff(offsets) if passes is None else sum_runs(passes, offsets))
            for name in kept:
                held[name][n_held : n_held + sizes[-1].sum()] = hits[name] if passes is None else hits[name][passes]
            n_held += sizes[-1].sum()
    return _in_order(np.concatenate(rows), np.concatenate(sizes), held, frames)


def _passes(hits: dict[str, Array], rocs: range, cuts: Cuts) -> Array | None:
    """None if no cut applies."""
    tests = [hits["charge"] >= cuts.min_charge] if cuts.min_charge > 0 else []
    if len(rocs) > 1:
        tests.append(np.isin(hits["roc"], list(cuts.rocs)))
    for roc, channels in cuts.excluded.items():
        if roc in rocs:
            is_other = np.isin(hits["port"] * N_CHANNELS + hits["channel"], channels, invert=True, kind="table")
            tests.append(is_other | (hits["roc"] != roc) if len(rocs) > 1 else is_other)
    return np.logical_and.reduce(tests) if tests else None


def _in_order(rows: Array, sizes: Array, columns: dict[str, Array], frames: Frames) -> HeldHits:
    start = frames.start[rows]
    if (start[1:] < start[:-1]).any():  # several ROCs, or frames out of order
        order = np.argsort(start, kind="stable")
        _, hits = spread(offsets_of(sizes)[order], sizes[order])
        rows, start, sizes = rows[order], start[order], sizes[order]
        columns = {name: values[hits] for name, values in columns.items()}
    return HeldHits(rows, start, offsets_of(sizes), columns)
