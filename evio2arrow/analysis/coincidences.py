"""A software trigger: `min_hits` consecutive hits within a window, joined into events where they share a hit."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.analysis.channel_files import read_channel_file, read_excluded
from evio2arrow.analysis.hit_groups import ADDRESS_COLUMNS, FRAME_NS, Cuts, Frames
from evio2arrow.analysis.time_order import Hits, ordered_hits
from evio2arrow.arrays import Array, run_starts, spread, to_batch, to_numpy
from evio2arrow.engine.batch_output import saving
from evio2arrow.errors import NotInDataError, UsageError
from evio2arrow.parallel.workers import Progress
from evio2arrow.schema import N_CHANNELS, QUANTITY, column
from evio2arrow.source.selection import CRATE_SETS, check_tick
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.location import PathLike

SHOWN_EVENTS = 10
CABLED_HITS = "FROM with_cabling('cabling', source := 'saved')"

RUN = column("run", QUANTITY, "run number")
EVENTS = pa.schema(
    [
        RUN,
        column("frame", QUANTITY, "frame of the first hit"),
        column("time_ns", QUANTITY, "absolute time of the first hit", "ns"),
        column("duration_ns", QUANTITY, "from the first hit to the last", "ns"),
        column("n_hits", QUANTITY, "hits in the event"),
        column("charge", QUANTITY, "sum of the hits' charges", "ADC count"),
    ]
)
EVENT_HITS = pa.schema(
    [
        RUN,
        column("event", QUANTITY, "the event's row among the events, from 0"),
        column("time_ns", QUANTITY, "absolute time of the hit", "ns"),
        *schema.HITS,
    ]
)


@dataclass(frozen=True)
class Trigger:
    window_ns: int = 32
    min_hits: int = 6
    fixed_bins: bool = False
    rocs: str | Iterable[int | str] | None = None  # numbers, or names from CRATE_SETS
    min_charge: int = 0
    exclude: PathLike | None = None
    tick_ns: float = 1.0

    def __post_init__(self) -> None:
        check_tick(self.tick_ns)
        for name, least in (("window_ns", 1), ("min_hits", 1), ("min_charge", 0)):
            if not isinstance(value := getattr(self, name), Integral) or not least <= int(value) < 1 << 62:
                raise UsageError(f"{name} must be a whole number of at least {least}, not {value}.")

    @property
    def bin_ns(self) -> int:
        return min(self.window_ns, FRAME_NS)


class Found(NamedTuple):
    events: pa.RecordBatch
    hits: pa.RecordBatch  # empty unless asked for


def find_coincidences(
    source: Source, trigger: Trigger, with_hits: bool = False, progress: Progress | None = None
) -> Iterator[Found]:
    """The events of one run, in the order of time; with fixed bins, in that of the frame numbers."""
    cuts = Cuts(_chosen_rocs(source, trigger.rocs), trigger.min_charge, _excluded(source, trigger.exclude))
    # Fixed bins belong to a frame whatever its timestamp, so each frame gets whole bins of a clock of its own.
    spacing = -(-FRAME_NS // trigger.bin_ns) * trigger.bin_ns if trigger.fixed_bins else None
    frames = Frames(source, trigger.tick_ns, spacing)
    search = _Search(source.runs[0], frames, trigger, with_hits)
    for hits in ordered_hits(source, frames, cuts, ["charge", *ADDRESS_COLUMNS * with_hits], progress):
        yield search.add(hits)
    yield search.finish()


class Tally:
    """How many events a search has found, and the first of them."""

    def __init__(self, n_frames: int) -> None:
        self.n_frames, self.n_events, self.n_hits = n_frames, 0, 0
        self.frames: set[int] = set()
        self.first: list[dict[str, Any]] = []

    def add(self, events: pa.RecordBatch) -> None:
        frame = to_numpy(events["frame"])
        self.frames.update(frame[run_starts(frame)].tolist())
        self.n_events += events.num_rows
        self.n_hits += int(to_numpy(events["n_hits"]).sum())
        self.first += events.slice(0, SHOWN_EVENTS - len(self.first)).to_pylist()


def save_coincidences(
    source: Source,
    trigger: Trigger,
    output: PathLike | None,
    hits: PathLike | None,
    cabling: PathLike | None,
    progress: Progress | None,
) -> Tally:
    if cabling and not hits:
        raise UsageError("--cabling adds columns to the saved hits, so it needs --hits FILE.")
    if cabling:
        source.engine.register("cabling", read_channel_file(cabling, source.engine))
    tally = Tally(source.engine.rows("SELECT count(*) FROM run_frames()")[0][0])
    with (
        saving(source.engine, output, EVENTS) as save_events,
        saving(source.engine, hits, EVENT_HITS, CABLED_HITS if cabling else None) as save_hits,
    ):
        for found in find_coincidences(source, trigger, hits is not None, progress):
            save_events(found.events)
            save_hits(found.hits)
            tally.add(found.events)
    return tally


class _Search:
    """Carries the last few hits and the sums of one event from slice to slice, so an event may have any length."""

    def __init__(self, run: int, frames: Frames, trigger: Trigger, with_hits: bool) -> None:
        self._run, self._frames, self._trigger, self._with_hits = run, frames, trigger, with_hits
        self._tail: Hits = {}
        self._n_taken = 0  # of the tail's hits, by the open event
        self._open = np.zeros((5, 0), np.int64)  # frame row, first clock, last clock, hits, charge
        self._n_closed = 0

    def add(self, hits: Hits) -> Found:
        if self._tail:
            hits = {name: np.concatenate([self._tail[name], values]) for name, values in hits.items()}
        clock = hits["clock"]
        first, stop = _event_bounds(clock, self._trigger)
        continues = len(first) > 0 and first[0] < self._n_taken
        new = np.maximum(first, self._n_taken)
        sums = [hits["frame_row"][first], clock[first], clock[stop - 1], stop - new, _sums(hits, new, stop)]
        events = np.concatenate([self._open, sums], axis=1)
        if continues:
            events[:2, 1] = events[:2, 0]
            events[3:, 1] += events[3:, 0]
            events = events[:, 1:]
        found = Found(self._events(events[:, :-1]), self._hits(hits, new, stop, events.shape[1] - len(new)))
        self._open, self._n_closed = events[:, -1:], self._n_closed + found.events.num_rows
        n_dropped = max(len(clock) - max(self._trigger.min_hits - 1, self._trigger.fixed_bins), 0)
        self._tail = {name: values[n_dropped:] for name, values in hits.items()}
        self._n_taken = max((stop[-1] if len(stop) else self._n_taken) - n_dropped, 0)
        return found

    def finish(self) -> Found:
        return Found(self._events(self._open), _no_hits())

    def _events(self, events: Array) -> pa.RecordBatch:
        row, first, last, n_hits, charge = events
        sums = {"duration_ns": last - first, "n_hits": n_hits, "charge": charge}
        return to_batch(EVENTS, self._times(row, first) | sums)

    def _hits(self, hits: Hits, first: Array, stop: Array, n_before: int) -> pa.RecordBatch:
        if not self._with_hits:
            return _no_hits()
        event, index = spread(first, stop - first)
        columns = {name: values[index] for name, values in hits.items()}
        columns |= self._times(columns["frame_row"], columns["clock"])
        more = {"event": event + self._n_closed + n_before, "timestamp": self._frames.timestamp[columns["frame_row"]]}
        return to_batch(EVENT_HITS, columns | more)

    def _times(self, row: Array, clock: Array) -> dict[str, Array]:
        frames, run = self._frames, np.full(len(row), self._run)
        t_ns = clock - frames.start[row]
        return {"run": run, "frame": frames.number[row], "t_ns": t_ns, "time_ns": frames.time_ns[row] + t_ns}


def _no_hits() -> pa.RecordBatch:
    return to_batch(EVENT_HITS, dict.fromkeys(EVENT_HITS.names, np.empty(0, np.int64)))


def _event_bounds(clock: Array, trigger: Trigger) -> tuple[Array, Array]:
    """Each event's first hit, and the one after its last."""
    size = trigger.min_hits
    place, limit = (clock // trigger.bin_ns, 1) if trigger.fixed_bins else (clock, trigger.window_ns)
    spans = place[size - 1 :] - place[: max(len(place) - size + 1, 0)]
    groups = np.flatnonzero(spans.view(np.uint64) < limit)  # unsigned, as damaged timestamps may be 2**63 apart
    if not len(groups):
        return groups, groups
    lasts = np.flatnonzero(np.diff(place[groups]) != 0 if trigger.fixed_bins else np.diff(groups) >= size)
    return groups[np.append(0, lasts + 1)], groups[np.append(lasts, -1)] + size


def _sums(hits: Hits, first: Array, stop: Array) -> Array:
    totals = np.zeros(len(hits["charge"]) + 1, np.int64)
    totals[1:] = hits["charge"]
    totals.cumsum(out=totals)
    return np.asarray(totals[stop] - totals[first])


def _chosen_rocs(source: Source, wanted: str | Iterable[int | str] | None) -> frozenset[int]:
    held = frozenset(roc for (roc,) in source.engine.rows("SELECT DISTINCT roc FROM ports WHERE module_id = 0"))
    if wanted is None:
        return held
    words = wanted.replace(",", " ").split() if isinstance(wanted, str) else list(map(str, wanted))
    if not words or any(not word.isdecimal() and word.lower() not in CRATE_SETS for word in words):
        raise UsageError(f"ROCs are numbers, ecal or pcal, such as 7,25; not {','.join(words)!r}.")
    numbers = {int(word) for word in words if word.isdecimal()}
    chosen = held & numbers.union(*(CRATE_SETS.get(word.lower(), ()) for word in words))
    lacking = list_briefly(sorted(numbers - held) if chosen else words)
    message = f"{source.name} has no fADC250 in ROC {lacking}. It has them in: {list_briefly(sorted(held))}."
    if not chosen:
        raise NotInDataError(message)
    if numbers - held:
        warnings.warn(message, stacklevel=2)
    return chosen


def _excluded(source: Source, path: PathLike | None) -> dict[int, list[int]]:
    if path is None:
        return {}
    source.engine.register("listed", listed := read_excluded(path, source.engine))
    known = dict(
        source.engine.rows(f"""SELECT roc, list(port * {N_CHANNELS} + channel) FROM listed
            SEMI JOIN (FROM ports WHERE module_id = 0) USING (roc, port) WHERE channel < {N_CHANNELS} GROUP BY roc""")
    )
    if n_unknown := listed.num_rows - sum(map(len, known.values())):
        warnings.warn(f"{path}: {n_unknown:,} of its {listed.num_rows:,} channels are not in this run.", stacklevel=2)
    return known
