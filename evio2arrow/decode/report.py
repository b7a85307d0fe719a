"""Findings about many frames or banks at once, without a Python step for each."""

import numpy as np

from evio2arrow.arrays import Array, run_starts, sum_runs
from evio2arrow.evio import words as w
from evio2arrow.evio.tree import Tree
from evio2arrow.findings import MAX_SINGLE_ROWS, Finding, Findings


class Reporter:
    """Adds warnings about the chosen frames, ROC banks, ports or payload banks of a tree."""

    def __init__(self, tree: Tree, frame_numbers: Array, findings: Findings) -> None:
        self._tree, self._frame_numbers, self._findings = tree, frame_numbers, findings

    def frames(self, name: str, message: str, chosen: Array) -> None:
        frame = np.flatnonzero(chosen)
        self._add(name, message, frame, np.empty((0, len(frame)), np.int64))

    def rocs(self, name: str, message: str, chosen: Array) -> None:
        self.ports(name, message, np.flatnonzero(chosen), None)

    def banks(self, name: str, message: str, counts: Array) -> None:
        """`counts` has an item per payload bank: how often the fault occurs in it."""
        bank = np.flatnonzero(counts)
        self.ports(name, message, self._tree.bank_roc[bank], self._tree.bank_port[bank], counts[bank])

    def ports(self, name: str, message: str, roc: Array, port: Array | None, counts: Array | None = None) -> None:
        header = self._tree.roc_header[roc]
        address = [w.TAG.read(header), w.STREAM_MASK.read(header), *([] if port is None else [port])]
        self._add(name, message, self._tree.roc_frame[roc], np.array(address), counts)

    def _add(self, name: str, message: str, frame: Array, address: Array, counts: Array | None = None) -> None:
        if not len(frame):
            return
        counts = np.ones(len(frame), np.int64) if counts is None else counts.astype(np.int64)
        key = sum((row << 16 * index for index, row in enumerate(address)), np.zeros(len(frame), np.int64))
        rest = np.argsort(key[MAX_SINGLE_ROWS:], kind="stable") + MAX_SINGLE_ROWS
        firsts = run_starts(key[rest])
        rows = np.concatenate([np.arange(min(len(frame), MAX_SINGLE_ROWS)), rest[firsts]])
        totals = np.concatenate([counts[:MAX_SINGLE_ROWS], sum_runs(counts[rest], np.append(firsts, len(rest)))])
        for row, total in zip(rows.tolist(), totals.tolist(), strict=True):
            place = int(self._tree.frames.byte_offset[frame[row]]), None, int(self._frame_numbers[frame[row]])
            finding = Finding(name, "warning", message, *place, *address[:, row].tolist())
            self._findings.add(finding._replace(times=total))
