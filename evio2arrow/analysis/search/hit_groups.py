"""The row groups of a table of hits, each read once, cut, and held in a few bytes a hit until its time has passed."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.channel_map import ChannelMap
from evio2arrow.analysis.search.clock import FRAME_NS, Clock, Columns
from evio2arrow.arrays import CHUNK_ITEMS, Array, distinct, empty, offsets_of, run_starts, spread, to_numpy
from evio2arrow.source.parts import HitFile

MOST_PIECES = 16  # of a row group that are held as they stand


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


class HeldHits(NamedTuple):
    """Runs of hits that share a frame, in the order of their starts."""

    frames: Columns  # of their file
    rows: Array  # among those
    start: Array
    offsets: Array
    columns: Columns


def plan_groups(table: HitTable, clock: Clock, are_apart: bool) -> Iterator[RowGroup]:
    """Those that may hold a chosen ROC and frame."""
    for file in table.files:
        frames = clock.frames_of(file, are_apart)
        if not len(frames["start"]):
            continue
        with file.held.opened(file.address) as reader:
            metadata, names = reader.metadata, reader.schema.names
        for position in range(metadata.num_row_groups):
            if (group := metadata.row_group(position)).num_rows:
                statistics = (group.column(names.index(name)).statistics for name in ("roc", "frame"))
                rocs, numbers = (range(each.min, each.max + 1) for each in statistics)
                starts = frames["start"][_are_in(frames["frame"], numbers)]
                if len(starts) and _are_in(table.channels.rocs, rocs).any():
                    yield RowGroup(int(starts.min()), table, file, position, rocs)


def _are_in(values: Array, among: range) -> Array:
    return (values >= among.start) & (values < among.stop)


def changes(*columns: Array) -> Array:
    """Where each run of equal rows starts."""
    return distinct(np.concatenate([run_starts(values) for values in columns]))


class FrameFinder:
    """Each column that is read costs time, so the timestamp is asked only where the number does not tell."""

    def __init__(self, frames: Columns) -> None:
        self.frames, self.columns = frames, ["event_index" if "event_index" in frames else "frame"]
        keys, timestamps = frames[self.columns[0]], frames["timestamp"]
        self._order = np.argsort(keys, kind="stable")
        if len(changes(keys[self._order], timestamps[self._order])) > len(run_starts(keys[self._order])):
            self.columns, self._timestamps = [*self.columns, "timestamp"], distinct(timestamps)
            keys = keys | self._timestamps.searchsorted(timestamps) << 32
            self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def runs(self, hits: Columns) -> tuple[Array, Array, Array]:
        """Of hits that share a frame: their offsets, the frame's row, and whether it is one to take."""
        firsts = changes(*(hits[name] for name in self.columns))
        keys = hits[self.columns[0]][firsts]
        if len(self.columns) > 1:
            keys |= self._timestamps.searchsorted(hits["timestamp"][firsts]) << 32
        rows = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.append(firsts, len(hits["t_ns"])), self._order[rows].astype(np.int32), self._keys[rows] == keys


def read_group(group: RowGroup, finder: FrameFinder) -> list[HeldHits]:
    """Small batches keep the wide columns in the cache."""
    channels, others = group.table.channels, group.table.others
    needed = [*finder.columns, *["roc"] * (len(group.rocs) > 1), "port", "channel", "t_ns", *others]
    kinds = {"index": np.min_scalar_type(channels.size).name, "t_ns": "int32"} | dict.fromkeys(others, "uint16")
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


def _in_order(frames: Columns, rows: Array, sizes: Array, columns: Columns) -> list[HeldHits]:
    """Time goes back at each further ROC, and where frames are out of order."""
    rows, sizes = rows[sizes > 0], sizes[sizes > 0]
    if np.count_nonzero(np.diff(frames["start"][rows]) < 0) >= MOST_PIECES:
        order = np.argsort(frames["start"][rows], kind="stable")
        _, hits = spread(offsets_of(sizes)[order], sizes[order])
        rows, sizes, columns = rows[order], sizes[order], {name: values.take(hits) for name, values in columns.items()}
    firsts = run_starts(rows)
    rows, offsets = rows[firsts], offsets_of(sizes)[np.append(firsts, len(rows))]
    start = frames["start"][rows]
    edges = [0, *(np.flatnonzero(np.diff(start) < 0) + 1).tolist(), len(start)]
    return [HeldHits(frames, rows[a:b], start[a:b], offsets[a : b + 1], columns) for a, b in pairwise(edges) if a < b]
