"""The hits that offsets are found from: ever more of a run, in memory that does not grow with it.

Where there are too many, the busiest channels keep only their largest hits. Those are least often noise.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.analysis.search.ordered import Ordered
from evio2arrow.arrays import Array, offsets_of

FIRST_HITS, GROWTH = 1 << 17, 4  # read for the first sample, and by what factor more for each further one
MAX_HITS = 2_000_000
MAX_FRAME_HITS = 1200  # chance pairs grow with its square
RANK_BITS, TIE_BITS = 19, 6


class Hits(NamedTuple):
    time_ns: Array
    channel: Array  # its row in the result
    rank: Array  # the charge, and below it some bits that break ties alike for all hits of a moment

    def at(self, rows: Array) -> "Hits":
        return Hits(*(column[rows] for column in self))


class Sample(NamedTuple):
    hits: Hits
    n_read_frames: int
    n_read_hits: int


def growing_samples(stretches: Iterable[Ordered], rows: Array) -> Iterator[Sample]:
    """`rows` has the channel of each index. The last sample is drawn from the whole run."""
    held, floors = list[Hits](), np.zeros(rows.max() + 1, np.int32)
    n_hits, n_frames, n_sampled = 0, 0, 0
    for stretch in stretches:
        held.append(_above(floors, _ranked(stretch, rows)))
        n_hits, n_frames = n_hits + len(stretch.clock), n_frames + stretch.n_frames
        is_due = n_hits >= max(FIRST_HITS, GROWTH * n_sampled)
        if is_due or sum(len(each.channel) for each in held) > 1.3 * MAX_HITS:
            _thin(held, floors, n_frames)
        if is_due:
            yield Sample(held[0], n_frames, n_sampled := n_hits)
    if n_hits > n_sampled:
        _thin(held, floors, n_frames)
        yield Sample(held[0], n_frames, n_hits)


def _ranked(stretch: Ordered, rows: Array) -> Hits:
    tie = (stretch.clock >> 16).astype(np.int32) & (1 << TIE_BITS) - 1
    return Hits(stretch.clock, rows.take(stretch.channel_index), stretch.charge.astype(np.int32) << TIE_BITS | tie)


def _above(floors: Array, hits: Hits) -> Hits:
    return hits.at(np.flatnonzero(hits.rank >= floors.take(hits.channel)))


def _thin(held: list[Hits], floors: Array, n_frames: int) -> None:
    """Raises the floors until the hits fit, and joins those that remain."""
    counts = np.sum([np.bincount(hits.channel, minlength=len(floors)) for hits in held], axis=0)
    most = _fair_share(counts, min(MAX_HITS, MAX_FRAME_HITS * max(n_frames, 1)))
    if len(busy := np.flatnonzero(counts > most)):
        keys = np.concatenate([hits.channel.astype(np.int64) << RANK_BITS | hits.rank for hits in held])
        keys.sort()
        floors[busy] = (keys[offsets_of(counts)[busy + 1] - most - 1] & (1 << RANK_BITS) - 1) + 1
        for place, hits in enumerate(held):
            held[place] = _above(floors, hits)
    held[:] = [Hits(*map(np.concatenate, zip(*held, strict=True)))]


def _fair_share(counts: Array, total: int) -> int:
    """The most that any channel may keep, if all together keep `total`."""
    ordered = np.sort(counts)
    return int(((total - offsets_of(ordered)[:-1]) // np.arange(len(ordered), 0, -1)).max())
