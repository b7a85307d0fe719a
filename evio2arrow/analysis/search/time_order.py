"""A run's hits in spans of time, across parts and stripes. Memory holds only the row groups that reach into one."""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.clock import FRAME_COLUMNS, FRAME_NS, Clock, Columns, end_to_end
from evio2arrow.analysis.search.hit_groups import (
    FrameFinder,
    HeldHits,
    HitTable,
    RowGroup,
    changes,
    plan_groups,
    read_group,
)
from evio2arrow.arrays import Array, distinct, offsets_of, run_starts
from evio2arrow.parallel.workers import Progress, map_in_order

SPAN_HITS = 1 << 18  # smaller spans hold the GIL longer, and larger ones leave the cache
SPAN_BITS = 30  # of a span's length in ns
INDEX_BITS = 30

Part = tuple[HeldHits, int, int]  # with its first run, and the one after its last


class Hits(NamedTuple):
    """All that some frames have, in no order. `frames` is in the order of time."""

    frames: Columns
    row: Array  # of each hit's frame
    clock: Array
    columns: Columns


class Span(NamedTuple):
    low: int
    high: int
    held: list[list[HeldHits]]  # by table

    def hits(self, place: int, table: HitTable) -> Hits:
        """Of the frames that concern the span."""
        limits = [self.low + table.reach[0], self.high + table.reach[1]]
        parts = _parts(self.held[place], *limits)
        frames = {
            name: end_to_end([each.frames[name][each.rows[a:b]] for each, a, b in parts]) for name in FRAME_COLUMNS
        }
        sizes = _sizes(parts)
        columns = {
            name: end_to_end(
                [each.columns[name][each.offsets[first] : each.offsets[stop]] for each, first, stop in parts]
            )
            for name in ("index", "t_ns", *table.others)
        }
        order, rank = np.argsort(frames["start"], kind="stable"), np.empty(len(sizes), np.min_scalar_type(len(sizes)))
        firsts = changes(*(frames[name][order] for name in ("start", "frame", "timestamp")))
        rank[order] = firsts.searchsorted(np.arange(len(sizes)), "right") - 1
        clock = frames["start"].repeat(sizes)
        clock += columns["t_ns"]
        return Hits(
            {name: values[order[firsts]] for name, values in frames.items()}, rank.repeat(sizes), clock, columns
        )


def _parts(held: list[HeldHits], low: int, high: int) -> list[Part]:
    near = (each for each in held if each.start[0] < high and each.start[-1] >= low)
    return [(each, int(each.start.searchsorted(low)), int(each.start.searchsorted(high))) for each in near]


def _sizes(parts: list[Part]) -> Array:
    return end_to_end([each.offsets[first + 1 : stop + 1] - each.offsets[first:stop] for each, first, stop in parts])


def sort_times(clock: Array) -> tuple[Array, Array]:
    """The times in order, and where each stood. Sorting a time above its place is several times as fast as argsort."""
    origin = clock[:1].sum()
    keys = clock - origin
    keys <<= INDEX_BITS
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    order = keys & ((1 << INDEX_BITS) - 1)
    keys >>= INDEX_BITS
    keys += origin
    return keys, order


def spans(
    tables: list[HitTable], clock: Clock, are_apart: bool, pool: Executor, n_ahead: int, progress: Progress | None
) -> Iterator[Span]:
    """They follow the hits of the first table, and leave out the time in which that has none."""
    before, after = min(table.reach[0] for table in tables), max(table.reach[1] for table in tables)
    groups = [group for table in tables for group in plan_groups(table, clock, are_apart)]
    groups.sort(key=lambda group: group.earliest)
    jobs = _with_finders(groups, clock, are_apart)
    held: list[list[HeldHits]] = [[] for _ in tables]
    low = groups[0].earliest - after if groups else 0
    for n_read, hits in enumerate(map_in_order(pool, lambda job: read_group(*job), jobs, n_ahead), 1):
        held[[table is groups[n_read - 1].table for table in tables].index(True)] += hits
        latest = max((int(each.start[-1]) for each in held[0]), default=low)
        complete = groups[n_read].earliest - after if n_read < len(groups) else latest - before
        if complete > low:
            yield from (Span(*edges, list(map(list, held))) for edges in _cut(held[0], tables[0], low, complete))
            low = complete
            held = [[each for each in some if each.start[-1] >= low + before] for some in held]
        if progress:
            progress(n_read, len(groups))


def _with_finders(groups: list[RowGroup], clock: Clock, are_apart: bool) -> Iterator[tuple[RowGroup, FrameFinder]]:
    """The groups of a file share one, which is let go after the last."""
    lasts, finders = {group.file.address: group for group in groups}, {}
    for group in groups:
        if (address := group.file.address) not in finders:
            finders[address] = FrameFinder(clock.frames_of(group.file, are_apart))
        yield group, finders.pop(address) if group is lasts[address] else finders[address]


def _cut(held: list[HeldHits], table: HitTable, low: int, high: int) -> Iterator[tuple[int, int]]:
    """Into stretches that hold about SPAN_HITS, and whose times fit a sort key."""
    before, after = table._replace(window=(0, 0)).reach
    parts = _parts(held, low + before, high + after)
    start = end_to_end([each.start[first:stop] for each, first, stop in parts])
    order = np.argsort(start, kind="stable")
    start, n_before = start[order], offsets_of(_sizes(parts)[order])[:-1]
    full = start[run_starts(n_before // SPAN_HITS)]
    full = full[run_starts(full // table.window[1])]  # or a long window's hits would be sorted many times
    # An edge in the middle of a frame makes two spans share one frame, and not two.
    edges = distinct(np.concatenate([full[1:], start[run_starts(start >> SPAN_BITS)][1:]])) + FRAME_NS // 2
    for first, stop in pairwise([low, *edges[(edges > low) & (edges < high)].tolist(), high]):
        inside = start[slice(*start.searchsorted([first + before, stop + after]))]
        for some in np.split(inside, np.flatnonzero(np.diff(inside) > max(1 << SPAN_BITS, after - before)) + 1):
            if len(some):
                yield max(first, int(some[0]) - after), min(stop, int(some[-1]) - before)
