"""The chosen frames of one run in the order of time, over all its files, a window at a time.

A frame has all its slices, however many events they stand in. Copies are left out, and a repeat with other
hits is a frame of its own.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, distinct, run_starts, sum_runs
from evio2arrow.source.chosen import Events, chosen_events
from evio2arrow.source.timeline.rows import Rows
from evio2arrow.source.timeline.run import APART, ONCE, Timeline


class Window(NamedTuple):
    rows: Rows
    ticks: Array
    edges: Array  # where each frame's rows begin, and where the last one's end

    @property
    def n_frames(self) -> int:
        return len(self.edges) - 1

    def frames(self, start: int, stop: int) -> "Window":
        edges = self.edges[start : stop + 1]
        return Window(self.rows.at(span := slice(edges[0], edges[-1])), self.ticks[span], edges - edges[0])

    def divided(self, size_of: Callable[[Rows], Array], most: int) -> Iterator["Window"]:
        """Each has about so much."""
        starts = run_starts(sum_runs(size_of(self.rows), self.edges).cumsum() // most).tolist()
        return (self.frames(start, stop) for start, stop in pairwise([*starts, self.n_frames]))

    def by_part(self, timeline: Timeline) -> Iterator[tuple[int, int, Array]]:
        """Each file and part that has some of the rows, with these in the order of the file."""
        for file in distinct(self.rows.file).tolist():
            own = np.flatnonzero(self.rows.file == file)
            own = own[np.argsort(self.rows.event_index[own])]
            parts = timeline.inputs[file].part_events.searchsorted(self.rows.event_index[own], "right") - 1
            starts = run_starts(parts)
            yield from (
                (file, int(parts[at]), rows) for at, rows in zip(starts, np.split(own, starts[1:]), strict=True)
            )


def windows(timeline: Timeline, chosen: dict[int, Events] | None = None) -> Iterator[Window]:
    """`chosen` narrows the timeline's selection, by file."""
    files = range(len(timeline.inputs))
    once, apart = ({file: chosen_events(timeline, file, states=[state]) for file in files} for state in (ONCE, APART))
    for epoch in sorted({each.epoch for stretches in timeline.stretches for each in stretches if each.is_chosen}):
        for rows, numbers, ticks, is_odd in timeline.windows(epoch):
            is_apart = _are_among(rows, apart)
            taken = np.flatnonzero((_are_among(rows, once) | is_apart) & (chosen is None or _are_among(rows, chosen)))
            if len(order := taken[np.lexsort((is_odd[taken], is_apart[taken], numbers[taken]))]):
                edges = np.concatenate([run_starts(numbers[order]), np.flatnonzero(is_apart[order]), [len(order)]])
                yield Window(rows.at(order), ticks[order], distinct(edges))


def _are_among(rows: Rows, by_file: dict[int, Events]) -> Array:
    is_among = np.zeros(len(rows.file), bool)
    for file in by_file.keys() & distinct(rows.file).tolist():
        is_among[rows.file == file] = by_file[file].has(rows.event_index[rows.file == file])
    return is_among
