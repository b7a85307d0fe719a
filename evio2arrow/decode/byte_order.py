"""Libraries swap headers but not payloads, so hit words may be in the other byte order.

Read the wrong way, about 37% of them have the flag set, and the charges are no smaller.
"""

import numpy as np

from evio2arrow.arrays import Array, gather, offsets_of, sum_by, sum_runs
from evio2arrow.decode.fadc250 import CHARGE, FLAG, has_flag

MIN_WORDS_TO_JUDGE = 32
MANY_FLAGS = 0.02  # of all words; with fewer, only the frames that have them are in doubt


def misread_frames(words: Array, offsets: Array, bank_frame: Array, flagged: Array, n_frames: int) -> Array:
    """Each frame with enough hits speaks for itself. The others go with the whole."""
    is_doubted = np.full(n_frames, doubts_all := len(flagged) >= MANY_FLAGS * len(words))
    is_doubted[bank_frame[offsets.searchsorted(flagged, "right") - 1]] = True
    banks = np.flatnonzero(is_doubted[bank_frame])
    sizes = np.diff(offsets)[banks]
    per_bank = _evidence(gather(words, offsets[banks], sizes), offsets_of(sizes))
    evidence = np.array([sum_by(bank_frame[banks], sums, n_frames) for sums in per_bank])
    return _judge(evidence, doubts_all & _judge(evidence.sum(axis=1), np.array(False)))


def _evidence(words: Array, offsets: Array) -> list[Array]:
    """By bank: the words that tell something, and the sums of their flags and charges, read either way."""
    swapped = words.byteswap()
    tells = ~_near(has_flag(words & swapped))  # as a quarter of all random words are, and no hit
    tells[1:] &= words[1:] != words[:-1]
    fields = (bits.read(way) * tells for way in (words, swapped) for bits in (FLAG, CHARGE))
    return [sum_runs(tells, offsets), *(sum_runs(field, offsets) for field in fields)]


def _near(is_chosen: Array) -> Array:
    """The blocks of eight words that have a chosen word, and their neighbours."""
    blocks = np.pad(np.packbits(is_chosen), 1)
    return ((blocks[:-2] | blocks[1:-1] | blocks[2:]) > 0).repeat(8)[: len(is_chosen)]


def _judge(evidence: Array, otherwise: Array) -> Array:
    n_words, flags, charge, swapped_flags, swapped_charge = evidence

    def is_wrong(flags: Array, charge: Array, other_flags: Array, other_charge: Array) -> Array:
        has_flags = (10 * flags >= n_words) & (20 * other_flags <= flags)
        wrong: Array = (n_words >= MIN_WORDS_TO_JUDGE) & has_flags & (other_charge <= 1.5 * charge)
        return wrong

    is_right = is_wrong(swapped_flags, swapped_charge, flags, charge)
    is_misread: Array = is_wrong(flags, charge, swapped_flags, swapped_charge) | (otherwise & ~is_right)
    return is_misread
