"""Which module is behind each payload bank, and what each port sent."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct, sum_by, to_arrow, to_batch
from evio2arrow.decode.frames import stream_codes
from evio2arrow.decode.report import Reporter
from evio2arrow.evio import words as w
from evio2arrow.evio.tree import N_PORTS, NOT_MAPPED, Tree

NO_PORT = 1 << 16  # above every tag
NO_MODULE = schema.UNKNOWN_MODULE


def foreign_crates(tree: Tree) -> dict[int, int]:
    """The ROCs whose payload maps show no fADC250, each with a module that they do show."""
    lowest = np.where(tree.map_entry == NOT_MAPPED, NO_MODULE, w.MAP_MODULE.read(tree.map_entry)).min(axis=1)
    pairs = distinct((w.TAG.read(tree.roc_header) << 8 | lowest)[lowest != NO_MODULE])
    modules = {pair >> 8: pair & 0xFF for pair in pairs[::-1].tolist()}
    return {roc: module for roc, module in modules.items() if module != schema.FADC250}


def bank_modules(tree: Tree, known_foreign: Mapping[int, int]) -> Array:
    """An unmapped bank is an fADC250's, as real VTP frames need, unless its crate is known to hold none."""
    module: Array = w.MAP_MODULE.read(tree.bank_entry)
    unmapped = np.flatnonzero(tree.bank_entry == NOT_MAPPED)
    if len(unmapped):
        by_roc = np.full(w.TAG.max + 1, schema.FADC250)
        for roc, foreign in known_foreign.items():
            by_roc[roc] = foreign
        module[unmapped] = by_roc[w.TAG.read(tree.roc_header[tree.bank_roc[unmapped]])]
    return module


def report_ports(tree: Tree, report: Reporter) -> None:
    is_mapped = tree.bank_entry != NOT_MAPPED
    entry = tree.bank_entry * is_mapped
    has_error = w.ERROR_BIT.read(tree.bank_header) | w.MAP_ERROR.read(entry)
    report.banks("payload_error_flag", "the payload bank is marked with an error", has_error)
    discarded = w.DISCARD_BIT.read(tree.bank_header) | w.MAP_DISCARDED.read(entry)
    report.banks("data_discarded", "the board discarded some of its data", discarded)
    report.banks("unmapped_bank", "the payload map does not list the bank's port", ~is_mapped)
    roc, port = np.divmod(np.flatnonzero(tree.lacks_bank), N_PORTS)
    is_unexplained = w.MAP_NO_DATA.read(tree.map_entry[roc, port]) == 0
    report.ports("missing_bank", "a mapped port has no bank", roc[is_unexplained], port[is_unexplained])


class PortCounts:
    """Adds up the trees of one part. Mapped ports with no bank get a row, and so do streams with no port."""

    COLUMNS = ("n_banks", "n_empty_banks", "n_unmapped_banks", "n_words", "n_flag_words")

    def __init__(self) -> None:
        self._keys = np.empty(0, np.int64)  # stream, port and module, sorted
        self._counts = np.empty((len(self.COLUMNS), 0), np.int64)
        self._n_live_frames: Counter[int] = Counter()

    def add(self, tree: Tree, module: Array, n_flag_words: Array, live_streams: Array) -> None:
        stream = stream_codes(tree)
        banks = stream[tree.bank_roc] << 24 | tree.bank_port << 4 | module
        keys = distinct(np.concatenate([self._keys, banks, _keys_without_banks(tree, stream)]))
        row, size = keys.searchsorted(banks), tree.bank_size
        values = np.ones(len(banks)), size == 0, tree.bank_entry == NOT_MAPPED, size, n_flag_words
        counts = np.array([sum_by(row, each, len(keys)) for each in values])
        counts[:, keys.searchsorted(self._keys)] += self._counts
        self._keys, self._counts = keys, counts
        n_live = np.bincount(live_streams)
        self._n_live_frames.update({code: int(n_live[code]) for code in np.flatnonzero(n_live).tolist()})

    def table(self, part: int) -> pa.RecordBatch:
        stream, port = self._keys >> 24, (self._keys >> 4) & (2 * NO_PORT - 1)
        columns = {
            "part": np.full(len(port), part),
            "roc": stream // schema.STREAMS_PER_ROC,
            "stream": stream % schema.STREAMS_PER_ROC,
            "port": to_arrow(port, schema.ADDRESS, port != NO_PORT),
            "module_id": to_arrow(self._keys & 15, schema.ADDRESS, port != NO_PORT),
            "n_live_frames": np.array([self._n_live_frames[code] for code in stream.tolist()]),
        }
        return to_batch(schema.PORTS, columns | dict(zip(self.COLUMNS, self._counts, strict=True)))


def _keys_without_banks(tree: Tree, stream: Array) -> Array:
    roc, port = np.divmod(np.flatnonzero(tree.lacks_bank), N_PORTS)
    is_bare = np.ones(len(stream), bool)
    is_bare[tree.bank_roc] = is_bare[roc] = False
    lacking = stream[roc] << 24 | port << 4 | w.MAP_MODULE.read(tree.map_entry[roc, port])
    return np.concatenate([lacking, stream[is_bare] << 24 | NO_PORT << 4])
