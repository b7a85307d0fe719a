"""Findings about many frames or banks at once, without a Python step for each."""

from collections.abc import Iterator

import numpy as np

from evio2arrow.arrays import Array, run_starts, sum_runs
from evio2arrow.evio import words as w
from evio2arrow.evio.tree import Tree
from evio2arrow.findings import MAX_SINGLE_ROWS, Finding, Findings


class Reporter:
    """Adds findings about the chosen frames, ROC banks, ports or payload banks of a tree."""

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
        self._add(name, message, self._tree.roc_frame[roc], self._address(roc, port), counts)

    def skipped(self, message: str, bank: Array, n_before: Array, n_words: Array) -> None:
        """Errors for stretches of payload banks, each so many words into its bank."""
        roc = self._tree.bank_roc[bank]
        frame, address = self._tree.roc_frame[roc], self._address(roc, self._tree.bank_port[bank])
        for row, times, n_bytes in _folded(address, np.ones(len(bank), np.int64), 4 * n_words):
            finding = self._finding("skipped_bytes", message, frame[row], address[:, row], times)
            if (offset := self._tree.payload_offset(bank[row])) is None:
                finding = finding._replace(message=f"{message} ({n_bytes:,} unpacked bytes)")
            else:
                finding = finding._replace(byte_offset=offset + 4 * int(n_before[row]), n_bytes=n_bytes)
            self._findings.add(finding._replace(severity="error"))

    def _address(self, roc: Array, port: Array | None) -> Array:
        header = self._tree.roc_header[roc]
        return np.array([w.TAG.read(header), w.STREAM_MASK.read(header), *([] if port is None else [port])])

    def _add(self, name: str, message: str, frame: Array, address: Array, counts: Array | None = None) -> None:
        if len(frame):
            for row, times in _folded(address, np.ones(len(frame), np.int64) if counts is None else counts):
                self._findings.add(self._finding(name, message, frame[row], address[:, row], times))

    def _finding(self, name: str, message: str, frame: int, address: Array, times: int) -> Finding:
        place = int(self._tree.frames.byte_offset[frame]), None, int(self._frame_numbers[frame])
        return Finding(name, "warning", message, *place, *address.tolist())._replace(times=times)


def _folded(address: Array, *amounts: Array) -> Iterator[tuple[int, ...]]:
    """The first few rows, and then the first of each address; each with the sums of the amounts that it stands for."""
    key = sum((row << 16 * index for index, row in enumerate(address)), np.zeros(address.shape[1], np.int64))
    key[:MAX_SINGLE_ROWS] = np.arange(-MAX_SINGLE_ROWS, 0)[: len(key)]
    order = np.argsort(key, kind="stable")
    edges = np.append(run_starts(key[order]), len(key))
    sums = (sum_runs(each[order], edges).tolist() for each in amounts)
    return zip(order[edges[:-1]].tolist(), *sums, strict=True)
