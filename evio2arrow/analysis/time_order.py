"""A run's hits in the order of time, a slice at a time, across parts and stripes.

SQL would sort the whole run at once. Here memory holds only the row groups that reach into the current slice.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from operator import call

import numpy as np

from evio2arrow.analysis.hit_groups import FRAME_NS, Cuts, Frames, HeldHits, plan_groups, read_group
from evio2arrow.arrays import Array, distinct, offsets_of, run_starts
from evio2arrow.parallel.workers import Progress, executor_for, map_in_order
from evio2arrow.source.source import Source

SLICE_HITS = 1 << 17
# A sort key is a hit's time in the slice above its index there. Sorting values is several times as fast as argsort.
TIME_BITS, INDEX_BITS = 31, 31

Hits = dict[str, Array]


def ordered_hits(
    source: Source, frames: Frames, cuts: Cuts, columns: list[str], progress: Progress | None = None
) -> Iterator[Hits]:
    """Each slice has `columns`, `frame_row`, and `clock`, which is the frame's start plus `t_ns`."""
    groups, slices = plan_groups(source, frames, cuts), _slices(frames, _chosen_share(source, cuts))
    with executor_for(None, source.workers) as pool:
        jobs = (partial(read_group, source, group, frames, cuts, ["t_ns", *columns]) for group in groups)
        read = map_in_order(pool, call, jobs, source.workers)

        def sorts() -> Iterator[Callable[[], Hits | None]]:
            held: list[HeldHits] = []
            unread = deque(groups)
            for n_done, (low, high) in enumerate(slices):
                held = [hits for hits in held if int(hits.start[-1]) > low - FRAME_NS]
                while unread and unread[0].earliest < high:
                    unread.popleft()
                    held.append(next(read))
                yield partial(_sorted_slice, held, low, high, columns)
                if progress:
                    progress(n_done + 1, len(slices))

        yield from filter(None, map_in_order(pool, call, sorts(), 2 * source.workers))


def _chosen_share(source: Source, cuts: Cuts) -> float:
    words = dict(source.engine.rows("SELECT roc, sum(n_words) FROM ports WHERE module_id = 0 GROUP BY roc"))
    return float(sum(words.get(roc, 0) for roc in cuts.rocs) / max(sum(words.values()), 1))


def _slices(frames: Frames, share: float) -> list[tuple[int, int]]:
    """Stretches of the clock that hold about SLICE_HITS, and whose times fit a sort key."""
    if not len(frames.start):
        return []
    order = np.argsort(frames.start)
    start, n_before = frames.start[order], offsets_of(frames.n_hits[order])[:-1] * share
    firsts = np.concatenate([run_starts(n_before // SLICE_HITS), run_starts(start >> TIME_BITS)])
    edges = [*distinct(start[firsts]).tolist(), int(start[-1]) + FRAME_NS]
    return [(low, min(high, low + (1 << TIME_BITS) + FRAME_NS)) for low, high in pairwise(edges)]


def _sorted_slice(held: list[HeldHits], low: int, high: int, columns: list[str]) -> Hits | None:
    """A frame that starts before the slice may reach into it, if the tick is shorter than thought."""
    reach = max(low - FRAME_NS + 1, np.iinfo(np.int64).min)
    bounds = [hits.start.searchsorted([reach, high]).tolist() for hits in held]
    if not (parts := [(hits, first, stop) for hits, (first, stop) in zip(held, bounds, strict=True) if first < stop]):
        return None

    def joined(name: str) -> Array:
        return np.concatenate([h.columns[name][h.offsets[first] : h.offsets[stop]] for h, first, stop in parts])

    sizes = np.concatenate([np.diff(hits.offsets[first : stop + 1]) for hits, first, stop in parts])
    keys = np.concatenate([hits.start[first:stop] - low for hits, first, stop in parts]).repeat(sizes)
    keys += joined("t_ns")
    keys <<= INDEX_BITS
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    keys = keys[slice(*keys.searchsorted([0, (high - low) << INDEX_BITS]))]
    order = keys & ((1 << INDEX_BITS) - 1)
    keys >>= INDEX_BITS
    keys += low
    frame_row = np.concatenate([hits.frame_row[first:stop] for hits, first, stop in parts]).repeat(sizes)
    return {"clock": keys, "frame_row": frame_row.take(order)} | {name: joined(name).take(order) for name in columns}
