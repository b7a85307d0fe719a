"""The hits that a search would see, in the order of time, for analyses with a rule of their own."""

from collections.abc import Generator
from typing import NamedTuple

from evio2arrow.analysis.search.channel_map import ChannelMap
from evio2arrow.analysis.search.clock import Clock
from evio2arrow.analysis.search.hit_groups import HitTable
from evio2arrow.analysis.search.time_order import Span, sort_times, spans
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.arrays import Array, distinct
from evio2arrow.parallel.workers import Progress, executor_for, map_in_order
from evio2arrow.source.source import Source


class Ordered(NamedTuple):
    clock: Array
    channel_index: Array
    charge: Array
    n_frames: int  # that have hits, and start in this stretch


def ordered_hits(
    source: Source, trigger: Trigger, channels: ChannelMap, progress: Progress | None = None
) -> Generator[Ordered, None, None]:
    """Epochs are further apart than the trigger's window. Frames that coincide with no other are left out."""
    table = HitTable(source.hit_files(), channels, ("charge",), (-1, 1))
    clock = Clock(source, trigger, trigger.window_ns + sum(map(abs, table.reach)))

    def ordered(span: Span) -> Ordered:
        hits = span.hits(0, table)
        (times, order), starts = sort_times(hits.clock), distinct(hits.frames["start"])
        own, own_starts = (slice(*values.searchsorted([span.low, span.high])) for values in (times, starts))
        index, charge = (hits.columns[name].take(order[own]) for name in ("index", "charge"))
        return Ordered(times[own], index, charge, len(starts[own_starts]))

    with executor_for(None, source.workers) as pool:
        every = spans([table], clock, False, pool, source.workers, progress)
        yield from (hits for hits in map_in_order(pool, ordered, every, source.workers) if len(hits.clock))
