"""Poll, count what is new, judge it, tell; and again."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from threading import Event, main_thread
from typing import Any, NamedTuple

from evio2arrow.errors import warn
from evio2arrow.pipeline.follow import Follower
from evio2arrow.pipeline.growing import Piece
from evio2arrow.shift.live_page import LivePage
from evio2arrow.shift.monitor import STALLED_SECONDS, Monitor
from evio2arrow.shift.update import Alarm, Update

POLL_SECONDS, STEP_SECONDS, UPDATE_SECONDS = 0.1, 0.5, 1.0
MOST_AGE_SECONDS, MOST_BYTES_AT_STOP = 30.0, 1 << 30
LOSING_SECONDS = 6.0  # longer than a live writer's window, which comes all at once
MOST_UNREAD_SECONDS = 2.0
MOST_RUNS = 4  # that are remembered


class Backlog(NamedTuple):
    at: float
    n_unread: int  # bytes
    n_read: int


class Loop:
    def __init__(
        self, folder: str, follower: Follower, new_monitor: Callable[[int, bool], Monitor], page: LivePage | None
    ) -> None:
        self._folder, self._follower, self._rounds, self._page = folder, follower, follower.rounds, page
        self._new_monitor = new_monitor
        self._monitors: dict[int, Monitor] = {}
        self._run: int | None = None  # of the last step
        self._put_off: Piece | None = None  # the first of another run
        self._stepped_at = time.monotonic() - STEP_SECONDS
        self._backlog: deque[Backlog] = deque()  # empty once all is read

    def updates(self, stop: Event, idle_s: float | None) -> Iterator[Update]:
        try:
            yield from self._follow(stop, idle_s)
        except (KeyboardInterrupt, GeneratorExit):
            if not self._is_far_behind and main_thread().is_alive():  # at exit, Python starts no more threads
                self._follower.finish()
            raise
        if not (stop.is_set() and self._is_far_behind):
            self._finish()
        yield self._update(is_final=True)

    def _follow(self, stop: Event, idle_s: float | None) -> Iterator[Update]:
        told_at = 0.0
        while not stop.is_set():
            self._follower.poll()
            is_due = bool(self._backlog) or time.monotonic() - self._stepped_at >= STEP_SECONDS
            if (is_due and self._step()) or time.monotonic() - told_at >= UPDATE_SECONDS:
                told_at = time.monotonic()
                yield self._update()
            elif not self._has_unread and idle_s is not None and self._follower.idle_s >= idle_s:
                return
            else:
                time.sleep(POLL_SECONDS)

    def _finish(self) -> None:
        self._follower.poll(is_last=True)
        while self._step():
            pass
        self._follower.finish()
        if self._page and self._run is not None:
            self._page.finish(self._run)

    @property
    def _has_unread(self) -> bool:
        return self._follower.has_unread or self._put_off is not None

    @property
    def _is_losing_ground(self) -> bool:
        """A backlog that shrinks, as after a late start, is no alarm. Nor is one that is read in a moment."""
        if not self._backlog:
            return False
        first, last = self._backlog[0], self._backlog[-1]
        is_large = last.n_unread * (last.at - first.at) >= MOST_UNREAD_SECONDS * (last.n_read - first.n_read)
        return last.at - first.at >= LOSING_SECONDS and last.n_unread >= first.n_unread and is_large

    @property
    def _is_far_behind(self) -> bool:
        """Then whoever asks to stop would have to wait too long."""
        return self._follower.unread_bytes > MOST_BYTES_AT_STOP or self._rounds.age_s > MOST_AGE_SECONDS

    @property
    def _is_stalled(self) -> bool:
        return min(self._follower.idle_s, time.monotonic() - self._stepped_at) > STALLED_SECONDS

    def _step(self) -> bool:
        """Says whether there was anything to count."""
        began_at, first, self._put_off = time.monotonic(), self._put_off or self._follower.next_piece(), None
        for run in self._follower.take_resumed_runs()[-MOST_RUNS:]:
            self._show(run, self._new_monitor(run, True))
        if first:
            monitor = self._monitors.pop(first.run, None) or self._new_monitor(first.run, False)
            self._show(first.run, monitor)
            monitor.add(self._gather([first], monitor, began_at + STEP_SECONDS))
            self._stepped_at = began_at
        self._note_backlog()
        return first is not None

    def _note_backlog(self) -> None:
        self._backlog.append(Backlog(now := time.monotonic(), self._follower.unread_bytes, self._follower.n_read))
        while len(self._backlog) > 1 and self._backlog[1].at <= now - LOSING_SECONDS:
            self._backlog.popleft()
        if not self._has_unread:
            self._backlog.clear()

    def _show(self, run: int, monitor: Monitor) -> None:
        self._run, self._monitors = run, dict([*self._monitors.items(), (run, monitor)][-MOST_RUNS:])

    def _gather(self, pieces: list[Piece], monitor: Monitor, until: float) -> list[Piece]:
        while time.monotonic() < until and not monitor.is_enough(pieces) and (piece := self._follower.next_piece()):
            if piece.run != pieces[0].run:
                self._put_off = piece
                break
            pieces.append(piece)
        return pieces

    def _update(self, is_final: bool = False) -> Update:
        alarms = list(self._own_alarms())
        figures: dict[str, Any] = {"unread_bytes": self._follower.unread_bytes, "dataset_age_s": self._rounds.age_s}
        while self._rounds.remarks:
            warn(self._rounds.remarks.pop(0))
        if self._run is not None:
            monitor = self._monitors[self._run]
            monitor.settle(takes_all=(is_final or self._is_stalled) and not self._has_unread)
            figures, alarms = figures | monitor.figures(), [*alarms, *monitor.alarms()]
            if self._page and not is_final:
                self._page.keep_current(self._run, self._rounds.n_ended)
        return Update(self._folder, str(self._rounds.root), self._run, alarms=alarms, is_final=is_final, **figures)

    def _own_alarms(self) -> Iterator[Alarm]:
        problems = [*self._follower.problems, *self._rounds.problems, *(self._page.problems if self._page else ())]
        yield from (Alarm("problem", problem) for problem in dict.fromkeys(problems))
        if self._is_losing_ground:
            unread = f"{self._follower.unread_bytes / 1e6:,.0f} MB"
            yield Alarm("behind", f"not keeping up: {unread} wait on the disk; none is lost")
        elif self._rounds.age_s > MOST_AGE_SECONDS and self._follower.idle_s < STALLED_SECONDS:
            yield Alarm("behind", f"not keeping up: the dataset is {self._rounds.age_s:,.0f} s behind; nothing is lost")
        if self._is_stalled:
            yield Alarm("no_data", f"no data has come for {self._follower.idle_s:,.0f} s")
