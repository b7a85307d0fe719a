"""Whether a frame that occurs again holds the same. Counts say no at once; only the hits can say yes."""

import numpy as np

from evio2arrow.arrays import Array, distinct, run_starts, to_numpy
from evio2arrow.source.held import Held
from evio2arrow.source.hit_events import stream_codes, with_events
from evio2arrow.source.timeline.rows import Rows, scrambled

FEW_ROWS = 8
Digests = dict[int, Array]  # by stream, one for each event of a part; 0 where it has no hit


class CopyJudge:
    """Once the hits of two files have agreed, their counts are trusted."""

    def __init__(self, inputs: list[Held]) -> None:
        self._inputs = inputs
        self._trusted: set[tuple[int, int]] = set()
        self._digests: dict[tuple[int, int], Digests] = {}

    def __call__(self, originals: Rows, repeats: Rows) -> Array:
        """Row by row. A repeat may have only some of its original's streams."""
        is_same: Array = (originals.n_hits == repeats.n_hits) & (originals.non_fadc_words == repeats.non_fadc_words)
        is_same |= (originals.streams != repeats.streams) & (originals.n_hits >= repeats.n_hits)
        if len(is_same) > FEW_ROWS and 2 * np.count_nonzero(is_same) < len(is_same):
            return np.zeros_like(is_same)  # those few agree by chance
        doubted = np.flatnonzero(is_same & (repeats.n_hits > 0))
        places = np.array([originals.file, self._parts(originals), repeats.file, self._parts(repeats)]).T[doubted]
        for file, part, other_file, other_part in np.unique(places, axis=0).tolist():
            if (file, other_file) not in self._trusted:
                rows = doubted[(places == (file, part, other_file, other_part)).all(axis=1)]
                first = self._of(file, part, originals.event_index[rows])
                for code, again in self._of(other_file, other_part, repeats.event_index[rows]).items():
                    is_same[rows] &= (again == 0) | (again == first.get(code, 0))
                if file != other_file and is_same[rows].all():
                    self._trusted.add((file, other_file))
        return is_same

    def _parts(self, rows: Rows) -> Array:
        parts = np.zeros(len(rows.file), np.int64)
        for file in distinct(rows.file).tolist():
            own = rows.file == file
            parts[own] = self._inputs[file].part_events.searchsorted(rows.event_index[own], "right") - 1
        return parts

    def _of(self, file: int, part: int, events: Array) -> Digests:
        if (file, part) not in self._digests:
            self._digests[file, part] = _digests(self._inputs[file], part)
        first = self._inputs[file].part_events[part]
        return {code: digests[events - first] for code, digests in self._digests[file, part].items()}


def _digests(held: Held, part: int) -> Digests:
    first, stop = held.part_events[part : part + 2]
    digests: Digests = {}
    for hits, events in with_events(held, "hits", part):
        fields, codes = np.zeros(len(hits), np.int64), stream_codes(hits)
        for name in ("port", "channel", "t_ns", "charge"):
            fields = fields * 65599 + to_numpy(hits[name])
        for code in distinct(codes[run_starts(codes)]).tolist():
            own = codes == code
            np.add.at(
                digests.setdefault(code, np.zeros(stop - first, np.int64)), events[own] - first, scrambled(fields[own])
            )
    return digests
