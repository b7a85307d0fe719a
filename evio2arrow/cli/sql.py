"""`evio2arrow sql`."""

import os
import re
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evio2arrow.cli import options
from evio2arrow.cli.console import give_rows, saving
from evio2arrow.errors import UsageError

HELP = (
    "Datasets, then DuckDB SQL: itself, a .sql file, or - for standard input. Without it, lists the tables and macros."
)


def sql(
    words: Annotated[list[str], Argument(metavar="DATASET... [QUERY]", help=HELP)],
    output: options.ResultFile = None,
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    cabling: Annotated[Path | None, Option(metavar="FILE", help="A translation table, as the table `cabling`.")] = None,
    calibration: Annotated[Path | None, Option(metavar="FILE", help="Offsets, as the table `calibration`.")] = None,
    script: Annotated[bool, Option("--script", help="Print a script for `duckdb -init`.")] = False,
    tick_ns: Annotated[float, Option(metavar="NS", help="The length of a timestamp tick, for --time.")] = 1.0,
    workers: options.Workers = None,
) -> None:
    """Run a query. A terminal gets a table, and a pipe gets all rows as CSV."""
    from evio2arrow import api

    has_query = len(words) > 1 and not api.is_dataset(words[-1])
    data = api.open(words[: len(words) - has_query], run, workers=workers)
    data = data.select(frames=frames, time=time, rocs=rocs, tick_ns=tick_ns)
    if script:
        print(data.script())
    elif not has_query:
        _list(*data.describe())
    else:
        with saving(output, reading=[cabling, calibration]) as sizes:
            tables = {"cabling": api.read_cabling(cabling)} if cabling else {}
            tables |= {"calibration": api.read_calibration(calibration, cabling)} if calibration else {}
            give_rows(data.query(_query_text(words[-1]), **tables), output, sizes)


def _query_text(word: str) -> str:
    is_file = os.path.isfile(word) or re.fullmatch(r"\S+\.sql", word, re.IGNORECASE)  # noqa: PTH113 (any length)
    try:
        return sys.stdin.read() if word == "-" else Path(word).read_text("utf-8-sig") if is_file else word
    except UnicodeDecodeError:
        raise UsageError(f"{word} is not UTF-8 text.") from None


def _list(tables: dict[str, list[str]], macros: dict[str, str]) -> None:
    width = shutil.get_terminal_size().columns
    for heading, entries in (
        ("Tables", {name: ", ".join(each) for name, each in tables.items()}),
        ("\nMacros", macros),
    ):
        print(heading)
        for head, text in entries.items():
            print(textwrap.fill(head, width, initial_indent="  ", subsequent_indent="    "))
            print(textwrap.fill(text, width, initial_indent=" " * 6, subsequent_indent=" " * 6))
