"""The frames that an epoch's stripes lack, or in which no stream was live."""

from typing import NamedTuple

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.source.timeline.epochs import ROUTINE_STRIDES, Epoch

Gaps = np.dtype(
    [
        *[("number", "i8"), ("n_frames", "i8"), ("tick", "i8")],  # of the first; the others follow at the stride
        *[("file", "i4"), ("byte_offset", "i8")],  # of the frame after them, or at an end of the one before
        *[("epoch", "i4"), ("is_routine", "?")],
    ]
)


class Present(NamedTuple):
    number: Array
    tick: Array
    file: Array
    byte_offset: Array


class GapFinder:
    """Is given the live frames in ascending windows. It carries each stripe's last frame from one to the next."""

    def __init__(self, epoch: Epoch, index: int, stride: int, period: float, stripes: list[int], is_merged: bool):
        self._epoch, self._index, self._stride, self._period, self._is_merged = epoch, index, stride, period, is_merged
        self._stripes = np.array(stripes, np.int64)
        before = epoch.low.frame + (self._stripes - epoch.low.frame) % stride - stride
        tick = epoch.first_tick + np.rint((before - epoch.low.frame) * period).astype(np.int64)
        file = np.full(len(stripes), epoch.members[0].piece.chunk.file)
        self._last = Present(before, tick, file, np.zeros(len(stripes), np.int64))

    def add(self, live: Present) -> Array:
        stripe = live.number % self._stride
        known = np.flatnonzero(self._stripes.take(self._stripes.searchsorted(stripe), mode="clip") == stripe)
        both = [np.concatenate([last, new[known]]) for last, new in zip(self._last, live, strict=True)]
        order = np.argsort(both[0] % self._stride, kind="stable")
        seen = Present(*(column[order] for column in both))
        is_first = order < len(self._stripes)
        self._last = Present(*(column[np.append(is_first[1:], True)] for column in seen))
        n_frames = np.diff(seen.number) // self._stride - 1
        at = np.flatnonzero((n_frames > 0) & ~is_first[1:])
        is_at_start = seen.number[at] < self._epoch.low.frame
        return self._gaps(seen, at, at + 1, n_frames[at], is_at_start)

    def finish(self) -> Array:
        n_frames = (self._epoch.high.frame - self._last.number) // self._stride
        at = np.flatnonzero(n_frames > 0)
        return self._gaps(self._last, at, at, n_frames[at], np.ones(len(at), bool))

    def _gaps(self, seen: Present, before: Array, beside: Array, n_frames: Array, is_at_edge: Array) -> Array:
        gaps = np.zeros(len(before), Gaps)
        gaps["number"], gaps["n_frames"] = seen.number[before] + self._stride, n_frames
        gaps["tick"] = seen.tick[before] + round(self._stride * self._period)
        gaps["file"], gaps["byte_offset"], gaps["epoch"] = seen.file[beside], seen.byte_offset[beside], self._index
        gaps["is_routine"] = is_at_edge & self._is_merged & (n_frames <= ROUTINE_STRIDES)
        return gaps


def clipped(gaps: Array, starts: Array, step: float, low: float, high: float, stride: int, period: float) -> Array:
    """Those of their frames that lie from `low` to below `high`, on a scale where they begin at `starts`."""
    first, stop = (
        np.clip(np.ceil((edge - starts) / step), 0, gaps["n_frames"]).astype(np.int64) for edge in (low, high)
    )
    inside, n_before = gaps[stop > first], first[stop > first]
    inside["n_frames"] = (stop - first)[stop > first]
    inside["number"] += n_before * stride
    inside["tick"] += np.rint(n_before * stride * period).astype(np.int64)
    return inside
