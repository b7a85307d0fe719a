"""The rows of one part of a skim. It takes frames from one or more parts of its source, and counts them anew."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, clip_runs, offsets_of, repeat, rows_to_batch, sum_by, to_arrow, to_batch
from evio2arrow.decode.counts import DcrbOccupancy, HitCounts
from evio2arrow.decode.fadc250 import unpack_hits
from evio2arrow.decode.payloads import MIN_GROUP_ROWS
from evio2arrow.decode.tables import Rows
from evio2arrow.export.banks import ADDRESS, Banks, Columns, Frames, read_banks, read_frames, read_hits
from evio2arrow.export.chosen import Events, Rocs
from evio2arrow.source.held import Held

PORT_SUMS = ("n_banks", "n_words", "n_flag_words")
PortKey = tuple[Any, ...]  # the ADDRESS and the module, or whether that is an fADC250


class PartSkimmer:
    def __init__(self, held: Held, events: Events, rocs: Rocs, index: int, first_event: int) -> None:
        self._held, self._events, self._rocs, self._index, self._first_event = held, events, rocs, index, first_event
        self._hit_counts, self._dcrb_occupancy = HitCounts(index, schema.COUNT_TABLES), DcrbOccupancy()
        self._ports, self._n_live = defaultdict[PortKey, Counter[str]](Counter), Counter[int]()
        self._waiting: dict[str, list[pa.RecordBatch]] = defaultdict(list)
        self.counts: Counter[str] = Counter()

    def add(self, part: int, ports: list[dict[str, Any]]) -> Rows:
        """A part of the source, with its rows of `ports`."""
        chosen = self._held, part, self._events, self._rocs
        frames, sent = read_frames(*chosen), Counter[tuple[PortKey, str]]()
        for name in ("n_hits", "non_fadc_words"):
            frames.columns[name][:] = 0
        for banks in read_banks(*chosen):
            yield from self._add_banks(banks, frames.columns, self._held.part_events[part])
            sent.update(_port_sums(banks.columns))
        yield "frames", self._frame_rows(frames)
        self._add_ports(ports, sent, frames.codes, len(frames.columns["frame"]) == self._n_frames(part))
        for hits in read_hits(self._held, "dcrb_hits", *chosen[1:]) if "dcrb_hits" in self._held.tables else ():
            self._dcrb_occupancy.add(hits, np.ones(len(hits["roc"]), np.int64), hits["channel"])
            yield from self._grouped("dcrb_hits", to_batch(schema.DCRB_HITS, hits))

    def finish(self) -> Rows:
        yield from ((table, pa.Table.from_batches(batches)) for table, batches in self._waiting.items())
        yield from self._hit_counts.finish()
        yield from self._dcrb_occupancy.finish(self._index)
        rows = [self._port_row(key, counts) for key, counts in self._ports.items()]
        yield "ports", rows_to_batch(schema.PORTS, rows)

    def _n_frames(self, part: int) -> int:
        return self._held.manifest.parts[part].n_rows["frames"]

    def _add_banks(self, banks: Banks, frames: Columns, first_event: int) -> Rows:
        events, n_hits = banks.columns["part_event"] + np.int64(first_event), banks.columns["n_hits"]
        row = frames["event_index"].searchsorted(events)
        for name in ("n_hits", "non_fadc_words"):
            frames[name] += sum_by(row, banks.columns[name], len(frames[name]))
        columns = banks.columns | {name: frames[name][row] for name in ("frame", "timestamp")}
        offsets = offsets_of(n_hits)
        for start in range(0, len(banks.words), MIN_GROUP_ROWS):
            words = banks.words[start : start + MIN_GROUP_ROWS]
            chosen, _, sizes = clip_runs(offsets, start, start + len(words))
            repeated = repeat({name: columns[name][chosen] for name in ("frame", "timestamp", *ADDRESS)}, sizes)
            yield from self._grouped("hits", to_batch(schema.HITS, repeated | unpack_hits(words)))
        yield from self._hit_counts.add(columns | {"part_event": events - self._first_event}, n_hits, banks.words)

    def _grouped(self, table: str, batch: pa.RecordBatch) -> Rows:
        self._waiting[table].append(batch)
        if sum(map(len, self._waiting[table])) >= MIN_GROUP_ROWS:
            yield table, pa.Table.from_batches(self._waiting.pop(table))

    def _frame_rows(self, frames: Frames) -> pa.RecordBatch:
        columns, n_frames = frames.columns, len(frames.columns["frame"])
        self.counts.update(frames=n_frames, hits=int(columns["n_hits"].sum()))
        self.counts.update(non_fadc_words=int(columns["non_fadc_words"].sum()))
        offsets = to_arrow(offsets_of(np.bincount(frames.owner, minlength=n_frames)), pa.int32())
        streams = pa.ListArray.from_arrays(offsets, to_arrow(frames.codes, schema.ADDRESS))
        own = {"event_index": columns["event_index"] - self._first_event, "live_streams": streams}
        return to_batch(schema.FRAMES, columns | own)

    def _add_ports(
        self, ports: list[dict[str, Any]], sent: Counter[tuple[PortKey, str]], codes: Array, is_whole: bool
    ) -> None:
        """Empty banks leave no trace. So of a cut part they are known only for a port that sent one in every frame."""
        live = Counter(dict(zip(*(each.tolist() for each in np.unique(codes, return_counts=True)), strict=True)))
        self._n_live += live
        for row in (row for row in ports if self._rocs is None or row["roc"] in self._rocs):
            address, n_live = tuple(row[name] for name in ADDRESS), live[_code(row)]
            own = {name: sent[(*address, row["module_id"] == schema.FADC250), name] for name in PORT_SUMS}
            n_banks = (
                row["n_banks"] if is_whole else n_live if row["n_banks"] == row["n_live_frames"] else own["n_banks"]
            )
            if n_live or is_whole:
                n_unmapped = row["n_unmapped_banks"] * n_banks // max(row["n_banks"], 1)
                own |= {"n_banks": n_banks, "n_empty_banks": n_banks - own["n_banks"], "n_unmapped_banks": n_unmapped}
                self._ports[*address, row["module_id"]].update(own)

    def _port_row(self, key: PortKey, counts: Counter[str]) -> dict[str, Any]:
        row = dict(zip([*ADDRESS, "module_id"], key, strict=True))
        return row | counts | {"part": self._index, "n_live_frames": self._n_live[_code(row)]}


def _code(port: dict[str, Any]) -> int:
    return int(port["roc"] * schema.STREAMS_PER_ROC + port["stream"])


def _port_sums(banks: Columns) -> dict[tuple[PortKey, str], int]:
    n_words, is_fadc = banks["n_hits"] + banks["non_fadc_words"], banks["non_fadc_words"] == 0
    codes = (
        (banks["roc"].astype(np.int64) * schema.STREAMS_PER_ROC + banks["stream"]) << 17 | banks["port"] << 1 | is_fadc
    )
    _, first, group = np.unique(codes, return_index=True, return_inverse=True)
    keys = list(zip(*(banks[name][first].tolist() for name in ADDRESS), is_fadc[first].tolist(), strict=True))
    values = dict(zip(PORT_SUMS, (np.ones(len(codes)), n_words, banks["n_flag_words"]), strict=True))
    return {
        (key, name): total
        for name, each in values.items()
        for key, total in zip(keys, sum_by(group, each, len(keys)).tolist(), strict=True)
    }
