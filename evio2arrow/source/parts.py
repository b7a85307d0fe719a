"""What a source keeps of each part of its inputs, and the files that have those hits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, to_arrow, to_numpy
from evio2arrow.source import scratch
from evio2arrow.source.held import Held
from evio2arrow.source.hit_events import with_events
from evio2arrow.source.timeline.run import COPY, Stretch, Timeline

HIT_SCHEMAS = {"hits": schema.HITS, "dcrb_hits": schema.DCRB_HITS}
EVENT = schema.FRAMES.field("event_index")


class HitFile(NamedTuple):
    held: Held
    part: int
    address: str
    frames: Array | None = None  # the frame numbers to take, ascending; None for all
    has_events: bool = False  # a scratch file of just the rows to take, with their `event_index`


class KeptPart(NamedTuple):
    """`timeline` and `stretches` are given only if the part's frames do not all fare alike, or are stuck."""

    held: Held
    part: int
    timeline: Timeline | None = None
    stretches: list[tuple[Stretch, bool]] = []  # noqa: RUF012 (never changed); each with whether it is kept

    @property
    def events(self) -> range:
        return range(*self.held.part_events[self.part : self.part + 2].tolist())

    @property
    def is_whole(self) -> bool:
        return all(is_kept for _, is_kept in self.stretches)

    def hit_files(self, table: str, tells_events: bool) -> list[HitFile]:
        """With `tells_events`, a frame number and timestamp, or else the `event_index`, say where each hit belongs."""
        held, part = self.held, self.part
        frames = None
        if self.stretches and (tells_events or not self.is_whole):
            numbers = self._numbers_by_fate()
            are_shared = len(distinct(np.concatenate([*numbers.values()]))) < sum(map(len, numbers.values()))
            if are_shared or (tells_events and _has_stuck_frames(self.stretches)):
                return [HitFile(held, part, self._rewritten(table), has_events=True)]
            kept = [each for (is_kept, *_), each in numbers.items() if is_kept]
            frames = None if self.is_whole else distinct(np.concatenate(kept))
        return [HitFile(held, part, address, frames) for address in held.addresses(table, part)]

    def _numbers_by_fate(self) -> dict[tuple[bool, int, int], Array]:
        found: dict[tuple[bool, int, int], list[Array]] = {}
        for stretch, is_kept in self.stretches if self.timeline else ():
            rows = self.timeline.rows_of(stretch)  # type: ignore[union-attr]
            inside = slice(*rows.event_index.searchsorted([self.events.start, self.events.stop]))
            found.setdefault((is_kept, stretch.epoch, stretch.state), []).append(rows.frame[inside])
        return {fate: distinct(np.concatenate(numbers)) for fate, numbers in found.items()}

    def _rewritten(self, table: str) -> str:
        edges = np.array([(s.first_event, s.last_event + 1) for s, is_kept in self.stretches if is_kept]).ravel()
        layout = HIT_SCHEMAS[table].append(EVENT)

        def rows() -> Iterator[pa.RecordBatch]:
            for hits, events in with_events(self.held, table, self.part):
                if len(taken := np.flatnonzero(edges.searchsorted(events, "right") % 2)):
                    columns = [*map(to_numpy, hits.columns), events]
                    yield pa.RecordBatch.from_arrays([to_arrow(column[taken]) for column in columns], schema=layout)

        path = scratch.part_path(scratch.new_folder(), table, self.held.run, self.held.name, self.part)
        scratch.write(path, layout, rows())
        return str(path)


def _has_stuck_frames(stretches: list[tuple[Stretch, bool]]) -> bool:
    """Where neither the counter nor the clock runs, only their order tells frames apart."""
    return any(not (each.piece.trusts_counter or each.piece.trusts_clock) for each, _ in stretches)


def whole_parts(held: Held) -> list[KeptPart]:
    return [KeptPart(held, part) for part in range(len(held.manifest.parts))]


def kept_parts(timeline: Timeline, with_copies: bool) -> Iterator[KeptPart]:
    for held, stretches in zip(timeline.inputs, timeline.stretches, strict=True):
        firsts, lasts = np.array([(each.first_event, each.last_event) for each in stretches]).reshape(-1, 2).T
        for part in whole_parts(held):
            inside = stretches[lasts.searchsorted(part.events.start) : firsts.searchsorted(part.events.stop)]
            fates = [(each, each.is_chosen and (with_copies or each.state != COPY)) for each in inside]
            if len({(is_kept, each.epoch, each.state) for each, is_kept in fates}) > 1 or _has_stuck_frames(fates):
                part = part._replace(timeline=timeline, stretches=fates)
            if any(is_kept for _, is_kept in fates) or not (inside or timeline.selection.cuts_frames):
                yield part
