"""The axis that hits are ordered on. Epochs stand on it out of each other's reach, and so do frames that are apart."""

import math
from bisect import bisect_left
from itertools import accumulate
from typing import Any

import numpy as np

from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import Array
from evio2arrow.errors import DatasetError
from evio2arrow.source.parts import HitFile
from evio2arrow.source.source import Source
from evio2arrow.source.timeline.run import APART, COPY, Stretch

FRAME_NS = 1 << 16  # every `t_ns` is below this

Columns = dict[str, Array]
# `start` is on the clock, and `lead` is what the clock is ahead of `time_ns` there.
FRAME_COLUMNS = ("start", "lead", "frame", "timestamp", "epoch")


def end_to_end(arrays: list[Array]) -> Array:
    return np.concatenate(arrays) if arrays else np.empty(0, np.int64)


class Clock:
    """Fixed bins belong to a frame whatever its timestamp, so with them the clock goes by the frames' numbers."""

    def __init__(self, source: Source, trigger: Trigger, reach_ns: int) -> None:
        self._timeline = timeline = source.timeline(source.runs[0])
        self._tick_ns, self._by_number = trigger.tick_ns, trigger.fixed_bins
        self._check_range(source.name)
        self.period_ns = max(round(timeline.pace.ticks * trigger.tick_ns), 1)
        # Calibrated hits move into the bins of the next frame, so then its true length counts.
        self.frame_ns = FRAME_NS if trigger.calibration is None else self.period_ns
        self._gap = -(-(FRAME_NS + reach_ns) // self.frame_ns) * self.frame_ns
        ends = [(self._reading(*epoch.low), self._reading(*epoch.high)) for epoch in timeline.epochs]
        firsts = accumulate((int(high - low) + self._gap for low, high in ends), initial=0)
        self._epochs = [(low, first) for (low, _), first in zip(ends, firsts, strict=False)]
        self._stretches = {
            held: [each for each in stretches if each.is_chosen and each.state != COPY]
            for held, stretches in zip(timeline.inputs, timeline.stretches, strict=True)
        }
        n_events = accumulate((int(held.part_events[-1]) for held in timeline.inputs), initial=0)
        self._first_events = dict(zip(timeline.inputs, n_events, strict=False))
        kept = [stretch for stretches in self._stretches.values() for stretch in stretches]
        self.n_rows = sum(stretch.span.stop - stretch.span.start for stretch in kept)
        self.has_frames_apart = any(stretch.state == APART for stretch in kept)

    def frames_of(self, file: HitFile, are_apart: bool) -> Columns:
        """Those to take from it: the ordinary ones, or those that coincide with no other."""
        stretches, events = self._stretches[file.held], file.held.part_events[file.part : file.part + 2]
        first = bisect_left(stretches, events[0], key=lambda stretch: stretch.last_event)
        stop = bisect_left(stretches, events[1], key=lambda stretch: stretch.first_event)
        placed = [self._placed(s, file, events) for s in stretches[first:stop] if (s.state == APART) == are_apart]
        names = [*FRAME_COLUMNS, *["event_index"] * file.has_events]
        return {name: end_to_end([frames.pop(name) for frames in placed]) for name in names}

    def _placed(self, stretch: Stretch, file: HitFile, events: Array) -> Columns:
        rows = self._timeline.rows_of(stretch)
        rows = rows.at(slice(*rows.event_index.searchsorted(events)))
        numbers, timestamps = stretch.piece.place(rows, self._timeline.pace)
        low, first = self._epochs[stretch.epoch]
        if stretch.state == APART:
            start = (rows.event_index + self._first_events[file.held]) * self._gap
        else:
            start = self._reading(numbers, timestamps) - low + first
        place = {
            "start": start,
            "lead": start - self._ns(timestamps),
            "epoch": np.full(len(start), stretch.epoch, np.int32),
        }
        return place | {"frame": rows.frame, "timestamp": rows.timestamp, "event_index": rows.event_index}

    def _reading(self, number: Any, timestamp: Any) -> Any:
        return number * self.frame_ns if self._by_number else self._ns(timestamp)

    def _ns(self, timestamp: Any) -> Any:
        """As the macro `absolute_ns` rounds."""
        fraction, whole = math.modf(self._tick_ns)
        return timestamp * int(whole) + (np.floor(timestamp * fraction + 0.5).astype(np.int64) if fraction else 0)

    def _check_range(self, name: str) -> None:
        for mark in (mark for epoch in self._timeline.epochs for mark in (epoch.low, epoch.high)):
            if (abs(mark.timestamp) + FRAME_NS) * self._tick_ns >= 1 << 63:
                raise DatasetError(
                    f"{name}: frame {mark.frame} has timestamp {mark.timestamp}, which at {self._tick_ns:g} ns a "
                    "tick does not fit 64 bits of ns. See `evio2arrow check`."
                )
