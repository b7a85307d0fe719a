"""The command line, a file per command. Heavy libraries are imported only when a command runs."""

import gc
import importlib
import os
import pkgutil
import signal
from typing import Annotated

import typer

import evio2arrow
from evio2arrow.cli.console import plainly, terminate

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for module in pkgutil.iter_modules(__path__):
    # A command is the function that has its file's name.
    if command := getattr(importlib.import_module(f"{__name__}.{module.name}"), module.name, None):
        app.command()(plainly(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"evio2arrow {evio2arrow.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Convert streaming fADC250 EVIO runs to Parquet once, then ask every question as a query.

    Exit status: 0 done; 1 done, but with findings of severity error; 2 the job could not be done.
    """


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use no BLAS, and its idle threads spin at start-up
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")  # Arrow's huge pages take longer to clear than they save
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    signal.signal(signal.SIGTERM, terminate)
    try:
        app(prog_name="evio2arrow")
    finally:
        gc.freeze()  # spares the interpreter a last collection
