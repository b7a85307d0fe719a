"""The order of a file's rows where its crates do not write in step: one lags, or a frame has several rows."""

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.source.timeline.pace import Pace
from evio2arrow.source.timeline.rows import Rows, counter_step

MIN_DROP_STRIDES = 16  # a clock that goes back by less does not tell two epochs apart
LEVEL_ROWS = 16
MAX_TANGLE_ROWS = 1 << 16


def _previous(rows: Rows) -> Array:
    """For each row, the last one before it with the same streams, or -1."""
    order, previous = np.argsort(rows.streams, kind="stable"), np.full(len(rows.streams), -1)
    previous[order[1:]] = np.where(np.diff(rows.streams[order]) == 0, order[:-1], -1)
    return previous


def turning_points(rows: Rows) -> Array:
    """Marks the rows whose streams go back in their count, since the last row that is marked."""
    previous, is_turn, last = _previous(rows), np.zeros(len(rows.frame), bool), 0
    backs = np.flatnonzero((previous >= 0) & (counter_step(rows.frame - rows.frame[previous]) <= 0))
    for row, before in zip(backs.tolist(), previous[backs].tolist(), strict=True):
        if before >= last:
            ticks = rows.timestamp[before : row + 1]
            are_near = 4 * abs(ticks - ticks[-1]) < ticks[0] - ticks[-1]  # streams that had no row yet may lead
            last = min(row, before + 1 + int(np.flatnonzero(~are_near)[-1]))
            is_turn[last] = True
    return is_turn


def untangled(rows: Rows, pace: Pace) -> Array | None:
    """An order in which the stragglers of an epoch come before the first rows of the next; None if they do."""
    if (rows.streams == rows.streams[0]).all():
        return None
    previous, ticks, done = _previous(rows), rows.timestamp, 0
    least_drop = MIN_DROP_STRIDES * max(pace.stride, 1) * pace.ticks
    order = np.arange(len(ticks))
    for row in np.flatnonzero((previous >= 0) & (ticks[previous] - ticks >= least_drop)).tolist():
        if previous[row] >= done and (tangle := _tangle(ticks, row, max(done, row - MAX_TANGLE_ROWS), least_drop)):
            span, is_new = tangle
            order[span], done = order[span][np.argsort(is_new, kind="stable")], span.stop
    return order if (np.diff(order) < 0).any() else None


def _tangle(ticks: Array, row: int, first: int, least_drop: float) -> tuple[slice, Array] | None:
    """The rows around `row` whose clocks are either where it was or where it fell to, and which are the latter.

    They end where the clock has climbed a quarter of its drop. If the old clock goes on instead, `row` was just late.
    """
    top = np.sort(ticks[max(first, row - LEVEL_ROWS) : row])[-2:][0]  # the highest may be an odd frame's
    if (drop := top - ticks[row]) < least_drop:
        return None
    quarters = (ticks[first : row + MAX_TANGLE_ROWS] - ticks[row]) / drop * 4
    is_low, is_top, at = quarters < 1, abs(quarters - 4) < 1, row - first
    others = np.flatnonzero(~is_low & ~is_top)
    start, stop = others[others < at].max(initial=-1) + 1, others[others > at].min(initial=len(quarters))
    if quarters[min(stop, len(quarters) - 1)] > 3:
        return None
    start += is_top[start:at].argmax() if is_top[start:at].any() else at - start
    return slice(first + start, first + stop), is_low[start:stop]
