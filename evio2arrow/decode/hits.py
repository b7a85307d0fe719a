"""From the fADC250 payloads of a tree to rows of `hits`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import Array, clip_runs, distinct, gather, offsets_of, to_batch
from evio2arrow.decode.byte_order import misread_frames
from evio2arrow.decode.fadc250 import has_flag, unpack_hits
from evio2arrow.decode.false_hits import find_false_hits
from evio2arrow.decode.payloads import Payloads, plan_row_groups
from evio2arrow.decode.report import Reporter
from evio2arrow.evio.tree import Tree


class Hits:
    """The hit words of a tree, in the order of their rows. Words that cannot be hits leave the tree's sizes too."""

    def __init__(self, tree: Tree, payloads: Payloads, usually_swapped: bool, report: Reporter) -> None:
        self.payloads, self.offsets = payloads, offsets_of(payloads.sizes)
        self.words = gather(tree.words, payloads.starts, payloads.sizes)
        self.is_swapped = np.full(len(tree.frame_header), usually_swapped)  # per frame
        if usually_swapped:
            self.words.byteswap(inplace=True)
        self._find_flags()
        if len(self._flagged):
            self._put_bytes_in_order()
        starts, stops = find_false_hits(self.words, self.offsets, self._flagged)
        if len(starts):
            self._leave_out(starts, stops, tree, report)
        self.n_flag_words = np.bincount(payloads.bank[self._owners(self._flagged)], minlength=len(tree.bank_size))
        report.banks("flag_words", "hit words have bit 31 set; they are kept as hits", self.n_flag_words)

    def _find_flags(self) -> None:
        self._flagged = np.flatnonzero(has_flag(self.words))

    def _owners(self, places: Array) -> Array:
        return self.offsets.searchsorted(places, "right") - 1

    def _put_bytes_in_order(self) -> None:
        bank_frame = self.payloads.frame_index
        is_misread = misread_frames(self.words, self.offsets, bank_frame, self._flagged, len(self.is_swapped))
        if is_misread.any():
            self.is_swapped ^= is_misread
            np.copyto(self.words, self.words.byteswap(), where=is_misread[bank_frame].repeat(self.payloads.sizes))
            self._find_flags()

    def _leave_out(self, starts: Array, stops: Array, tree: Tree, report: Reporter) -> None:
        payloads, owner = self.payloads, self._owners(starts)
        message = "fill or garbage in a payload cannot be hits"
        report.skipped(message, payloads.bank[owner], starts - self.offsets[owner], stops - starts)
        np.add.at(tree.frames.errors, payloads.frame_index[owner], 1)
        np.subtract.at(payloads.sizes, owner, stops - starts)
        tree.bank_size[payloads.bank] = payloads.sizes
        kept = np.append(0, stops)
        self.words = gather(self.words, kept, np.append(starts, len(self.words)) - kept)
        self.offsets = offsets_of(payloads.sizes)
        self._find_flags()

    def count_swapped_frames(self) -> int:
        """Of those with hits."""
        frames = self.payloads.frame_index
        return len(distinct(frames[self.is_swapped[frames]]))

    def batch(self, start: int, stop: int) -> pa.RecordBatch:
        banks, _, sizes = clip_runs(self.offsets, start, stop)
        return to_batch(schema.HITS, self.payloads.columns(banks, sizes) | unpack_hits(self.words[start:stop]))


def row_groups(all_hits: list[Hits]) -> Iterator[pa.Table]:
    for pieces in plan_row_groups([(hits.payloads, hits.offsets) for hits in all_hits]):
        yield pa.Table.from_batches([all_hits[index].batch(start, stop) for index, start, stop in pieces])
