"""The tables that queries run on: those of a dataset, or the same rows read from raw files."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.engine import macros
from evio2arrow.engine.connection import Engine, file_pattern, identifier, literal
from evio2arrow.errors import NotInDataError
from evio2arrow.parallel.workers import executor_for, map_in_order, most_in_flight
from evio2arrow.store.catalog import Catalog
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest

_worker = threading.local()


class Source(ABC):
    """Some inputs. Each table has the columns `run` and `file`, and `inputs` has a row per input."""

    name: str
    workers: int

    @property
    @abstractmethod
    def manifests(self) -> list[Manifest]: ...

    @property
    @abstractmethod
    def engine(self) -> Engine:
        """A connection with at least the small tables."""

    @abstractmethod
    def time_axis(self) -> tuple[int, int]:
        """The first and last timestamp. Before raw input has been read, this is a guess."""

    @abstractmethod
    def query_hits(self, query: str) -> Iterator[pa.Table]:
        """The query's results on pieces of `hits` that together are all of it."""


class StoredSource(Source):
    def __init__(
        self,
        catalog: Catalog,
        runs: list[int],
        workers: int,
        file: str | None = None,
        executor: Executor | None = None,
    ) -> None:
        self.catalog, self.runs, self.workers, self._executor = catalog, runs, workers, executor
        self.name = str(catalog.root)
        self._addresses: dict[str, list[str]] = {}
        self._manifests = [manifest for manifest in catalog.manifests(runs) if file in (None, manifest.name)]
        if file is not None and not self._manifests:
            names = [manifest.name for manifest in catalog.manifests(runs)]
            raise NotInDataError(f"{self.name} has no file {file}. It has: {', '.join(names[:20])}.")

    @property
    def manifests(self) -> list[Manifest]:
        return self._manifests

    def without(self, inputs: set[tuple[int, str]]) -> "StoredSource":
        if not inputs:
            return self
        rest = StoredSource(self.catalog, self.runs, self.workers)
        rest._manifests = [manifest for manifest in self._manifests if (manifest.run, manifest.name) not in inputs]
        return rest

    @property
    def tables(self) -> list[str]:
        return [
            *schema.TABLES,
            *sorted({table for m in self._manifests for table in m.tables} - set(schema.TABLES)),
        ]

    def addresses(self, table: str) -> list[str]:
        if table not in self._addresses:
            lists = self.catalog.root.each(lambda manifest: self.catalog.addresses(manifest, table), self._manifests)
            self._addresses[table] = [address for addresses in lists for address in addresses]
        return self._addresses[table]

    def view(self, table: str) -> str:
        if table == "inputs":
            return inputs_view(self._manifests)
        if addresses := self.addresses(table):
            return parquet_view(table, addresses)
        types = {"int64": "BIGINT", "int32": "INTEGER", "string": "VARCHAR"}
        columns = [f"NULL::{types.get(str(f.type), 'INTEGER[]')} AS {f.name}" for f in schema.TABLES[table]]
        return f"CREATE OR REPLACE VIEW {table} AS SELECT {', '.join(columns)}, 0::BIGINT AS run, '' AS file LIMIT 0;"

    def new_engine(self, tables: Iterable[str] | None = None) -> Engine:
        engine = Engine(self.workers)
        _give_access(engine, self.catalog.root)
        for table in [*self.tables, "inputs"] if tables is None else tables:
            engine.sql(self.view(table))
        return engine

    def engine_for(self, query: str) -> Engine:
        """With only the views that the query, or a macro that it calls, may name."""
        text = " ".join([query, *(macro.code for macro in macros.in_order(macros.called_in(query)))]).lower()
        lists_tables = re.search(r"\b(show|duckdb_\w+|information_schema|pragma|sqlite_\w+)\b", text)
        return self.new_engine([name for name in [*self.tables, "inputs"] if lists_tables or name.lower() in text])

    def script(self) -> str:
        """Sets up the views and macros in any DuckDB shell."""
        views = [self.view(table) for table in [*self.tables, "inputs"]]
        return "\n\n".join([*views, *(macro.text.strip() for macro in macros.in_order(macros.all_macros()))])

    @cached_property
    def engine(self) -> Engine:
        return self.new_engine()

    def time_axis(self) -> tuple[int, int]:
        return frame_axis(self.engine)

    def query_hits(self, query: str) -> Iterator[pa.Table]:
        if self._executor is None or not (addresses := self.addresses("hits")):
            yield self.engine.table(query)
        else:
            with executor_for(self._executor, self.workers) as executor:
                work = partial(_query_file, self.catalog.root, query)
                yield from map_in_order(executor, work, addresses, most_in_flight(executor, self.workers))


def frame_axis(engine: Engine) -> tuple[int, int]:
    first, last = engine.rows("SELECT min(timestamp), max(timestamp) FROM frames")[0]
    return first or 0, last or 0


def worker_engine() -> Engine:
    """Each worker thread has a connection of its own, with one thread."""
    if not hasattr(_worker, "engine"):
        _worker.engine = Engine(threads=1)
    engine: Engine = _worker.engine
    return engine


def _query_file(root: Location, query: str, address: str) -> pa.Table:
    engine = worker_engine()
    _give_access(engine, root)
    engine.sql(parquet_view("hits", [address]))
    return engine.table(query)


def _give_access(engine: Engine, root: Location) -> None:
    """Remote files are read through fsspec, so DuckDB has no extension to download."""
    if (files := root.filesystem()) and not engine.connection.filesystem_is_registered("s3"):
        engine.connection.register_filesystem(files)


def parquet_view(table: str, addresses: list[str]) -> str:
    """Hive partitioning is off, as it would also take `name=value` from the folders above the dataset."""
    by_name = table not in schema.TABLES  # dumps of different series may differ in their columns
    return f"""CREATE OR REPLACE VIEW {identifier(table)} AS
SELECT * EXCLUDE _path,
    regexp_extract(_path, '/run=(\\d+)/[^/]*/[^/]*$', 1)::BIGINT AS run,
    url_decode(regexp_extract(_path, '/file=([^/]*)/[^/]*$', 1)) AS file
FROM read_parquet({literal(map(file_pattern, addresses))},
    filename = '_path', hive_partitioning = false, union_by_name = {by_name});"""


def inputs_view(manifests: list[Manifest]) -> str:
    counts = {
        "n_records": "records",
        "n_trailer_records": "trailers",
        "n_events": "events",
        "n_frames": "frames",
        "n_hits": "hits",
        "n_skipped_bytes": "skipped_bytes",
        "n_cut_bytes": "cut_bytes",
    }
    totals = [manifest.counts for manifest in manifests]
    columns: dict[str, list[Any]] = {
        "run": [m.run for m in manifests],
        "file": [m.name for m in manifests],
        "source": [m.source for m in manifests],
        "n_bytes": [m.source_bytes for m in manifests],
        "bytes_processed": [max(part.records_end for part in m.parts) for m in manifests],
        **{name: [total[count] for total in totals] for name, count in counts.items()},
    }
    kinds = {name: "VARCHAR" if name in ("file", "source") else "BIGINT" for name in columns}
    lists = ",\n    ".join(f"unnest({literal(columns[name])}::{kind}[]) AS {name}" for name, kind in kinds.items())
    return f"CREATE OR REPLACE VIEW inputs AS SELECT\n    {lists};"
