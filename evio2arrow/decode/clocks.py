"""Each ROC's own counter and clock: how they stand to the frame builder's, and how long its frames are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array, run_starts, sum_by
from evio2arrow.evio import words as w
from evio2arrow.evio.tree import Tree

STEADY_BANKS = 8  # so many of a stream's in a row, or half of all that it has, are no accident
FADC_SPAN_TICKS = 1 << 16  # an fADC250 hit's time ends at 65,532 ns
JITTER = 0.01


class Offset(NamedTuple):
    """What a ROC steadily reads more than the frame builder."""

    roc: int
    frames: int
    ticks: int


def _streams(tree: Tree, chosen: Array) -> Iterator[tuple[int, Array]]:
    """The ROC of each stream, and its chosen ROC banks in the order of the file."""
    banks = np.flatnonzero(chosen)
    header = tree.roc_header[banks]
    streams = w.TAG.pack(w.TAG.read(header)) | w.STREAM_MASK.read(header)
    order = np.argsort(streams, kind="stable")
    firsts = run_starts(streams[order])
    return zip(w.TAG.read(streams[order[firsts]]).tolist(), np.split(banks[order], firsts[1:]), strict=False)


def differences(tree: Tree) -> tuple[Array, Array]:
    """For each ROC bank, its frame number and its timestamp less those of its frame."""
    own, frame = tree.roc_info, tree.frame_info
    return own.frame - frame.frame[tree.roc_frame], own.timestamp - frame.timestamp[tree.roc_frame]


def steady_offsets(tree: Tree) -> Iterator[Offset]:
    """The builder's timestamp is the mean of those present, so a difference from it is steady only in being there."""
    frames, ticks = differences(tree)
    has_clock = tree.roc_info.has_clock
    if not (has_clock & (frames | ticks != 0)).any():
        return
    is_apart = _timestamps_differ(tree)
    has_company = sum_by(tree.roc_frame, has_clock, len(tree.frame_header))[tree.roc_frame] > 1
    for roc, banks in _streams(tree, has_clock):
        yield from (Offset(roc, int(frames[bank]), 0) for bank in _steady(banks, frames) if frames[bank])
        is_off = is_apart[banks] & (ticks[banks] != 0)
        for bank in _steady(banks[has_company[banks]], frames, is_off[has_company[banks]]):
            yield Offset(roc, int(frames[bank]), int(ticks[bank]))


def _steady(banks: Array, frames: Array, chosen: Array | bool = True) -> list[int]:
    """The first of each long row of chosen banks that share an offset of the counter."""
    keys = 2 * frames[banks] + chosen
    firsts = run_starts(keys)
    is_long = np.diff(firsts, append=len(banks)) >= max(2, min(STEADY_BANKS, len(banks) // 2))
    return list(banks[firsts[is_long & (keys[firsts] % 2 == 1)]])


def _timestamps_differ(tree: Tree) -> Array:
    """For each ROC bank, whether the ROC banks of its frame differ in their timestamps."""
    has_clock = tree.roc_info.has_clock
    frame, timestamp = tree.roc_frame[has_clock], tree.roc_info.timestamp[has_clock]
    differ = np.zeros(len(tree.frame_header), bool)
    differ[frame[1:][(frame[1:] == frame[:-1]) & (timestamp[1:] != timestamp[:-1])]] = True
    of_banks: Array = differ[tree.roc_frame]
    return of_banks


def long_frames(tree: Tree) -> dict[int, int]:
    """The ROCs whose frames are longer than an fADC250's can be, each with that length in ticks.

    Most steps must agree on it, and at least two, so that no gap, restart or wild timestamp passes for one.
    """
    lengths = {}
    info = tree.roc_info
    phase = info.timestamp - FADC_SPAN_TICKS * info.frame
    for roc, banks in _streams(tree, info.has_clock) if (phase != phase[:1]).any() else ():
        n_frames, ticks = np.diff(info.frame[banks]), np.diff(info.timestamp[banks])
        steps = ticks[n_frames != 0] / n_frames[n_frames != 0]
        if np.count_nonzero(steps > FADC_SPAN_TICKS * (1 + JITTER)) > max(len(steps) // 2, 1):
            usual = np.sort(steps)[len(steps) // 2]
            if usual < 1 << 32 and np.count_nonzero(abs(steps - usual) <= JITTER * usual) > len(steps) // 2:
                lengths[roc] = round(usual)
    return lengths
