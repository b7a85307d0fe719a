"""How a run's counter and clock usually advance."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from evio2arrow.arrays import Array, distinct
from evio2arrow.source.timeline.rows import FrameRows, Rows, counter_step, joined

MAX_GAP_FRAMES = 1_000_000  # as in the lab's monitor, a longer jump is a restart
USUAL_PERIOD_TICKS = 65536  # places the frames of a run whose clock tells nothing
MAX_PERIOD_TICKS = 1 << 40


class Pace(NamedTuple):
    period: float  # the median of the ticks per frame; 0 if the clock never advances
    stride: int  # the most common step between the frame numbers of a file

    @property
    def ticks(self) -> float:
        return self.period or USUAL_PERIOD_TICKS

    def keeps_step(self, n_frames: Any, n_ticks: Any) -> Any:
        """Whether the clock moved as far as the counter did, forward or back."""
        is_near = abs(n_ticks - n_frames * self.ticks) <= self.ticks * (0.5 + abs(n_frames) / 1000)
        return is_near & (abs(n_frames) <= MAX_GAP_FRAMES)

    def goes_forward(self, n_frames: Any, n_ticks: Any) -> Any:
        return (n_frames > 0) & (n_frames <= MAX_GAP_FRAMES) & (n_ticks > 0) & (n_ticks <= MAX_GAP_FRAMES * self.ticks)


def steps(rows: Rows) -> tuple[Array, Array]:
    """From each row to the next: frames and ticks."""
    return counter_step(np.diff(rows.frame)), np.diff(rows.timestamp).astype(float)


def find_pace(frames: FrameRows) -> Pace:
    """Steps between files count only if no file has two frames."""
    pace = _pace_of(frames[chunk] for chunk in frames.chunks)
    if not pace.stride and len(frames.chunks) > 1:
        firsts = joined([frames[chunk].at(slice(1)) for chunk in frames.chunks])
        return _pace_of([firsts.at(np.argsort(firsts.frame))])
    return pace


def _pace_of(chunks: Iterable[Rows]) -> Pace:
    periods, strides = Counter[float](), Counter[int]()
    for rows in chunks:
        n_frames, n_ticks = steps(rows)
        ratios = n_ticks[n_frames > 0] / n_frames[n_frames > 0]
        _count(periods, ratios[(ratios > 0) & (ratios < MAX_PERIOD_TICKS)])
        is_shuffled = 10 * np.count_nonzero(n_frames <= 0) > max(len(n_frames), 20)  # as where a frame has several rows
        sizes = np.diff(distinct(rows.frame)) if is_shuffled else n_frames[n_frames > 0]
        _count(strides, sizes[sizes <= MAX_GAP_FRAMES])
    return Pace(_median(periods), min(strides, key=lambda size: (-strides[size], size), default=0))


def _count(counter: Counter[Any], values: Array) -> None:
    kinds, counts = np.unique(values, return_counts=True)
    counter.update(dict(zip(kinds.tolist(), counts.tolist(), strict=True)))


def _median(counter: Counter[float]) -> float:
    if not counter:
        return 0.0
    values = sorted(counter)
    ends = np.cumsum([counter[value] for value in values])
    low, high = ends.searchsorted([(ends[-1] - 1) // 2, ends[-1] // 2], "right")
    return float(values[low] + values[high]) / 2
