"""The search of one run. Workers read the row groups and search the spans; only the joining is serial."""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.chance import Chance, Trial
from evio2arrow.analysis.search.channel_map import dcrb_channels, fadc_channels
from evio2arrow.analysis.search.clock import FRAME_NS, Clock
from evio2arrow.analysis.search.events import Events, SpanEvents, around, described, in_events, joined, summed
from evio2arrow.analysis.search.hit_groups import HitTable
from evio2arrow.analysis.search.rows import Layout
from evio2arrow.analysis.search.time_order import Span, sort_times, spans
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import distinct, spread
from evio2arrow.errors import warn
from evio2arrow.parallel.workers import Progress, executor_for, map_in_order
from evio2arrow.source.source import Source

TELLING_EVENTS = 30  # fewer do not show what share of a run's events is chance


class _Searched(NamedTuple):
    found: SpanEvents
    n_chance: float
    trial: Trial


class Search:
    def __init__(self, source: Source, trigger: Trigger, with_hits: bool) -> None:
        self._source, self._trigger, self._with_hits = source, trigger, with_hits
        dcrb_ns, streams = trigger.dcrb_ns, ("stream",) * with_hits
        self._channels = fadc_channels(source, trigger)
        margin = min(trigger.window_ns, FRAME_NS) if trigger.fixed_bins else trigger.window_ns
        self._tables = [HitTable(source.hit_files(), self._channels, ("charge", *streams), (-margin, margin))]
        if dcrb_ns:
            self._tables.append(HitTable(source.hit_files("dcrb_hits"), dcrb_channels(source), streams, dcrb_ns))
        self._clock = Clock(source, trigger, sum(abs(ns) for table in self._tables for ns in table.reach))
        self._chance = Chance(trigger, self._clock, self._channels)
        self.layout = Layout(self._channels.gain is not None, dcrb_ns is not None)
        self.n_events, self.n_expected, self._has_warned = 0, 0.0, False  # expected by chance
        self._trial: Trial | None = None

    @property
    def n_frames(self) -> int:
        if self._source.timeline(self._source.runs[0]).has_split_frames:
            return int(self._source.engine.rows("SELECT count(*) FROM run_frames()")[0][0])
        return self._clock.n_rows

    @property
    def n_chance(self) -> float:
        """The events so far that chance accounts for."""
        return min(self.n_expected, self.n_events)

    def events(self, progress: Progress | None = None) -> Generator[Events, None, None]:
        """In the order of time. Those of frames that are apart come last."""
        workers, lanes = self._source.workers, (False, True)[: 1 + self._clock.has_frames_apart]
        with executor_for(None, workers) as pool:
            every = chain.from_iterable(spans(self._tables, self._clock, a, pool, workers, progress) for a in lanes)
            for events in joined(self._noting_chance(map_in_order(pool, self._search, every, 2 * workers))):
                yield self._finished(events)
        self._warn_of_chance(1)

    def _search(self, span: Span) -> _Searched | None:
        hits = span.hits(0, self._tables[0])
        clock, order = sort_times(hits.clock)
        low, high = clock.searchsorted([span.low, span.high]).tolist()
        if low == high:
            return None
        first, stop = self._trigger.bounds(clock, self._clock.frame_ns)
        own = slice(stop.searchsorted(low, "right"), first.searchsorted(high))
        goes_on, is_open = bool((first[own][:1] < low).any()), bool((stop[own][-1:] > high).any())
        first, stop = np.maximum(first[own], low), np.minimum(stop[own], high)
        members = in_events(order, first, stop)
        columns = summed(hits, members, stop - first, self._channels)
        columns |= {"clock": clock.take(first), "last_clock": clock.take(stop - 1)}
        events = Events(columns, {"n_hits": described(hits, members, self._channels)} if self._with_hits else {})
        if len(self._tables) > 1:
            self._add_dcrb(events, span, goes_on)
        edges = members[: (stop - first)[:1].sum()], members[len(members) - (stop - first)[-1:].sum() :]
        found = SpanEvents(events, is_open, *(distinct(hits.columns["index"][edge]) for edge in edges))
        n_events = int((columns["n_channels"] >= self._trigger.min_channels).sum())
        return _Searched(found, *self._chance.estimate(hits, high - low, n_events, len(members)))

    def _add_dcrb(self, events: Events, span: Span, goes_on: bool) -> None:
        table = self._tables[1]
        hits = span.hits(1, table)
        order, first, sizes = around(hits, events.columns["clock"], table.window)
        sizes[: int(goes_on)] = 0  # they came with the event's first hit
        events.columns["n_dcrb_hits"] = sizes
        if self._with_hits:
            events.hits["n_dcrb_hits"] = described(hits, order[spread(first, sizes)[1]], table.channels)

    def _noting_chance(self, results: Iterable[_Searched | None]) -> Iterator[SpanEvents]:
        for searched in filter(None, results):
            self.n_expected, self._trial = self.n_expected + searched.n_chance, searched.trial
            yield searched.found
            self._warn_of_chance(TELLING_EVENTS)

    def _warn_of_chance(self, least_events: int) -> None:
        if self._trial and not self._has_warned and 2 * self.n_chance > self.n_events >= least_events:
            self._has_warned = True
            share = f"about {self.n_chance / self.n_events:.0%} of the first {self.n_events:,}"
            warn(f"Most events are chance: {share}. {self._chance.advice(self._trial)}")

    def _finished(self, events: Events) -> Events:
        if self._trigger.min_channels > 1:
            events = events.where(events.columns["n_channels"] >= self._trigger.min_channels)
        columns, numbers = events.columns, np.arange(self.n_events, self.n_events + events.size)
        columns |= {"time_ns": columns["clock"] - columns["lead"], "event": numbers}
        columns["duration_ns"] = columns["last_clock"] - columns["clock"]
        columns["run"] = np.full(events.size, self._source.runs[0])
        self.n_events += events.size
        return events
