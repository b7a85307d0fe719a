"""`evio2arrow sql`."""

import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evio2arrow.cli import options
from evio2arrow.cli.console import say

if TYPE_CHECKING:
    from evio2arrow.engine.connection import Engine
    from evio2arrow.source.tables import StoredSource

SHOWN_ROWS = 40


def sql(
    dataset: options.DatasetPath,
    query: Annotated[
        str | None, Argument(metavar="[QUERY]", help="DuckDB SQL. Without it, lists the tables and macros.")
    ] = None,
    output: options.ResultFile = None,
    run: options.Run = None,
    script: Annotated[bool, Option("--script", help="Print a script for `duckdb -init`.")] = False,
    workers: options.Workers = None,
) -> None:
    """Run a query. A terminal gets a table, and a pipe gets all rows as CSV."""
    from evio2arrow.source.door import open_dataset, warn_of_unfinished

    source = open_dataset(dataset, run, workers=workers)
    warn_of_unfinished(source.catalog, run)
    if script:
        print(source.script())
    elif query is None:
        _list_tables_and_macros(source)
    else:
        give_result(source.engine_for(query), query, output)


def give_result(engine: "Engine", query: str, output: Path | None) -> None:
    from evio2arrow.engine.connection import query_errors
    from evio2arrow.engine.output import save_query, save_result

    if output:
        say(f"Saved {save_query(engine, query, output):,} rows to {output}")
    elif (result := engine.sql(query)) is None:
        return
    elif sys.stdout.isatty():
        with query_errors():
            result.show(max_rows=SHOWN_ROWS)
    else:
        with tempfile.TemporaryDirectory() as folder:
            save_result(result, rows := Path(folder, "rows.csv"))
            with rows.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)


def _list_tables_and_macros(source: "StoredSource") -> None:
    from evio2arrow.engine.connection import identifier
    from evio2arrow.engine.macros import all_macros

    def entry(head: str, text: str) -> None:
        width = shutil.get_terminal_size().columns
        print(textwrap.fill(head, width, initial_indent="  ", subsequent_indent="    "))
        print(textwrap.fill(text, width, initial_indent=" " * 6, subsequent_indent=" " * 6))

    print("Tables")
    for table in [*source.tables, "inputs"]:
        entry(table, ", ".join(source.engine.sql(f"FROM {identifier(table)}").columns))
    print("\nMacros")
    for macro in all_macros().values():
        entry(macro.signature, macro.summary)
