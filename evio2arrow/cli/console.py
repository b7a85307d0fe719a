"""Results go to standard output. Progress, warnings and errors go to standard error, without tracebacks."""

import errno
import functools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

import typer

from evio2arrow.errors import Evio2ArrowError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from evio2arrow.api import Progress, Result

P = ParamSpec("P")

HAS_ERRORS, FAILED, INTERRUPTED, TERMINATED = 1, 2, 130, 143
LOG_SECONDS = 10
SHOWN_ROWS = 40
PIPE_WIDTH = 400  # a log's lines are not folded


class Terminated(KeyboardInterrupt):
    """SIGTERM, as from Slurm. It ends a command as Ctrl-C does, so no draft stays."""


def terminate(*_: object) -> None:
    raise Terminated


def _drop_output() -> None:
    """What is still buffered would fail again when Python exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(message: object) -> None:
    print(str(message).encode(errors="backslashreplace").decode(), file=sys.stderr)


def show(result: "RenderableType") -> None:
    from rich.console import Console

    console = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else PIPE_WIDTH)
    with console.capture() as capture:
        console.print(result)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()).encode(errors="backslashreplace").decode())


@contextmanager
def saving(
    *outputs: Path | None, reading: Iterable[Path | None] = (), are_tables: bool = False
) -> Iterator[dict[Path, str]]:
    """Refuses at once the outputs that cannot be, and names the others at the end. The block may add sizes."""
    from evio2arrow import api

    api.check_outputs(outputs, reading, are_tables)
    existed, sizes = {path: os.path.lexists(path) for path in outputs if path}, dict[Path, str]()
    yield sizes
    for path, is_replaced in existed.items():
        what = f"{sizes[path]} to " if path in sizes else ""
        say(f"Saved {what}{path}{', replacing the earlier file' * is_replaced}")


def give_rows(result: "Result", output: Path | None, sizes: dict[Path, str]) -> None:
    """To a file, else as a table to a terminal, else as CSV."""
    if output:
        sizes[output] = f"{result.save(output):,} rows"
    elif not sys.stdout.isatty():
        result.write_csv(sys.stdout.buffer)
    elif result.has_rows:
        from evio2arrow.report import terminal

        show(terminal.rows(result.to_arrow(SHOWN_ROWS + 1), SHOWN_ROWS))


def _explain(error: Evio2ArrowError | OSError) -> str:
    if isinstance(error, Evio2ArrowError) or not error.strerror:
        return str(error)
    if error.filename:
        return f"{error.filename}: {error.strerror}."
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return f"{'the output cannot be written: ' * is_full}{error.strerror}."


def plainly(command: Callable[P, int | None]) -> Callable[P, None]:
    """A command returns its exit status."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)  # they are part of the answer
                warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
                status = command(*args, **kwargs)
            sys.stdout.flush()
        except BrokenPipeError:  # `| head` has seen enough
            _drop_output()
            status = 0
        except (Evio2ArrowError, OSError) as error:
            say(f"error: {_explain(error)}")
            status = FAILED
        except MemoryError:
            say("error: there is not enough memory for this. Raise the limit (ulimit -v), or use fewer --workers.")
            status = FAILED
        except KeyboardInterrupt as interruption:
            say("Interrupted. What was finished is kept.")
            status = TERMINATED if isinstance(interruption, Terminated) else INTERRUPTED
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
    bar = bars.Progress(*parts, console=Console(stderr=True), transient=True, refresh_per_second=4)
    task = bar.add_task(label, total=None)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()  # only now, as its thread would keep the workers from being forked

    try:
        yield advance
    finally:
        bar.stop()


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
