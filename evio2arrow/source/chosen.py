"""The events of one input that a selection or a skim takes, and the findings that concern them."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.evio.headers import MAX_HEADER_BYTES
from evio2arrow.findings import MAX_SINGLE_ROWS, Finding
from evio2arrow.source.held import Held
from evio2arrow.source.timeline.rows import Rows
from evio2arrow.source.timeline.run import APART, COPY, ONCE, Timeline

Rocs = frozenset[int] | None
Trigger = Callable[[int, Array], Array]  # which of an epoch's frame numbers to take


class Events:
    """Ranges of `event_index`, each as its first and the one after its last. They ascend."""

    def __init__(self, ranges: Iterable[Array]) -> None:
        self._edges = np.concatenate([np.zeros(0, np.int64), *ranges])

    @classmethod
    def only(cls, events: Array) -> "Events":
        return cls([_ranges_of(events)])

    def has(self, events: Array) -> Array:
        is_inside: Array = self._edges.searchsorted(events, "right") % 2 == 1
        return is_inside

    def between(self, first: int, stop: int) -> "Events":
        ranges = self._edges.reshape(-1, 2)
        inside = ranges[ranges[:, 1].searchsorted(first, "right") : ranges[:, 0].searchsorted(stop)]
        return Events([inside.clip(first, stop).ravel()] if first < stop else [])

    def __bytes__(self) -> bytes:
        return self._edges.tobytes()

    def __len__(self) -> int:
        return int(self._edges[1::2].sum() - self._edges[::2].sum())


def _ranges_of(events: Array) -> Array:
    return np.column_stack([events, events + 1]).ravel()


def chosen_events(
    timeline: Timeline, file: int, trigger: Trigger | None = None, states: Container[int] = (ONCE, APART, COPY)
) -> Events:
    def ranges() -> Iterator[Array]:
        for stretch in (each for each in timeline.stretches[file] if each.is_chosen and each.state in states):
            if trigger is None:
                yield np.array([stretch.first_event, stretch.last_event + 1])
            else:
                rows = timeline.rows_of(stretch)
                yield _ranges_of(rows.event_index[trigger(stretch.epoch, rows.frame)])

    return Events(ranges())


class Share(NamedTuple):
    """What is taken of one input."""

    timeline: Timeline
    file: int
    events: Events
    gaps: Array  # those of the run that are taken

    @property
    def held(self) -> Held:
        return self.timeline.inputs[self.file]

    @property
    def rocs(self) -> Rocs:
        """The source may be a skim of some crates already."""
        earlier, now = self.held.manifest.skim.get("rocs"), self.timeline.selection.rocs
        return now if earlier is None else frozenset(earlier).intersection(earlier if now is None else now)

    def _rows(self) -> Iterator[Rows]:
        return (self.timeline.frames[chunk] for chunk in self.timeline.frames.chunks if chunk.file == self.file)

    def count_rows(self) -> int:
        return sum(int(self.events.has(rows.event_index).sum()) for rows in self._rows())

    def findings(self) -> list[Finding]:
        """Those about the whole input, about these events, and about the bytes between two of them or before a gap."""
        rocs = self.rocs
        findings = [each for each in _stored_findings(self.held) if rocs is None or each.roc in (None, *rocs)]
        places = _Places(findings, self.held)
        for rows in self._rows() if findings else ():
            places.add(rows, self.events)
        losses = self.gaps[(self.gaps["file"] == self.file) & ~self.gaps["is_routine"]]
        return list(compress(findings, places.are_taken(losses["byte_offset"])))


def chosen_findings(timeline: Timeline, file: int) -> list[Finding]:
    return Share(timeline, file, chosen_events(timeline, file), timeline.gaps).findings()


def _stored_findings(held: Held) -> list[Finding]:
    with held.small_file("checks") as file:
        rows = file.read(use_threads=False).to_pylist()
    return [Finding(times=row.pop("count"), **row) for row in rows]


class _Places:
    """How findings stand to the chosen frames. It is given a file's rows in their order."""

    def __init__(self, findings: list[Finding], held: Held) -> None:
        known = [[-1 if value is None else value for value in (f.frame, f.byte_offset, f.n_bytes)] for f in findings]
        self._frame, self._offset, self._n_bytes = np.array(known, np.int64).reshape(-1, 3).T
        # Beyond the first few of a kind, one row stands for many places in the rest of its part.
        n_rows = Counter(finding.name for finding in findings)
        is_folded = np.array([each.times > 1 and n_rows[each.name] > MAX_SINGLE_ROWS for each in findings], bool)
        ends = np.sort([part.records_end for part in held.manifest.parts])
        self._reach = np.where(is_folded, ends.take(ends.searchsorted(self._offset, "right"), mode="clip"), -1)
        self._is_in_frame, self._is_passed = np.zeros((2, len(findings)), bool)
        self._follows, self._precedes = np.ones((2, len(findings)), bool)  # a chosen frame, or the file's edge

    def add(self, rows: Rows, events: Events) -> None:
        is_chosen, at = events.has(rows.event_index), rows.byte_offset.searchsorted(self._offset, "right")
        self._follows[at > 0] = is_chosen[at[at > 0] - 1]
        is_here = ~self._is_passed & (at < len(is_chosen))
        self._precedes[is_here] = is_chosen[at[is_here]]
        self._is_passed |= is_here
        self._is_in_frame |= np.isin(self._frame, rows.frame[is_chosen])
        self._is_in_frame |= _any_between(rows.byte_offset[is_chosen], self._offset, self._reach)

    def are_taken(self, gap_offsets: Array) -> Array:
        made_gap = _any_between(np.sort(gap_offsets), self._offset, self._offset + self._n_bytes + MAX_HEADER_BYTES)
        is_among = (self._offset < 0) | (self._follows & self._precedes) | made_gap
        is_taken: Array = self._is_in_frame | ((self._frame < 0) & is_among)
        return is_taken


def _any_between(ascending: Array, low: Array, high: Array) -> Array:
    is_any: Array = ascending.searchsorted(low) < ascending.searchsorted(high, "right")
    return is_any
