"""A DuckDB connection with our macros, and Python values as SQL text.

Values go into the text because bound parameters make DuckDB import pandas, and cannot stand in views.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from evio2arrow.engine import macros
from evio2arrow.errors import QueryError

if TYPE_CHECKING:
    import duckdb


def literal(value: str | float | bool | Iterable[Any] | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, Iterable):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float):
        return f"'{value}'::DOUBLE"
    return "NULL" if value is None else f"({value})"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_pattern(path: str) -> str:
    """DuckDB takes every path for a glob."""
    return "".join(f"[{letter}]" if letter in "[*?" else letter for letter in path)


@contextmanager
def query_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        if "Table with name dcrb_hits does not exist" in str(error):
            raise QueryError("There is no table dcrb_hits. Add it with `evio2arrow convert --dcrb`.") from None
        raise QueryError(str(error).rpartition("failed: IOError: ")[2]) from None  # a stream wraps its query's error


def _without_last_semicolon(query: str) -> str:
    """DuckDB's relations take a comment after it for a syntax error."""
    import duckdb

    if ";" not in query:
        return query
    text = query.encode()
    starts = [start for start, kind in duckdb.tokenize(query) if kind != duckdb.token_type.comment]
    return text[: starts[-1]].decode() if starts and text[starts[-1] :].startswith(b";") else query


class Engine:
    """Defines each macro when a query first calls it, as that takes longer than a small query."""

    def __init__(self, threads: int) -> None:
        import duckdb

        spill = os.path.join(tempfile.gettempdir(), f"evio2arrow-{os.urandom(8).hex()}")  # noqa: PTH118
        self.connection: duckdb.DuckDBPyConnection = duckdb.connect(
            config={"threads": threads, "temp_directory": spill}
        )
        self.connection.execute("SET python_enable_replacements = false")
        # In a notebook without ipywidgets the bar is off, and DuckDB refuses to hear of it.
        if self.connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            self.connection.execute("SET enable_progress_bar = false")
        self._defined: set[str] = set()

    def define(self, names: Iterable[str]) -> None:
        for macro in macros.in_order(set(names) - self._defined):
            if macro.name not in self._defined:
                self.connection.execute(macro.text)
                self._defined.add(macro.name)

    def sql(self, query: str) -> "duckdb.DuckDBPyRelation":
        """Runs all that changes something. A query runs when its relation is read, inside `query_errors`."""
        with query_errors():
            self.define(macros.called_in(query))
            return self.connection.sql(_without_last_semicolon(query))

    def table(self, query: str) -> pa.Table:
        with query_errors():
            return self.sql(query).to_arrow_table()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with query_errors():
            return self.sql(query).fetchall()

    def register(self, name: str, table: object) -> None:
        self.connection.register(name, table)
