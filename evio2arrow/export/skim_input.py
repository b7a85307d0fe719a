"""The chosen frames of a converted input, as an input of the converter. A position counts the source's events."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from evio2arrow.decode.tables import Rows
from evio2arrow.export.skim_part import PartSkimmer
from evio2arrow.findings import Finding
from evio2arrow.parallel.pools import Threads
from evio2arrow.pipeline.part import Part, checks_batch, count_findings
from evio2arrow.source.chosen import Events, Share
from evio2arrow.store.manifest import Receipt, new_digest

# Each part has its own spectra, which would outweigh a few hits. But its rows of `frames` wait until it ends.
PART_WORDS, PART_EVENTS = 16 << 20, 1 << 18
INHERITED_COUNTS = ("left_out_frames", "records", "trailers", "little-endian", "big-endian")


class SkimInput:
    def __init__(self, share: Share, findings: list[Finding], notes: dict[str, Any]) -> None:
        self._share, self._held, self.notes = share, share.held, notes
        held, rocs = share.held, share.rocs
        self.kind, self.name, self.run, self.location = held.manifest.kind, held.name, held.run, held.root
        self.n_bytes, self.extent = held.manifest.source_bytes, held.manifest.extent
        self.stamp = new_digest(repr((held.content, rocs and sorted(rocs))).encode() + bytes(share.events)).hexdigest()
        self._findings, self._n_frames = findings, share.count_rows()
        self._cuts = list(self._find_cuts())

    def plan(self, tables: frozenset[str]) -> list[Part]:
        n_events = int(self._held.part_events[-1])
        return [
            Part(self, index, begin, end, self.extent * (end - begin) // max(n_events, 1), tables, self.stamp)
            for index, (begin, end) in enumerate(pairwise([0, *self._cuts, n_events]))
        ]

    def _find_cuts(self) -> Iterator[int]:
        """Parts of the source are joined until one is full, and divided only if it has too many frames."""
        load = 0.0
        for source, events in self._sources(0, self._held.part_events[-1]):
            span = range(*self._held.part_events[source.index : source.index + 2])
            if load >= 1:
                yield span.start
                load = 0.0
            if len(events) > PART_EVENTS:
                yield from span[PART_EVENTS::PART_EVENTS]
            n_words = (source.counts.get("hits", 0) + source.counts.get("non_fadc_words", 0)) / len(span)
            load += len(events) * max(n_words / PART_WORDS, 1 / PART_EVENTS)

    def _sources(self, begin: int, end: int) -> Iterator[tuple[Receipt, Events]]:
        """The source's parts that have any of these events that are to be taken, each with those."""
        for source, (first, stop) in zip(self._held.manifest.parts, pairwise(self._held.part_events), strict=True):
            if source.n_rows["frames"] and (events := self._share.events.between(max(first, begin), min(stop, end))):
                yield source, events

    def read(self, part: Part, receipt: Receipt) -> Rows:
        skimmer = PartSkimmer(self._held, self._share.rocs, part.index, part.begin)
        added = (skimmer.add(source.index, events) for source, events in self._sources(part.begin, part.end))
        rows = chain(chain.from_iterable(added), skimmer.finish())
        yield from rows if self._cuts else _one_ahead(rows)
        counts = skimmer.counts + Counter(events=part.end - part.begin)
        if not part.index:
            yield "checks", checks_batch(self._findings)
            counts += self._counts_of_whole()
        receipt.counts, receipt.digest = dict(counts), self.digest(part.begin, part.end)
        receipt.records_end = max(each.records_end for each in self._held.manifest.parts)

    def _counts_of_whole(self) -> Counter[str]:
        source = self._held.manifest.counts
        counts = Counter({name: source[name] for name in INHERITED_COUNTS}) + Counter(count_findings(self._findings))
        return counts + Counter(left_out_frames=source["frames"] - self._n_frames)

    def digest(self, begin: int, end: int) -> str:
        return new_digest(f"{self.stamp} {begin} {end}".encode()).hexdigest()

    def describe(self, begin: int, end: int) -> str:
        return "its choice of frames"

    def conclude(self, receipts: list[Receipt]) -> list[Finding]:
        return []


def _one_ahead(rows: Rows) -> Rows:
    """The next rows are read and counted while these are written, as one part would keep only one core busy."""
    with Threads(1) as pool:
        coming = pool.submit(next, rows, None)
        while (ready := coming.result()) is not None:
            coming = pool.submit(next, rows, None)
            yield ready
