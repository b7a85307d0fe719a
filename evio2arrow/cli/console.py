"""Results go to standard output. Progress, warnings and errors go to standard error, without tracebacks."""

import functools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ParamSpec

import typer

from evio2arrow.errors import Evio2ArrowError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from evio2arrow.parallel.workers import Progress

P = ParamSpec("P")

HAS_ERRORS, FAILED, INTERRUPTED = 1, 2, 130
LOG_SECONDS = 10
PIPE_WIDTH = 400  # a log's lines are not folded


def say(message: object) -> None:
    print(str(message).encode(errors="backslashreplace").decode(), file=sys.stderr)


def show(result: "RenderableType") -> None:
    from rich.console import Console

    console = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else PIPE_WIDTH)
    with console.capture() as capture:
        console.print(result)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()).encode(errors="backslashreplace").decode())


def plainly(command: Callable[P, int | None]) -> Callable[P, None]:
    """A command returns its exit status."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
                status = command(*args, **kwargs)
            sys.stdout.flush()
        except BrokenPipeError:  # `| head` has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 0
        except (Evio2ArrowError, OSError) as error:
            is_on_file = isinstance(error, OSError) and error.filename
            say(f"error: {error.filename}: {error.strerror}." if is_on_file else f"error: {error}")  # type: ignore[union-attr]
            status = FAILED
        except KeyboardInterrupt:
            say("Interrupted. What was finished is kept.")
            status = INTERRUPTED
        raise typer.Exit(status or 0)

    return run


@contextmanager
def progress(label: str, in_bytes: bool = True) -> Iterator["Progress"]:
    """A bar in a terminal, and a plain line now and then in a log."""
    if not sys.stderr.isatty():
        yield _log_lines(label, in_bytes)
        return
    from rich import progress as bars
    from rich.console import Console

    amounts: list[Any] = (
        [bars.DownloadColumn(), bars.TransferSpeedColumn()] if in_bytes else [bars.MofNCompleteColumn()]
    )
    parts: list[Any] = [label, bars.BarColumn(), *amounts, bars.TimeRemainingColumn()]
    with bars.Progress(*parts, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=None, visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)


def _log_lines(label: str, in_bytes: bool) -> "Progress":
    started = last_line = time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal last_line
        if done and (now := time.monotonic()) - last_line >= LOG_SECONDS:
            last_line, speed = now, done / (now - started)
            amount = (
                f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB, {speed / 1e6:,.0f} MB/s"
                if in_bytes
                else f"{done:,} of {total:,}"
            )
            say(f"{label}: {amount}, {(total - done) / speed:,.0f} s left")

    return log
