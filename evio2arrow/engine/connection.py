"""A DuckDB connection that defines a view or macro when a query first needs it, as that outlasts a small query."""

import os
import re
import resource
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pyarrow as pa

from evio2arrow.engine import macros
from evio2arrow.engine.text import identifier
from evio2arrow.errors import QueryError

if TYPE_CHECKING:
    import duckdb

T = TypeVar("T")

LEAN_BYTES, LEAN_BYTES_PER_THREAD = 192 << 20, 64 << 20
LISTS_TABLES = re.compile(r"\b(show|duckdb_\w+|information_schema|pragma|sqlite_\w+)\b", re.IGNORECASE)
INTERRUPT_SECONDS = 0.5


class View(NamedTuple):
    query: Callable[[], str]
    is_kept: bool = False  # its rows are few, and dear to find again


@contextmanager
def query_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        if lacking := re.search(r"Table with name (dcrb_\w+) does not exist", str(error)):
            raise QueryError(f"There is no table {lacking[1]}. Add it with `evio2arrow convert --dcrb`.") from None
        raise QueryError(str(error).rpartition("failed: IOError: ")[2]) from None  # a stream wraps its query's error


def _settings(threads: int, is_lean: bool) -> dict[str, Any]:
    spill = os.path.join(tempfile.gettempdir(), f"evio2arrow-{os.urandom(8).hex()}")  # noqa: PTH118
    settings = {"threads": threads, "temp_directory": spill}
    limits = [LEAN_BYTES + threads * LEAN_BYTES_PER_THREAD] * is_lean
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space // 5)  # the libraries and each thread's arena take most of it
        settings["async_threads"] = 0
    if "0" in (os.environ.get("SLURM_MEM_PER_NODE"), os.environ.get("SLURM_MEM_PER_CPU")):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 4 // 5)  # to Slurm, 0 is all
    return settings | ({"memory_limit": f"{min(limits)}B"} if limits else {})


def _table_of(cursor: "duckdb.DuckDBPyConnection", query: str) -> pa.Table:
    return cursor.sql(query).to_arrow_table()


class Engine:
    def __init__(self, threads: int, views: Mapping[str, View] | None = None, is_lean: bool = False) -> None:
        import duckdb

        self.connection: duckdb.DuckDBPyConnection = duckdb.connect(config=_settings(threads, is_lean))
        self.wait_for(self._configure)
        self._undefined_views, self._defined_macros = dict(views or {}), set[str]()

    def _configure(self) -> None:
        self.connection.execute("SET python_enable_replacements = false")
        # In a notebook without ipywidgets the bar is off, and DuckDB refuses to hear of it.
        if self.connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
            self.connection.execute("SET enable_progress_bar = false")

    def definitions(self, names: Iterable[str], keeps: bool = True) -> Iterator[str]:
        """The statements that define these views and macros, each after those that it needs. Each comes once."""
        for name in sorted(names):
            if view := self._undefined_views.get(name):
                query = view.query()
                del self._undefined_views[name]
                yield from self._needed_by(query, keeps)
                kind = "TABLE" if view.is_kept and keeps else "VIEW"
                yield f"CREATE OR REPLACE {kind} {identifier(name)} AS {query};"

    def _needed_by(self, query: str, keeps: bool = True) -> Iterator[str]:
        for macro in macros.in_order(macros.called_in(query) - self._defined_macros):
            yield from self.definitions(macro.usual_words, keeps)
            if macro.name not in self._defined_macros:
                self._defined_macros.add(macro.name)
                yield macro.text.strip()
        code = re.sub(
            r"'[^']*'", "", query
        )  # a path may hold any word, and a macro need not read the table it is given
        yield from self.definitions(
            self._undefined_views if LISTS_TABLES.search(code) else macros.words_in(code), keeps
        )

    def has(self, view: str) -> bool:
        """Whether a query has needed that view already."""
        return view not in self._undefined_views

    def all_definitions(self) -> Iterator[str]:
        """Of every macro and view, with nothing read that can wait."""
        yield from self._needed_by(" ".join(f"{name}()" for name in macros.all_macros()), keeps=False)
        yield from self.definitions(self._undefined_views, keeps=False)

    def sql(self, query: str) -> "duckdb.DuckDBPyRelation":
        """Runs all that changes something. The last statement's rows are found when its relation is read."""
        result: Any = None
        for statement in self.wait_for(lambda: self.connection.extract_statements(query)):
            for definition in self._needed_by(statement.query):
                self._run(definition)
            result = self._run(statement.query)
        return result  # type: ignore[no-any-return]

    def _run(self, statement: str) -> Any:
        """Which tables a macro reads may depend on its arguments, so DuckDB may still ask for one."""
        while True:
            try:
                return self.wait_for(lambda: self.connection.sql(statement))
            except QueryError as error:
                lacking = re.search(r"(?:Table with name|There is no table) (\w+)", str(error))
                if not lacking or lacking[1].lower() not in self._undefined_views:
                    raise
            for definition in self.definitions([lacking[1].lower()]):
                self._run(definition)

    def table(self, query: str) -> pa.Table:
        return self.wait_for(self.sql(query).to_arrow_table)

    def tables(self, queries: list[str]) -> list[pa.Table]:
        """Each on a cursor of its own, so that one is planned while another runs. They read no registered table."""
        if len(queries) < 2:
            return list(map(self.table, queries))
        with ExitStack() as stack:
            outcomes = []
            for query in queries:
                for definition in self._needed_by(query):
                    self._run(definition)
                cursor = self.connection.cursor()
                outcome = stack.enter_context(running(cursor, partial(_table_of, cursor, query)))
                outcomes.append(outcome)
                wait(outcomes[:-2])
            return [outcome.result() for outcome in outcomes]

    def hand_over(self) -> "duckdb.DuckDBPyConnection":
        """The connection, with all defined, for a user's own queries."""
        for definition in self.all_definitions():
            self._run(definition)
        self._run("RESET python_enable_replacements")
        return self.connection

    def describe(self, tables: list[str]) -> tuple[dict[str, list[str]], dict[str, str]]:
        columns = {table: self.sql(f"FROM {identifier(table)}").columns for table in tables}
        return columns, {macro.signature: macro.summary for macro in macros.all_macros().values()}

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.wait_for(self.sql(query).fetchall)

    def batches(self, query: str, n_rows: int) -> pa.RecordBatchReader:
        relation = self.sql(query)
        reader = self.wait_for(lambda: relation.to_arrow_reader(n_rows))

        def next_batch() -> pa.RecordBatch | None:
            try:
                return next(iter(reader), None)
            except OSError as error:
                raise QueryError(str(error)) from None

        return pa.RecordBatchReader.from_batches(reader.schema, iter(lambda: self.wait_for(next_batch), None))

    def register(self, name: str, table: object) -> None:
        self._undefined_views.pop(name.lower(), None)
        self.wait_for(lambda: self.connection.register(name, table))

    def wait_for(self, work: Callable[[], T]) -> T:
        with running(self.connection, work) as outcome:
            return outcome.result()


@contextmanager
def running(connection: "duckdb.DuckDBPyConnection", work: Callable[[], T]) -> Iterator["Future[T]"]:
    """In a thread, as Python sees Ctrl-C only outside DuckDB. The work is interrupted if the block ends before it."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            with query_errors():
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    (thread := threading.Thread(target=run, daemon=True)).start()
    try:
        yield outcome
    finally:
        if not outcome.done():
            connection.interrupt()
        thread.join(INTERRUPT_SECONDS)  # one that is still inside DuckDB when Python exits aborts the process
