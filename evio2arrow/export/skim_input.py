"""The chosen frames of a converted input, as an input of the converter. Positions are those of its source."""

from itertools import pairwise
from typing import Any

import numpy as np

from evio2arrow.decode.tables import Rows
from evio2arrow.export.chosen import Events, Rocs
from evio2arrow.export.skim_part import PartSkimmer
from evio2arrow.findings import Finding
from evio2arrow.parallel.pools import Threads
from evio2arrow.pipeline.part import Part, checks_batch, count_findings
from evio2arrow.source.held import Held
from evio2arrow.store.manifest import Receipt, new_digest, total_counts

PART_WORDS = 16 << 20  # each part has its own spectra, which would outweigh a few hits
WEIGHTS = {"hits": 1, "non_fadc_words": 1, "frames": 16}  # rows of `frames` wait until their part ends
INHERITED_COUNTS = ("events", "left_out_frames", "records", "trailers", "little-endian", "big-endian")


class SkimInput:
    def __init__(self, held: Held, events: Events, rocs: Rocs, findings: list[Finding], notes: dict[str, Any]) -> None:
        self._held, self._events, self._rocs, self._findings, self.notes = held, events, rocs, findings, notes
        self.kind, self.name, self.run, self.location = held.manifest.kind, held.name, held.run, held.root
        self.n_bytes, self.extent = held.manifest.source_bytes, held.manifest.extent
        self.stamp = new_digest(repr((held.content, rocs and sorted(rocs))).encode() + bytes(events)).hexdigest()
        self._n_events = np.diff(events.count_before(held.part_events))  # that it takes from each part

    def plan(self, tables: frozenset[str]) -> list[Part]:
        bounds, n_words = [0], 0
        for part in self._used(self._held.manifest.parts):
            if n_words >= PART_WORDS:
                bounds, n_words = [*bounds, part.begin], 0
            n_all = sum(part.counts.get(name, 0) * weight for name, weight in WEIGHTS.items())
            n_words += n_all * self._n_events[part.index] // part.counts["events"]
        spans = enumerate(pairwise([*bounds, self.extent]))
        return [Part(self, index, begin, end, end - begin, tables, self.stamp) for index, (begin, end) in spans]

    def read(self, part: Part, receipt: Receipt) -> Rows:
        sources = [each for each in self._held.manifest.parts if part.begin <= each.begin < part.end]
        first_event = int(self._held.part_events[sources[0].index])
        skimmer = PartSkimmer(self._held, self._events, self._rocs, part.index, first_event)
        for source in self._used(sources):
            yield from _one_ahead(skimmer.add(source.index))
        yield from skimmer.finish()
        counts, inherited = skimmer.counts, total_counts(sources)
        counts.update({name: inherited[name] for name in INHERITED_COUNTS})
        counts["left_out_frames"] += inherited["frames"] - counts["frames"]
        if not part.index:
            yield "checks", checks_batch(self._findings)
            counts.update(count_findings(self._findings))
        receipt.counts, receipt.digest = dict(+counts), self.digest(part.begin, part.end)
        receipt.records_end = max(source.records_end for source in sources)

    def _used(self, parts: list[Receipt]) -> list[Receipt]:
        return [part for part in parts if self._n_events[part.index] and part.n_rows["frames"]]

    def digest(self, begin: int, end: int) -> str:
        return new_digest(f"{self.stamp} {begin} {end}".encode()).hexdigest()

    def describe(self, begin: int, end: int) -> str:
        return "its choice of frames"

    def conclude(self, receipts: list[Receipt]) -> list[Finding]:
        return []


def _one_ahead(rows: Rows) -> Rows:
    """The next rows are read and counted while these are written, as most skims have fewer parts than workers."""
    with Threads(1) as pool:
        coming = pool.submit(next, rows, None)
        while (ready := coming.result()) is not None:
            coming = pool.submit(next, rows, None)
            yield ready
