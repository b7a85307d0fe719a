"""The rows of `ports` for one part of a skim.

Empty banks leave no trace in the counts. So where a part of the source is cut, they are known only for a port that
sent a bank in each of its frames.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, rows_to_batch, sum_by
from evio2arrow.decode.counts import ADDRESS
from evio2arrow.export.banks import Columns

Row = dict[str, Any]
PortKey = tuple[Any, ...]  # the ADDRESS, and then the module or whether that is an fADC250


class SkimPorts:
    def __init__(self) -> None:
        self._sent = defaultdict[PortKey, Counter[str]](Counter)  # in the source's current part
        self._totals = defaultdict[PortKey, Counter[str]](Counter)
        self._n_live = Counter[int]()

    def add(self, banks: Columns) -> None:
        is_fadc = banks["non_fadc_words"] == 0
        boards = sum(bits.pack(banks[name].astype(np.int64)) for name, bits in ADDRESS.items())
        _, first, group = np.unique(2 * boards + is_fadc, return_index=True, return_inverse=True)
        keys = list(zip(*(banks[name][first].tolist() for name in ADDRESS), is_fadc[first].tolist(), strict=True))
        amounts = {"n_banks": np.ones(len(group)), "n_words": banks["n_hits"] + banks["non_fadc_words"]}
        for name, values in (amounts | {"n_flag_words": banks["n_flag_words"]}).items():
            for key, total in zip(keys, sum_by(group, values, len(keys)).tolist(), strict=True):
                self._sent[key][name] += total

    def end_part(self, rows: list[Row], live_streams: Array, is_whole: bool) -> None:
        """With the source's rows for that part, and the streams of the frames that were taken from it."""
        codes, counts = np.unique(live_streams, return_counts=True)
        live = Counter(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
        for row in (row for row in rows if is_whole or live[_code(row)]):
            address = [row[name] for name in ADDRESS]
            sent = self._sent.pop((*address, row["module_id"] == schema.FADC250), Counter())
            n_banks = live[_code(row)] if row["n_banks"] == row["n_live_frames"] else sent["n_banks"]
            n_banks = row["n_banks"] if is_whole else n_banks
            sent["n_unmapped_banks"] = row["n_unmapped_banks"] * n_banks // max(row["n_banks"], 1)
            sent["n_banks"], sent["n_empty_banks"] = n_banks, n_banks - sent["n_banks"]
            self._totals[*address, row["module_id"]].update(sent)
        self._n_live += live

    def table(self, part: int) -> pa.RecordBatch:
        rows = [dict(zip([*ADDRESS, "module_id"], key, strict=True)) | sums for key, sums in self._totals.items()]
        usual = dict.fromkeys(schema.PORTS.names, 0) | {"part": part}
        return rows_to_batch(schema.PORTS, [usual | row | {"n_live_frames": self._n_live[_code(row)]} for row in rows])


def _code(port: Row) -> int:
    return int(port["roc"] * schema.STREAMS_PER_ROC + port["stream"])
