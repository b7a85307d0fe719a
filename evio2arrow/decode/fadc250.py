"""The fADC250 hit word: one uint32 per hit.

Two independent readers agree on these positions for run 791. The DAQ group has not
confirmed CHANNEL; totals per port hold either way, as they follow from bank lengths.
"""

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import (
    CHUNK_ITEMS,
    Array,
    clip_runs,
    empty,
    gather,
    offsets_of,
    sum_by,
    sum_runs,
    to_batch,
)
from evio2arrow.bits import Bits
from evio2arrow.decode.payloads import Payloads
from evio2arrow.decode.report import Reporter
from evio2arrow.evio.tree import Tree

FLAG = Bits(31, 31)  # never set in run 791; counted, not interpreted
TIME = Bits(30, 17)  # samples since the start of the frame
CHANNEL = Bits(16, 13)
CHARGE = Bits(12, 0)  # CHARGE.max means that the ADC overflowed

SAMPLE_NS = 4  # fixed by the 250 MHz clock, unlike the timestamp tick
MIN_WORDS_TO_JUDGE = 32


class Hits:
    """The hit words of a tree, in the order of their rows."""

    def __init__(self, tree: Tree, payloads: Payloads, usually_swapped: bool, report: Reporter) -> None:
        self.payloads = payloads
        self.words = gather(tree.words, payloads.starts, payloads.sizes)
        self.offsets = offsets_of(payloads.sizes)
        self.is_swapped = np.full(len(tree.frame_header), usually_swapped)  # per frame
        self.n_flag_words = np.zeros(len(tree.bank_size), np.int64)  # per payload bank
        if usually_swapped or self._has_flags():
            self._put_bytes_in_order(usually_swapped)
        if self._has_flags():
            self.n_flag_words[payloads.bank] = sum_runs(FLAG.read(self.words), self.offsets)
            report.banks("flag_words", "hit words have bit 31 set; they are kept as hits", self.n_flag_words)
        if not self.words.min(initial=1):
            n_repeated = np.zeros_like(self.n_flag_words)
            is_zero = self.words == 0
            n_repeated[payloads.bank] = sum_runs(is_zero & np.append(False, is_zero[:-1]), self.offsets)
            report.banks("zero_words", "runs of zero words may be damage; they are kept as hits", n_repeated)

    def _has_flags(self) -> bool:
        return bool(FLAG.read(int(self.words.max(initial=0))))

    def _put_bytes_in_order(self, usually_swapped: bool) -> None:
        """Libraries swap headers but not payloads, so hit words may be in the other byte order.

        Each frame with enough hits speaks for itself. The others go with the whole.
        """
        payloads, swapped = self.payloads, self.words.byteswap()
        per_bank = [payloads.sizes]
        per_bank += [sum_runs(bits.read(way), self.offsets) for way in (self.words, swapped) for bits in (FLAG, CHARGE)]
        evidence = np.array([sum_by(payloads.frame_index, sums, len(self.is_swapped)) for sums in per_bank])
        self.is_swapped = _judge(evidence, _judge(evidence.sum(axis=1), np.array(usually_swapped)))
        if self.is_swapped.any():
            self.words = np.where(np.repeat(self.is_swapped[payloads.frame_index], payloads.sizes), swapped, self.words)

    def batch(self, start: int, stop: int) -> pa.RecordBatch:
        banks, _, sizes = clip_runs(self.offsets, start, stop)
        return to_batch(schema.HITS, self.payloads.columns(banks, sizes) | unpack_hits(self.words[start:stop]))


def has_flag(words: Array) -> Array:
    return words >= FLAG.pack(1)


def unpack_hits(words: Array) -> dict[str, Array]:
    channel, t_ns, charge = (empty(len(words), dtype) for dtype in (np.int32, np.int64, np.int64))
    for start in range(0, len(words), CHUNK_ITEMS):
        chunk = slice(start, start + CHUNK_ITEMS)
        channel[chunk] = CHANNEL.read(words[chunk])
        t_ns[chunk] = TIME.read(words[chunk]) * SAMPLE_NS
        charge[chunk] = CHARGE.read(words[chunk])
    return {"channel": channel, "t_ns": t_ns, "charge": charge}


def pack_hits(channel: Array, t_ns: Array, charge: Array) -> Array:
    words: Array = TIME.pack(t_ns // SAMPLE_NS) | CHANNEL.pack(channel) | CHARGE.pack(charge)
    return words.astype(np.uint32)


def _judge(evidence: Array, otherwise: Array) -> Array:
    """Read the wrong way, about 37% of hit words have the flag set, and the charges are no smaller."""
    n_words, flags, charge, swapped_flags, swapped_charge = evidence

    def is_wrong(flags: Array, charge: Array, other_flags: Array, other_charge: Array) -> Array:
        has_flags = (10 * flags >= n_words) & (20 * other_flags <= flags)
        wrong: Array = (n_words >= MIN_WORDS_TO_JUDGE) & has_flags & (other_charge <= 1.5 * charge)
        return wrong

    is_right = is_wrong(swapped_flags, swapped_charge, flags, charge)
    is_swapped: Array = is_wrong(flags, charge, swapped_flags, swapped_charge) | (otherwise & ~is_right)
    return is_swapped
