"""`evio2arrow watch`."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from evio2arrow.cli import options
from evio2arrow.cli.console import FAILED, LOG_SECONDS, say, show

if TYPE_CHECKING:
    from evio2arrow.api import Update


def watch(
    folder: Annotated[str, Argument(metavar="FOLDER", help="Where the raw files, or the runs' folders, appear.")],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="DATASET", help="Default: named after the folder.")
    ] = None,
    last: Annotated[float, Option(metavar="S", help="The seconds of data that the screen shows.")] = 10,
    against: Annotated[str | None, Option(metavar="DATASET", help="A good run. Default: the run's own past.")] = None,
    against_run: Annotated[int | None, Option(min=0, metavar="N", help="Which, if it has several.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Keep this page current.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON per update.")] = False,
    stop_after_idle: Annotated[float | None, Option(metavar="S", help="End when no data has come for so long.")] = None,
    run: Annotated[int | None, Option(min=0, metavar="N", help="Default: from the name, prestart or folder.")] = None,
    dcrb: Annotated[bool, Option("--dcrb", help="Decode the drift chambers into dcrb_hits.")] = False,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> int:
    """Convert a run while it is taken, with its rates and alarms. Ctrl-C ends it."""
    how: dict[str, Any] = {name: value for name, value in locals().items() if name != "as_json"} | {
        "dcrb": dcrb or None
    }
    with _stop_on_signal() as stop:
        from evio2arrow import api

        updates = api.watch(stop=stop, **how)
        final = (_print_json if as_json else _show_screen if sys.stdout.isatty() else _log)(updates)
    problems = [alarm.message for alarm in final.alarms if alarm.name == "problem"]
    for problem in problems:
        say(f"error: {problem}")
    if final.unread_bytes or final.dataset_age_s:
        say(f"warning: {final.dataset} was too far behind to be completed now. Run `watch` or `convert` to go on.")
    return FAILED if problems else 0


@contextmanager
def _stop_on_signal() -> Iterator[Event]:
    """The first lets the dataset be completed. A second one interrupts, as in any other command."""
    stop, usual = Event(), {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def ask_to_stop(*_: object) -> None:
        restore()
        stop.set()

    for number in usual:
        signal.signal(number, ask_to_stop)
    try:
        yield stop
    finally:
        restore()


def _print_json(updates: Iterator["Update"]) -> "Update":
    for update in updates:
        print(update.to_json(), flush=True)
    return update


def _show_screen(updates: Iterator["Update"]) -> "Update":
    from rich.live import Live

    with Live(auto_refresh=False, vertical_overflow="crop") as screen:
        for update in updates:
            screen.update(update, refresh=True)
    return update


def _log(updates: Iterator["Update"]) -> "Update":
    """The screen now and then, and whenever an alarm comes or goes."""
    shown, shown_at = None, 0.0
    for update in updates:
        alarms = [(alarm.name, alarm.roc, alarm.port, alarm.channel) for alarm in update.alarms]
        if alarms != shown or update.is_final or time.monotonic() - shown_at >= LOG_SECONDS:
            shown, shown_at = alarms, time.monotonic()
            show(update)
            print(flush=True)
    return update
