"""The counts that a run's newest are compared with: another run's, or those of its own past."""

from collections import deque

import numpy as np
import pyarrow as pa

from evio2arrow.arrays import Array, to_numpy
from evio2arrow.shift.boards import COLUMNS, Boards, Step, ratio, widened
from evio2arrow.source.source import Source

RECENT_SECONDS, RECENT_SHARE, MOST_RECENT_STEPS = 1.0, 0.2, 4
NEXT_TO_NONE = 1e-6  # hits; keeps the live time of a channel that had none


def channels_of(source: Source, tick_ns: float) -> pa.Table:
    return source.engine.table(f"""SELECT roc, stream, port, channel, n_hits, live_time_s::DOUBLE AS live_time_s
        FROM channels(tick_ns := {tick_ns!r}) JOIN (
            SELECT roc, port, arg_max(stream, n_words) AS stream FROM ports WHERE module_id = 0 GROUP BY ALL
        ) USING (roc, port)""")


class Reference:
    """Its arrays go by board, column, and then hits and live time. The recent steps are not yet part of the past."""

    def __init__(self, boards: Boards, channels: pa.Table | None, is_fixed: bool) -> None:
        self._boards = boards
        self._recent: deque[tuple[Array, Array]] = deque()  # each with whether it may become that
        places = boards.places(channels) if channels else None
        self._past = np.zeros((len(boards), len(COLUMNS), 2))
        if channels:
            counted = [to_numpy(channels[name]) for name in ("n_hits", "live_time_s")]
            self._past[places, to_numpy(channels["channel"])] = np.transpose(counted)
        self._is_fixed = (self._past[..., 1] > 0) & is_fixed

    def add(self, step: Step) -> None:
        counts, n_boards = step.counts.sum(axis=0), len(self._boards)
        self._past, self._is_fixed = widened(self._past, n_boards), widened(self._is_fixed, n_boards)
        self._recent = deque((widened(sums, n_boards), widened(is_sound, n_boards)) for sums, is_sound in self._recent)
        sums = np.stack(np.broadcast_arrays(counts, step.live_s.sum(axis=0)[:, None]), axis=2)
        self._recent.append((sums, ~self._is_fixed))
        while self._has_spare_step():
            sums, is_sound = self._recent.popleft()
            self._past += sums * is_sound[..., None]

    def _has_spare_step(self) -> bool:
        wanted_s = min(RECENT_SECONDS, RECENT_SHARE * _seconds(self._past))
        is_enough = len(self._recent) > 1 and _seconds(self.recent - self._recent[0][0]) >= wanted_s
        return is_enough or len(self._recent) > MOST_RECENT_STEPS

    @property
    def recent(self) -> Array:
        recent: Array = np.sum([sums for sums, _ in self._recent], axis=0)
        return recent

    @property
    def n_hits(self) -> Array:
        return np.where(self._past[..., 1] > 0, np.maximum(self._past[..., 0], NEXT_TO_NONE), 0)

    @property
    def rates_hz(self) -> Array:
        return ratio(self.n_hits, self._past[..., 1])

    def leave_out(self, is_faulty: Array) -> None:
        """What these channels had recently never becomes their past."""
        for _, is_sound in self._recent:
            is_sound &= ~is_faulty

    def forget_recent(self, is_chosen: Array) -> None:
        for sums, _ in self._recent:
            sums[is_chosen] = 0

    def start_anew(self, has_risen: Array) -> Array:
        """Says which do. Another run's counts stay."""
        is_anew: Array = has_risen & ~self._is_fixed
        self._past[is_anew] = 0
        self.forget_recent(is_anew)
        return is_anew


def _seconds(sums: Array) -> float:
    return float(sums[..., 1].max(initial=0))
