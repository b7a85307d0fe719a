"""From the options of `watch` to its loop. What is wrong with them is refused before anything is converted."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from threading import Event

from evio2arrow.errors import InputError, UsageError, is_number
from evio2arrow.parallel.workers import count_workers
from evio2arrow.pipeline.follow import following
from evio2arrow.pipeline.rounds import Rounds
from evio2arrow.shift.live_page import LivePage
from evio2arrow.shift.loop import Loop
from evio2arrow.shift.monitor import Monitor
from evio2arrow.shift.reference import channels_of
from evio2arrow.shift.update import Update
from evio2arrow.source.door import Places, Request, locate_all, open_source
from evio2arrow.source.selection import check_tick
from evio2arrow.store.catalog import is_dataset
from evio2arrow.store.location import Local, PathLike, locate

GRACE_SECONDS = 2.0  # for a writer that is started at the same moment to make the folder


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
    root, good = Local(f"{place.name}.parquet") if output is None else locate(output), None
    if against is not None:
        request = Request(locate_all(against), run=against_run, workers=workers, run_option="--against-run")
        good = channels_of(open_source(request, one_run=True), tick_ns)
    elif against_run is not None:
        raise UsageError("--against-run needs --against.")
    page = LivePage(root, report, tick_ns) if report else None

    def new_monitor(run: int, is_resumed: bool) -> Monitor:
        past = open_source(Request((root,), run=run, workers=workers)) if is_resumed else None
        return Monitor(last, tick_ns, good, past)

    def updates() -> Iterator[Update]:
        with following(place, run, Rounds(root, dcrb, workers)) as follower, page.running() if page else nullcontext():
            yield from Loop(str(place), follower, new_monitor, page).updates(stop or Event(), stop_after_idle)

    return updates()


def _refuse_wrong(last: float, stop_after_idle: float | None, run: int | None) -> None:
    if not is_number(last, 1e-6, 1e6):
        raise UsageError(f"--last is a positive number of seconds, not {last!r}.")
    if stop_after_idle is not None and not is_number(stop_after_idle, 0):
        raise UsageError(f"--stop-after-idle is a number of seconds, not {stop_after_idle!r}.")
    if run is not None and not is_number(run, 0, 2**62, whole=True):
        raise UsageError(f"A run is a whole number, not {run!r}.")


def _folder(folder: PathLike) -> Local:
    place, *others = locate_all(folder)
    if others or not isinstance(place, Local):
        raise UsageError(f"Only one folder, of a file system, can be watched; not {folder!r}.")
    if not place.path.exists():
        time.sleep(GRACE_SECONDS)
    if not place.path.is_dir():
        raise InputError(f"{place} is a file; name its folder." if place.path.exists() else f"{place} does not exist.")
    if is_dataset(place):
        raise InputError(f"{place} is a dataset, not raw data.")
    return place
