"""The loop of `watch`: poll, count what is new, judge it, and let the dataset follow."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Event, main_thread

from evio2arrow.errors import InputError, UsageError, is_number, warn
from evio2arrow.parallel.workers import count_workers
from evio2arrow.pipeline.follow import Follower, following
from evio2arrow.pipeline.growing import Piece
from evio2arrow.pipeline.rounds import Rounds
from evio2arrow.shift.live_page import LivePage
from evio2arrow.shift.monitor import STALLED_SECONDS, Monitor
from evio2arrow.shift.reference import channels_of
from evio2arrow.shift.update import Alarm, Update
from evio2arrow.source.door import Places, Request, locate_all, open_source
from evio2arrow.source.selection import check_tick
from evio2arrow.store.catalog import is_dataset
from evio2arrow.store.location import Local, Location, PathLike, locate

POLL_SECONDS, STEP_SECONDS, UPDATE_SECONDS = 0.1, 0.5, 1.0
# A step is a small share of the run so far and of the last seconds, so that a fault shows even in a backlog.
STEP_SHARE, LEAST_STEP_FRAMES, MOST_STEP_FRAMES, MOST_STEP_BANKS = 0.25, 16, 1 << 16, 1 << 18
MOST_AGE_SECONDS = 30.0
MOST_BYTES_AT_STOP = 1 << 30
MOST_RUNS = 4  # that are remembered


def watch_folder(
    folder: PathLike,
    output: PathLike | None = None,
    *,
    last: float = 10.0,
    against: Places | None = None,
    against_run: int | None = None,
    report: PathLike | None = None,
    stop_after_idle: float | None = None,
    stop: Event | None = None,
    run: int | None = None,
    dcrb: bool | None = None,
    tick_ns: float = 1.0,
    workers: int | None = None,
) -> Iterator[Update]:
    """Goes on until `stop` is set, or for as long as it is iterated. However it ends, the dataset is completed."""
    _refuse_wrong(last, stop_after_idle, run)
    place, tick_ns, workers = _folder(folder), check_tick(tick_ns), count_workers(workers)
    root = Local(f"{place.name}.parquet") if output is None else locate(output)
    request = (
        None
        if against is None
        else Request(locate_all(against), run=against_run, workers=workers, run_option="--against-run")
    )
    reference = channels_of(open_source(request, one_run=True), tick_ns) if request else None

    def new_monitor(run: int, is_resumed: bool) -> Monitor:
        if not is_resumed:
            return Monitor(last, tick_ns, reference, is_fixed=True)
        source = open_source(Request((root,), run=run, workers=workers))
        monitor = Monitor(last, tick_ns, reference or channels_of(source, tick_ns), is_fixed=reference is not None)
        if totals := source.engine.rows("SELECT n_frames, n_hits FROM live_time()"):
            (monitor.n_frames, monitor.n_hits), monitor.n_lost_frames = (
                totals[0],
                source.tally(run).counts["missing_frames"],
            )
        return monitor

    page = LivePage(root, report, tick_ns) if report else None

    def updates() -> Iterator[Update]:
        with ExitStack() as stack:
            follower = stack.enter_context(following(place, run, Rounds(root, dcrb, workers)))
            watch = _Watch(str(place), follower, new_monitor, page and stack.enter_context(page.running()))
            yield from watch.updates(stop or Event(), stop_after_idle)

    return updates()


def _refuse_wrong(last: float, stop_after_idle: float | None, run: int | None) -> None:
    if not is_number(last, 1e-6, 1e6):
        raise UsageError(f"--last is a positive number of seconds, not {last!r}.")
    if stop_after_idle is not None and not is_number(stop_after_idle, 0):
        raise UsageError(f"--stop-after-idle is a number of seconds, not {stop_after_idle!r}.")
    if run is not None and not is_number(run, 0, 2**62, whole=True):
        raise UsageError(f"A run is a whole number, not {run!r}.")


def _folder(folder: PathLike) -> Local:
    place: Location = locate_all(folder)[0]
    if not isinstance(place, Local):
        raise UsageError(f"{place}: only a folder of a file system can be watched.")
    if not place.path.is_dir():
        raise InputError(f"{place} is a file; name its folder." if place.path.exists() else f"{place} does not exist.")
    if is_dataset(place):
        raise InputError(f"{place} is a dataset, not raw data.")
    return place


@dataclass
class _Watch:
    folder: str
    follower: Follower
    new_monitor: Callable[[int, bool], Monitor]
    page: LivePage | None

    def __post_init__(self) -> None:
        self._monitors: dict[int, Monitor] = {}  # the last is that of the run which is shown
        self._put_off: Piece | None = None
        self._read_all_at = time.monotonic()

    def updates(self, stop: Event, idle_s: float | None) -> Iterator[Update]:
        follower = self.follower
        try:
            yield from self._follow(stop, idle_s)
        except (KeyboardInterrupt, GeneratorExit):
            if not self._is_far_behind and main_thread().is_alive():  # at exit, Python starts no more threads
                follower.finish()
            raise
        if not (stop.is_set() and self._is_far_behind):
            follower.poll(is_last=True)
            while self._step():
                self._settle()
            follower.finish()
            if self.page and self._monitors:
                self.page.finish(list(self._monitors)[-1])
        yield self._update(is_final=True)

    @property
    def _is_far_behind(self) -> bool:
        """Then whoever asks to stop would have to wait too long."""
        return self.follower.unread_bytes > MOST_BYTES_AT_STOP or self.follower.rounds.age_s > MOST_AGE_SECONDS

    def _settle(self, takes_all: bool = False) -> None:
        for monitor in list(self._monitors.values())[-1:]:
            monitor.settle(takes_all or (self.follower.idle_s > STALLED_SECONDS and not self.follower.has_unread))

    def _follow(self, stop: Event, idle_s: float | None) -> Iterator[Update]:
        follower, stepped_at, told_at = self.follower, 0.0, 0.0
        while not stop.is_set():
            follower.poll()
            is_due = time.monotonic() - stepped_at >= STEP_SECONDS or self._read_all_at < stepped_at
            began_at, has_stepped = time.monotonic(), is_due and self._step()
            stepped_at = began_at if has_stepped else stepped_at
            if not (is_busy := follower.has_unread or self._put_off) or not is_due:
                self._read_all_at = time.monotonic()
            if has_stepped or time.monotonic() - told_at >= UPDATE_SECONDS:
                told_at = time.monotonic()
                yield self._update()
            elif not is_busy and idle_s is not None and follower.idle_s >= idle_s:
                return
            elif not (is_busy and is_due):
                time.sleep(POLL_SECONDS)

    def _step(self) -> bool:
        """Says whether there was anything to count."""
        pieces, self._put_off = list(filter(None, [self._put_off or self.follower.next_piece()])), None
        for run in self.follower.take_resumed_runs()[-MOST_RUNS:]:
            self._monitors[run] = self.new_monitor(run, True)
        if not pieces:
            return False
        run, until = pieces[0].run, time.monotonic() + STEP_SECONDS
        monitor = self._monitors.pop(run, None) or self.new_monitor(run, False)
        self._monitors = dict([*self._monitors.items(), (run, monitor)][-MOST_RUNS:])
        while time.monotonic() < until and not _is_enough(pieces, monitor) and (piece := self.follower.next_piece()):
            if piece.run != run:
                self._put_off = piece
                break
            pieces.append(piece)
        monitor.add(pieces)
        return True

    def _update(self, is_final: bool = False) -> Update:
        follower, run, figures, alarms = self.follower, None, {}, list(self._own_alarms(is_final))
        while follower.rounds.remarks:
            warn(follower.rounds.remarks.pop(0))
        if self._monitors:
            run, monitor = list(self._monitors.items())[-1]
            self._settle(is_final)
            figures, alarms = monitor.figures(), [*alarms, *monitor.alarms()]
        if self.page and run is not None and not is_final:
            self.page.keep_current(run, follower.rounds.n_ended)
        lag = {"unread_bytes": follower.unread_bytes, "dataset_age_s": follower.rounds.age_s}
        return Update(self.folder, str(follower.rounds.root), run, **figures, **lag, alarms=alarms, is_final=is_final)  # type: ignore[arg-type]

    def _own_alarms(self, is_final: bool) -> Iterator[Alarm]:
        follower = self.follower
        problems = [*follower.problems, *follower.rounds.problems, *(self.page.problems if self.page else ())]
        yield from (Alarm("problem", problem) for problem in dict.fromkeys(problems))
        behind_s = time.monotonic() - self._read_all_at
        if follower.has_unread and (behind_s > STALLED_SECONDS or is_final):
            yield Alarm(
                "behind", f"not keeping up: {follower.unread_bytes / 1e6:,.0f} MB wait on the disk; none is lost"
            )
        elif follower.rounds.age_s > MOST_AGE_SECONDS:
            yield Alarm("behind", f"not keeping up: the dataset is {follower.rounds.age_s:,.0f} s behind; none is lost")
        elif follower.idle_s > STALLED_SECONDS and not follower.has_unread:
            yield Alarm("no_data", f"no data has come for {follower.idle_s:,.0f} s")


def _is_enough(pieces: list[Piece], monitor: Monitor) -> bool:
    n_frames = sum(len(piece.frames) for piece in pieces)
    n_banks = sum(len(rows) for piece in pieces for rows in piece.scalers)
    return n_banks >= MOST_STEP_BANKS or n_frames >= min(
        max(STEP_SHARE * monitor.n_events, LEAST_STEP_FRAMES), MOST_STEP_FRAMES
    )
