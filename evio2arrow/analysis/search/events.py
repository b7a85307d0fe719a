"""The events of a span, which is searched by itself with a margin, and the joining of those that cross its edges."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.channel_map import ChannelMap
from evio2arrow.analysis.search.clock import Columns
from evio2arrow.analysis.search.time_order import Hits, sort_times
from evio2arrow.arrays import Array, distinct, offsets_of, run_starts
from evio2arrow.errors import UsageError

MOST_HELD_HITS = 1 << 21
SUMS = ("n_hits", "charge", "energy", "n_dcrb_hits")


class Events(NamedTuple):
    columns: Columns
    hits: dict[str, Columns]  # those that were asked for, by the column that counts them

    @property
    def size(self) -> int:
        return len(self.columns["n_hits"])

    def between(self, first: int, stop: int) -> "Events":
        ends = {name: (self.columns[name][:first].sum(), self.columns[name][:stop].sum()) for name in self.hits}
        hits = {name: _at(self.hits[name], slice(*ends[name])) for name in self.hits}
        return Events(_at(self.columns, slice(first, stop)), hits)

    def where(self, passes: Array) -> "Events":
        hits = {name: _at(hits, passes.repeat(self.columns[name])) for name, hits in self.hits.items()}
        return Events(_at(self.columns, passes), hits)


class SpanEvents(NamedTuple):
    """The first may have begun in an earlier span, and the last goes on if it `is_open`."""

    events: Events
    is_open: bool
    first_channels: Array
    last_channels: Array


def _at(columns: Columns, chosen: slice | Array) -> Columns:
    return {name: values[chosen] for name, values in columns.items()}


def _stepped(sizes: Array, inner: int, outer: Array | int, kind: type[np.integer]) -> Array:
    """Rises by `outer` to each event's first hit, and by `inner` to the others. `repeat` is slow on such short runs."""
    offsets = offsets_of(sizes)
    steps = np.full(offsets[-1], inner, kind)
    steps[offsets[:-1]] = outer
    return np.cumsum(steps, out=steps)


def in_events(values: Array, first: Array, stop: Array) -> Array:
    """Of values that go with the hits in order, those of the events."""
    return values.take(_stepped(stop - first, 1, first - np.append(0, stop[:-1] - 1), np.int64), mode="wrap")


def count_channels(index: Array, sizes: Array, n_channels: int) -> Array:
    """The distinct channels of each event, from its hits, which stand together."""
    keys = _stepped(sizes, 0, n_channels, np.uint32 if (len(sizes) + 1) * n_channels < 1 << 32 else np.uint64)
    np.add(keys, index, out=keys, casting="unsafe")
    keys.sort()
    repeated = keys.take(np.flatnonzero(keys[1:] == keys[:-1])) // n_channels - 1
    return np.asarray(sizes - np.bincount(repeated.astype(np.int64), minlength=len(sizes)))


def summed(hits: Hits, members: Array, sizes: Array, channels: ChannelMap) -> Columns:
    """A row per event, from the places of their hits."""
    offsets = offsets_of(sizes)
    index, charge, row = (
        values.take(members, mode="wrap")  # the fastest mode
        for values in (hits.columns["index"], hits.columns["charge"], hits.row)
    )
    earliest, latest = _extremes(row, offsets)
    columns = {name: hits.frames[name].take(earliest) for name in ("start", "lead", "frame", "epoch")}
    columns |= {f"last_{name}": hits.frames[name].take(latest) for name in ("start", "frame")}
    columns |= {"n_hits": sizes, "charge": np.diff(offsets_of(charge.astype(np.int64)).take(offsets))}
    columns["n_channels"] = count_channels(index, sizes, channels.size)
    if channels.gain is not None:
        columns["energy"] = np.add.reduceat(charge * channels.gain.take(index), offsets[:-1])
    return columns


def _extremes(row: Array, offsets: Array) -> tuple[Array, Array]:
    """Each event's least and greatest. It seldom changes, so this takes a fraction of the time of `reduceat`."""
    least, changed = row.take(offsets[:-1]).astype(np.int64), run_starts(row)
    most, event = least.copy(), offsets.searchsorted(changed, "right") - 1
    np.minimum.at(least, event, row[changed].astype(np.int64))
    np.maximum.at(most, event, row[changed].astype(np.int64))
    return least, most


def described(hits: Hits, members: Array, channels: ChannelMap) -> Columns:
    """These hits as the files have them, with their calibrated time and energy."""
    columns, row = _at(hits.columns, members), hits.row[members]
    index = columns.pop("index")
    columns |= channels.addresses(index) | {name: hits.frames[name][row] for name in ("frame", "timestamp")}
    columns["t_ns"] += channels.shift[index]
    columns["time_ns"] = hits.clock[members] - hits.frames["lead"][row]
    return columns | ({} if channels.gain is None else {"energy": columns["charge"] * channels.gain[index]})


def around(hits: Hits, moments: Array, window: tuple[int, int]) -> tuple[Array, Array, Array]:
    """The order of the hits, and for each moment the first of them in its window, and their number."""
    clock, order = sort_times(hits.clock)
    first, stop = (clock.searchsorted(moments + edge) for edge in window)
    return order, first, stop - first


def joined(spans: Iterable[SpanEvents]) -> Iterator[Events]:
    """Only the sums of an open event are carried along, so it may have any length unless its hits are wanted."""
    waiting: Events | None = None
    channels = np.empty(0, np.int64)
    for span in spans:
        events, n_done = span.events, 0
        if waiting and events.size:
            channels, n_done = distinct(np.append(channels, span.first_channels)), 1
            waiting = _continued(waiting, events.between(0, 1), len(channels))
            if events.size == 1 and span.is_open:
                continue
            yield waiting
            waiting = None
        yield events.between(n_done, events.size - span.is_open)
        if span.is_open:
            waiting, channels = events.between(events.size - 1, events.size), span.last_channels


def _continued(event: Events, rest: Events, n_channels: int) -> Events:
    old, new = event.columns, rest.columns
    columns = old | {name: old[name] + new[name] for name in SUMS if name in old}
    columns |= {"last_clock": new["last_clock"], "n_channels": np.array([n_channels])}
    if new["start"][0] < old["start"][0]:
        columns |= {name: new[name] for name in ("start", "frame")}
    if new["last_start"][0] >= old["last_start"][0]:
        columns |= {name: new[name] for name in ("last_start", "last_frame")}
    if event.hits and columns["n_hits"][0] > MOST_HELD_HITS:
        raise UsageError(
            f"The event in frame {columns['frame'][0]} has over {MOST_HELD_HITS:,} hits, too many to list. "
            "Choose a shorter --window-ns or more --min-hits."
        )
    hits = {
        count: {name: np.append(values, rest.hits[count][name]) for name, values in some.items()}
        for count, some in event.hits.items()
    }
    return Events(columns, hits)
