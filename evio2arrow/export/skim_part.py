"""The rows of one part of a skim. It takes frames from one or more parts of its source, and counts them anew."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, clip_runs, offsets_of, repeat, sum_by, to_arrow, to_batch
from evio2arrow.decode.counts import DcrbOccupancy, HitCounts
from evio2arrow.decode.fadc250 import unpack_hits
from evio2arrow.decode.payloads import MIN_GROUP_ROWS
from evio2arrow.decode.tables import Rows
from evio2arrow.export.banks import ADDRESS, Banks, Columns, Frames, read_banks, read_frames, read_hits, read_ports
from evio2arrow.export.skim_ports import SkimPorts
from evio2arrow.source.chosen import Events, Rocs
from evio2arrow.source.held import Held

SIZES = ("n_hits", "non_fadc_words")  # of a frame, which are those of its banks that are taken


class PartSkimmer:
    def __init__(self, held: Held, rocs: Rocs, index: int, first_event: int) -> None:
        self._held, self._rocs, self._index, self._first_event = held, rocs, index, first_event
        self._hit_counts, self._dcrb_occupancy = HitCounts(index, schema.COUNT_TABLES), DcrbOccupancy()
        self._ports = SkimPorts()
        self._waiting: dict[str, list[pa.RecordBatch]] = defaultdict(list)
        self.counts: Counter[str] = Counter()

    def add(self, part: int, events: Events) -> Rows:
        """These events of a part of the source."""
        held, rocs = self._held, self._rocs
        frames = read_frames(held, part, events, rocs)
        frames.columns.update({name: np.zeros_like(frames.columns[name]) for name in SIZES})
        for banks in read_banks(held, part, events, rocs):
            yield from self._add_banks(banks, banks.columns["part_event"] + held.part_events[part], frames.columns)
        yield "frames", (rows := self._frame_rows(frames))
        is_whole = len(rows) == held.manifest.parts[part].n_rows["frames"]
        self._ports.end_part(read_ports(held, part, rocs), frames.codes, is_whole)
        for hits in read_hits(held, "dcrb_hits", part, events, rocs) if "dcrb_hits" in held.tables else ():
            self._dcrb_occupancy.add(hits, np.ones(len(hits["roc"]), np.int64), hits["channel"])
            yield from self._grouped("dcrb_hits", to_batch(schema.DCRB_HITS, hits))

    def finish(self) -> Rows:
        yield from ((table, pa.Table.from_batches(batches)) for table, batches in self._waiting.items())
        yield from self._hit_counts.finish()
        yield from self._dcrb_occupancy.finish(self._index)
        yield "ports", self._ports.table(self._index)

    def _add_banks(self, banks: Banks, events: Array, frames: Columns) -> Rows:
        row = frames["event_index"].searchsorted(events)
        for name in SIZES:
            frames[name] += sum_by(row, banks.columns[name], len(frames[name]))
        clock = {name: frames[name][row] for name in ("frame", "timestamp")}
        columns = banks.columns | clock | {"part_event": events - self._first_event}
        self._ports.add(columns)
        yield from self._hit_rows(columns, banks.words)
        yield from self._hit_counts.add(columns, columns["n_hits"], banks.words)

    def _hit_rows(self, banks: Columns, all_words: Array) -> Rows:
        offsets = offsets_of(banks["n_hits"])
        for start in range(0, len(all_words), MIN_GROUP_ROWS):
            words = all_words[start : start + MIN_GROUP_ROWS]
            chosen, _, sizes = clip_runs(offsets, start, start + len(words))
            repeated = repeat({name: banks[name][chosen] for name in ("frame", "timestamp", *ADDRESS)}, sizes)
            yield from self._grouped("hits", to_batch(schema.HITS, repeated | unpack_hits(words)))

    def _grouped(self, table: str, batch: pa.RecordBatch) -> Rows:
        self._waiting[table].append(batch)
        if sum(map(len, self._waiting[table])) >= MIN_GROUP_ROWS:
            yield table, pa.Table.from_batches(self._waiting.pop(table))

    def _frame_rows(self, frames: Frames) -> pa.RecordBatch:
        columns, n_frames = frames.columns, len(frames.columns["frame"])
        n_hits, n_others = (int(columns[name].sum()) for name in SIZES)
        self.counts.update(frames=n_frames, hits=n_hits, non_fadc_words=n_others)
        offsets = to_arrow(offsets_of(np.bincount(frames.owner, minlength=n_frames)), pa.int32())
        streams = pa.ListArray.from_arrays(offsets, to_arrow(frames.codes, schema.ADDRESS))
        own = {"event_index": columns["event_index"] - self._first_event, "live_streams": streams}
        return to_batch(schema.FRAMES, columns | own)
