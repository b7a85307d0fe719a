"""Peaks in the time differences between groups of channels.

A group's hits at one moment count once, as a shower that meets another by chance would otherwise look like a peak.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import chain
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, run_starts, spread
from evio2arrow.decode.fadc250 import SAMPLE_NS

MOMENT_NS = 6  # a longer pause ends a moment
PEAK_BINS, MIN_PAIRS = 3, 3
MIN_EXCESS = 1.1  # a real background is not quite flat, and many pairs would show it
FALSE_LINKS = 1e-3  # at most so many in one search, however many channels there are
MAX_MOMENTS = 1 << 15  # of one kind are compared with the others, which bounds time and memory
MAX_LINKS, PROBE_STEPS = 64, 32  # of one kind, in one search


class Kind(NamedTuple):
    """A group's moments of 1 hit, or of 2-3, or 4-7 and so on. Kept apart, noise does not drown the showers."""

    group: int
    time_ns: Array


class Link(NamedTuple):
    evidence: float  # the log-likelihood ratio of a peak to a flat background
    kind: int
    other: int
    lag_ns: float  # by which the other is later


def moments(time_ns: Array) -> tuple[Array, Array]:
    """Their median times and their numbers of hits, from times in order."""
    firsts = np.flatnonzero(np.append(True, np.diff(time_ns) > MOMENT_NS))
    sizes = np.diff(firsts, append=len(time_ns))
    return (time_ns[firsts + (sizes - 1) // 2] + time_ns[firsts + sizes // 2]) / 2, sizes


def kinds_of(group: int, time_ns: Array) -> list[Kind]:
    middle_ns, sizes = moments(time_ns)
    scale = np.frexp(sizes)[1]
    return [Kind(group, middle_ns[scale == each]) for each in np.flatnonzero(np.bincount(scale))]


class PeakSearch:
    def __init__(self, kinds: list[Kind], window_ns: float) -> None:
        self._kinds = sorted(kinds, key=lambda kind: len(kind.time_ns))
        self.group, sizes = np.array([(group, len(time_ns)) for group, time_ns in self._kinds]).T
        time_ns = np.concatenate([kind.time_ns for kind in self._kinds])
        self._kind = np.repeat(np.arange(len(kinds), dtype=np.int32), sizes)[np.argsort(time_ns)]
        time_ns.sort()
        self._time_ns, self._n_bins = time_ns, 2 * int(window_ns / SAMPLE_NS) + PEAK_BINS
        self._needed = np.log(len(kinds) ** 2 / 2 * self._n_bins / FALSE_LINKS)

    def links(self, among: set[int], pool: Executor) -> list[Link]:
        """Those of these groups that chance cannot explain, the surest first."""
        is_among = np.isin(self.group, list(among))
        kinds = np.flatnonzero(is_among)
        work = np.cumsum([len(self._kinds[kind].time_ns) for kind in kinds])
        shares = np.split(kinds, run_starts(work // MAX_MOMENTS)[1:])
        found = chain.from_iterable(pool.map(lambda some: list(self._links_of(some, is_among)), shares))
        links = sorted([*found, Link(0, 0, 0, 0)], reverse=True)
        return [link for link in links if link.evidence > self._needed] or self._probe(links[0].kind)

    def _links_of(self, kinds: Array, is_among: Array) -> Iterator[Link]:
        """Each kind's sure ones, and the best of its others."""
        for kind in kinds.tolist():
            is_open = self.group != self.group[kind]
            is_open[:kind] &= ~is_among[:kind]  # the rarer of two kinds is compared with the other
            for link in self._peaks(kind, self._kinds[kind].time_ns, is_open):
                yield link
                if link.evidence <= self._needed:
                    break

    def _probe(self, seed: int) -> list[Link]:
        """Where no two channels share enough showers, pools the likeliest on trial. Only what they find is kept."""
        time_ns, is_open, sure = self._kinds[seed].time_ns, self.group != self.group[seed], []
        for _ in range(PROBE_STEPS):
            if not (link := next(self._peaks(seed, time_ns, is_open), None)):
                break
            if link.evidence > self._needed:
                sure.append(link)
            is_open &= self.group != self.group[link.other]
            more_ns = self._kinds[link.other].time_ns[:MAX_MOMENTS] - link.lag_ns
            time_ns, _ = moments(np.sort(np.append(time_ns[:MAX_MOMENTS], more_ns)))
        return [link._replace(kind=sure[0].other, lag_ns=link.lag_ns - sure[0].lag_ns) for link in sure[1:]]

    def _peaks(self, kind: int, time_ns: Array, is_open: Array) -> Iterator[Link]:
        """The best with each open kind, the surest first."""
        if not is_open.any():
            return
        other, cells = self._cells(time_ns[:MAX_MOMENTS], is_open)
        starts = run_starts(cells[: 1 - MIN_PAIRS])
        starts = starts[cells[starts + MIN_PAIRS - 1] - cells[starts] < PEAK_BINS]
        stops = cells.searchsorted(cells[starts] + PEAK_BINS)
        rows = cells[starts] // self._stride
        evidence = _evidence(stops - starts, np.bincount(other)[rows], MIN_EXCESS * PEAK_BINS / self._n_bins)
        for _ in rows[:MAX_LINKS]:
            if evidence[best := evidence.argmax()] <= 0:
                return
            lag = cells[starts[best] : stops[best]].mean() % self._stride - self._n_bins // 2
            yield Link(float(evidence[best]), kind, int(rows[best]), lag * SAMPLE_NS)
            evidence[rows == rows[best]] = 0

    @property
    def _stride(self) -> int:
        return self._n_bins + PEAK_BINS  # so that no peak spans two kinds

    def _cells(self, time_ns: Array, is_open: Array) -> tuple[Array, Array]:
        """For all pairs in the window: the partner's kind, and, sorted, that with the bin of the difference."""
        start_ns = time_ns - self._n_bins * SAMPLE_NS / 2
        first, stop = (self._time_ns.searchsorted(start_ns + ns) for ns in (0, self._n_bins * SAMPLE_NS))
        moment, partner = spread(first, stop - first)
        taken = np.flatnonzero(is_open.take(other := self._kind.take(partner)))
        lag = (self._time_ns.take(partner[taken]) - start_ns.take(moment[taken])) / SAMPLE_NS
        return other[taken], np.sort(other[taken] * self._stride + lag.astype(np.int32))


def _evidence(n_inside: Array, n_all: Array, flat_share: float) -> Array:
    """Binomial, so it needs no rates, and holds where they change."""
    share = np.clip(n_inside / n_all, flat_share, 1 - 1e-9)
    ratio = share * np.log(share / flat_share) + (1 - share) * np.log((1 - share) / (1 - flat_share))
    return np.asarray(n_all * ratio)
