"""The row groups of a table of hits, each read once, cut, and held in a few bytes a hit until its time has passed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.channel_map import ChannelMap
from evio2arrow.analysis.search.clock import FRAME_NS, Clock
from evio2arrow.arrays import CHUNK_ITEMS, Array, distinct, empty, offsets_of, run_starts, spread, to_numpy
from evio2arrow.source.parts import HitFile

Columns = dict[str, Array]


class HitTable(NamedTuple):
    """What to read. Hits come back with their channel's `index`, their calibrated `t_ns`, and the `others`."""

    files: list[HitFile]
    channels: ChannelMap
    others: tuple[str, ...]
    window: tuple[int, int]  # its hits that concern a moment lie from so long after it to so long

    @property
    def reach(self) -> tuple[int, int]:
        """The same for the starts of their frames."""
        shift = self.channels.shift
        return self.window[0] + int(shift.min()) - FRAME_NS, self.window[1] + int(shift.max())


class RowGroup(NamedTuple):
    earliest: int
    table: HitTable
    file: HitFile
    position: int
    rocs: range
    numbers: range


class HeldHits(NamedTuple):
    """Runs of hits that share a frame, in the order of their starts."""

    frames: Array
    start: Array
    offsets: Array
    columns: Columns


def plan_groups(table: HitTable, clock: Clock, are_apart: bool) -> Iterator[RowGroup]:
    """Those that may hold a chosen ROC and frame."""
    for file in table.files:
        if not len(frames := clock.frames_of(file, are_apart)):
            continue
        with file.held.opened(file.address) as reader:
            metadata, names = reader.metadata, reader.schema.names
        for position in range(metadata.num_row_groups):
            if (group := metadata.row_group(position)).num_rows:
                statistics = (group.column(names.index(name)).statistics for name in ("roc", "frame"))
                rocs, numbers = (range(each.min, each.max + 1) for each in statistics)
                starts = frames["start"][_are_in(frames["frame"], numbers)]
                if len(starts) and _are_in(table.channels.rocs, rocs).any():
                    yield RowGroup(int(starts.min()), table, file, position, rocs, numbers)


def _are_in(values: Array, among: range) -> Array:
    return (values >= among.start) & (values < among.stop)


class _FrameFinder:
    """Each column that is read costs time, so the timestamp is asked only where the number does not tell."""

    def __init__(self, frames: Array, group: RowGroup) -> None:
        frames = frames[_are_in(frames["frame"], group.numbers)]
        self.columns = ["event_index" if group.file.has_events else "frame"]
        self._timestamps = distinct(frames["timestamp"])
        pairs = self._timestamps.searchsorted(frames["timestamp"]) << 32 | frames["frame"]
        if len(distinct(frames[self.columns[0]])) < len(distinct(pairs)):
            self.columns.append("timestamp")
        keys = pairs if len(self.columns) > 1 else frames[self.columns[0]]
        order = np.argsort(keys, kind="stable")
        self.frames, self._keys = frames.take(order), keys[order]

    def runs(self, hits: Columns) -> tuple[Array, Array, Array]:
        """Of hits that share a frame: their offsets, the frame's row, and whether it is one to take."""
        firsts = distinct(np.concatenate([run_starts(hits[name]) for name in self.columns]))
        keys = hits[self.columns[0]][firsts]
        if len(self.columns) > 1:
            keys |= self._timestamps.searchsorted(hits["timestamp"][firsts]) << 32
        rows = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.append(firsts, len(hits["t_ns"])), rows, self._keys[rows] == keys


def read_group(group: RowGroup, frames: Array) -> HeldHits:
    """Small batches keep the wide columns in the cache."""
    finder, channels, others = _FrameFinder(frames, group), group.table.channels, group.table.others
    needed = [*finder.columns, *["roc"] * (len(group.rocs) > 1), "port", "channel", "t_ns", *others]
    kinds = {"index": np.min_scalar_type(channels.size), "t_ns": np.int32} | dict.fromkeys(others, np.uint16)
    takes_all, is_shifted = channels.takes_all(group.rocs), channels.shift.any()
    rows, sizes, n_held = [], [], 0
    with group.file.held.opened(group.file.address) as reader:
        held = {name: empty(reader.metadata.row_group(group.position).num_rows, kind) for name, kind in kinds.items()}
        for batch in reader.iter_batches(CHUNK_ITEMS, [group.position], needed, use_threads=False):
            hits = {name: to_numpy(batch[name]) for name in needed}
            hits["index"] = channels.index(hits.get("roc", group.rocs.start), hits["port"], hits["channel"])
            offsets, its_rows, is_chosen = finder.runs(hits)
            tests = [] if is_chosen.all() else [is_chosen.repeat(np.diff(offsets))]
            if tests := tests + _tests(hits, channels, takes_all):
                taken = np.flatnonzero(np.logical_and.reduce(tests))
                hits, offsets = {name: hits[name].take(taken) for name in held}, taken.searchsorted(offsets)
            for name, values in held.items():
                values[n_held : n_held + offsets[-1]] = hits[name]
            if is_shifted:
                held["t_ns"][n_held : n_held + offsets[-1]] -= channels.shift.take(hits["index"])
            rows.append(its_rows)
            sizes.append(np.diff(offsets))
            n_held += offsets[-1]
    return _in_order(finder.frames, np.concatenate(rows), np.concatenate(sizes), held)


def _tests(hits: Columns, channels: ChannelMap, takes_all: bool) -> list[Array]:
    tests = [] if takes_all else [channels.is_taken.take(hits["index"])]
    if channels.min_charge:
        tests.append(hits["charge"] >= channels.min_charge)
    if channels.min_energy and channels.gain is not None:
        tests.append(hits["charge"] * channels.gain.take(hits["index"]) >= channels.min_energy)
    return tests


def _in_order(frames: Array, rows: Array, sizes: Array, columns: Columns) -> HeldHits:
    rows, sizes = rows[sizes > 0], sizes[sizes > 0]
    start = frames["start"][rows]
    if (start[1:] < start[:-1]).any():  # several ROCs, or frames out of order
        order = np.argsort(start, kind="stable")
        _, hits = spread(offsets_of(sizes)[order], sizes[order])
        rows, start, sizes = rows[order], start[order], sizes[order]
        columns = {name: values.take(hits) for name, values in columns.items()}
    firsts = run_starts(rows)
    offsets = offsets_of(sizes)[np.append(firsts, len(rows))]
    return HeldHits(frames.take(rows[firsts]), start[firsts], offsets, columns)
