"""The payload banks of one module, in the order of their rows: by ROC, then as in the file.

With row groups that hold one ROC and a stretch of frames, a query on one channel or one frame reads little.
"""

from collections.abc import Iterator

import numpy as np

from evio2arrow.arrays import Array, distinct, repeat
from evio2arrow.decode.frames import Clock
from evio2arrow.evio import words as w
from evio2arrow.evio.tree import Tree

MIN_GROUP_ROWS, MAX_GROUP_ROWS = 1 << 19, 1 << 20  # each has its own dictionaries, of 50 kB

Piece = tuple[int, int, int]  # of which payloads, and its first and last row there


class Payloads:
    """Holds no words, so it outlives the window that its tree was read from."""

    def __init__(self, tree: Tree, clock: Clock, chosen: Array) -> None:
        bank = np.flatnonzero(chosen & (tree.bank_size > 0))
        roc_of = w.TAG.read(tree.roc_header).astype(np.uint16)  # a stable sort of 16 bits is a radix sort
        self.bank = bank[np.argsort(roc_of[tree.bank_roc[bank]], kind="stable")]
        roc_bank = tree.bank_roc[self.bank]
        self.starts, self.sizes = tree.bank_start[self.bank], tree.bank_size[self.bank]
        self.roc, self.frame_index = roc_of[roc_bank].astype(np.int32), tree.roc_frame[roc_bank]
        self.by_bank = {
            "frame": clock.frame[self.frame_index],
            "timestamp": clock.timestamp[self.frame_index],
            "roc": self.roc,
            "stream": w.STREAM_MASK.read(tree.roc_header).astype(np.int32)[roc_bank],
            "port": tree.bank_port[self.bank].astype(np.int32),
        }

    def columns(self, banks: slice, n_rows: Array) -> dict[str, Array]:
        """The columns that repeat, with so many rows for each of these banks."""
        return repeat(self.of_banks(banks), n_rows)

    def of_banks(self, banks: slice) -> dict[str, Array]:
        return {name: values[banks] for name, values in self.by_bank.items()}


def plan_row_groups(sources: list[tuple[Payloads, Array]], max_rows: int = MAX_GROUP_ROWS) -> Iterator[list[Piece]]:
    """Cuts between ROCs, but joins small ones and divides large ones. Each source comes with its banks' row offsets."""
    rocs = distinct(np.concatenate([payloads.roc for payloads, _ in sources]))
    ends = np.array([offsets[payloads.roc.searchsorted(rocs, "right")] for payloads, offsets in sources])
    starts, n_done = [0] * len(sources), 0
    for index, n_rows in enumerate(ends.sum(axis=0).tolist()):
        if n_rows - n_done >= MIN_GROUP_ROWS or (n_rows > n_done and index == len(rocs) - 1):
            stops = ends[:, index].tolist()
            yield from _divide(list(zip(range(len(sources)), starts, stops, strict=True)), n_rows - n_done, max_rows)
            starts, n_done = stops, n_rows


def _divide(pieces: list[Piece], n_rows: int, max_rows: int) -> Iterator[list[Piece]]:
    group_rows = -(-n_rows // -(-n_rows // max_rows))
    group, room = [], group_rows
    for source, start, stop in pieces:
        while start < stop:
            n_taken = min(room, stop - start)
            group.append((source, start, start + n_taken))
            start, room = start + n_taken, room - n_taken
            if not room:
                yield group
                group, room = [], group_rows
    if group:
        yield group
