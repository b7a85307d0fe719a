"""Slices that occur again in an epoch. Those that hold the same are copies; the others are kept, and kept apart."""

from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, run_starts, spread
from evio2arrow.source.timeline.epochs import AreCopies
from evio2arrow.source.timeline.rows import FrameRows, Rows


class Repeats(NamedTuple):
    row: Array
    original: Array  # the row that has the slice first
    is_copy: Array
    has_split_frames: bool  # the slices of one frame stand in several rows


def find_repeats(frames: FrameRows, rows: Rows, numbers: Array, is_odd: Array, are_copies: AreCopies) -> Repeats:
    """The rows are in the order of their numbers, and then of the files."""
    is_shared = np.zeros(len(numbers) + 1, bool)
    is_shared[1:-1] = numbers[1:] == numbers[:-1]
    shared = np.flatnonzero(is_shared[1:] | is_shared[:-1])
    if not len(shared):
        return Repeats(shared, shared, np.zeros(0, bool), False)
    codes, starts, sizes = frames.codes(rows.streams[shared])
    # The row with the most slices is the original, unless its number is a guess.
    rank = np.lexsort((-sizes, is_odd[shared], numbers[shared]))
    shared, starts, sizes = shared[rank], starts[rank], sizes[rank]
    owner, at = spread(starts, sizes)
    slices = (numbers[shared] - numbers[0])[owner] << 20 | codes[at]
    order = np.argsort(slices, kind="stable")
    firsts = run_starts(slices[order])
    owner = owner[order]
    first_owner = owner[firsts].repeat(np.diff(firsts, append=len(order)))
    is_again = owner != first_owner
    n_again, original = np.bincount(owner[is_again], minlength=len(shared)), np.zeros(len(shared), np.int64)
    original[owner[is_again]] = first_owner[is_again]
    again = np.flatnonzero(n_again)
    row, first = shared[again], shared[original[again]]
    is_copy = (n_again[again] == sizes[again]) & (is_odd[row] == is_odd[first])
    comparable = np.flatnonzero(is_copy)
    is_copy[comparable] = are_copies(rows.at(first[comparable]), rows.at(row[comparable]))
    return Repeats(row, first, is_copy, len(shared) - len(again) > len(run_starts(numbers[shared])))
