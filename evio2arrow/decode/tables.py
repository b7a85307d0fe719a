"""The rows that the trees of one part give to each table."""

from collections import Counter
from collections.abc import Container, Iterator

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, to_numpy
from evio2arrow.decode import dcrb
from evio2arrow.decode.counts import DcrbOccupancy, HitCounts
from evio2arrow.decode.frames import Clock, frames_table, live_rocs, live_streams, report_frames
from evio2arrow.decode.hits import Hits, row_groups
from evio2arrow.decode.payloads import Payloads
from evio2arrow.decode.ports import PortCounts, report_ports
from evio2arrow.decode.report import Reporter
from evio2arrow.decode.traits import Crates, FileTraits
from evio2arrow.evio.tree import Tree
from evio2arrow.findings import Findings

# Hits wait, as the words that they are, so that each ROC's can be written together.
MAX_WAITING_HITS, MAX_WAITING_BANKS = 8 << 20, 1 << 19

Rows = Iterator[tuple[str, pa.RecordBatch | pa.Table]]


class PartDecoder:
    """Gives the small tables always, and those of the large ones that are in `tables`."""

    def __init__(self, traits: FileTraits, tables: Container[str], findings: Findings, part: int) -> None:
        self._traits, self._tables, self._findings = traits, tables, findings
        self._part, self._ports = part, PortCounts()
        self._hit_counts, self._dcrb_occupancy = HitCounts(part, tables), DcrbOccupancy()
        self._waiting: list[Hits] = []
        self.counts: Counter[str] = Counter()
        self._crates = Crates(traits, findings, self.counts)

    def add(self, tree: Tree) -> Rows:
        (clock, module), is_live = self._crates.read(tree), live_rocs(tree)
        report = Reporter(tree, clock.frame, self._findings)
        report_frames(tree, clock, is_live, report)
        report_ports(tree, report)
        hits = Hits(tree, Payloads(tree, clock, module == schema.FADC250), self._traits.hits_are_swapped, report)
        self.counts["frames_with_swapped_hits"] += hits.count_swapped_frames()
        streams = live_streams(tree, is_live)
        self._ports.add(tree, module, hits.n_flag_words, to_numpy(streams.values))
        yield "frames", self._counted(frames_table(tree, clock, streams, module == schema.FADC250))
        if any(name in self._tables for name in schema.COUNT_TABLES):
            yield from self._count(tree, clock, module == schema.FADC250, hits)
        if any(name in self._tables for name in schema.DCRB_TABLES):
            payloads = Payloads(tree, clock, module == schema.DCRB)
            batches = dcrb.batches(tree, payloads, hits.is_swapped, report, self._dcrb_occupancy)
            yield from (("dcrb_hits", batch) for batch in batches if "dcrb_hits" in self._tables)
        if "hits" in self._tables:
            self._waiting.append(hits)
            n_hits, n_banks = np.sum([(hits.offsets[-1], len(hits.offsets)) for hits in self._waiting], axis=0)
            if n_hits > MAX_WAITING_HITS or n_banks > MAX_WAITING_BANKS:
                yield from self._release_hits()

    def finish(self) -> Rows:
        yield from self._release_hits()
        yield from self._hit_counts.finish()
        if "dcrb_occupancy" in self._tables:
            yield from self._dcrb_occupancy.finish(self._part)
        yield "ports", self._ports.table(self._part)

    def _count(self, tree: Tree, clock: Clock, is_fadc: Array, hits: Hits) -> Rows:
        every = Payloads(tree, clock, tree.bank_size > 0)
        n_hits = every.sizes * is_fadc[every.bank]
        columns = {
            "part_event": tree.frames.event_index[every.frame_index],
            "non_fadc_words": every.sizes - n_hits,
            "n_flag_words": hits.n_flag_words[every.bank],
        }
        return self._hit_counts.add(every.by_bank | columns, n_hits, hits.words)

    def _release_hits(self) -> Rows:
        waiting, self._waiting = self._waiting, []
        return map(lambda table: ("hits", table), row_groups(waiting) if waiting else ())  # noqa: C417 (holds no table)

    def _counted(self, frames: pa.RecordBatch) -> pa.RecordBatch:
        is_repeated = (to_numpy(frames["n_ais_entries"]) > 1) & (to_numpy(frames["n_ais_distinct"]) == 1)
        self.counts["frames"] += frames.num_rows
        self.counts["frames_with_repeated_ais"] += int(np.count_nonzero(is_repeated))
        self.counts["hits"] += int(to_numpy(frames["n_hits"]).sum())
        self.counts["non_fadc_words"] += int(to_numpy(frames["non_fadc_words"]).sum())
        return frames
