"""A dataset's tables, queries, statistics and checks."""

from concurrent.futures import Executor
from typing import TYPE_CHECKING

from evio2arrow.analysis.check import Verdict, check_source
from evio2arrow.analysis.stats import summarize
from evio2arrow.api.statistics import Stats
from evio2arrow.engine import macros
from evio2arrow.engine.connection import query_errors
from evio2arrow.source.door import open_dataset, warn_of_unfinished
from evio2arrow.source.lazy import scan_table
from evio2arrow.source.tables import StoredSource
from evio2arrow.store.catalog import Catalog
from evio2arrow.store.location import Location, PathLike, locate

if TYPE_CHECKING:
    import duckdb
    import polars as pl


class Tables:
    def __init__(self, root: PathLike | Location, run: int | None = None) -> None:
        self._root, self._run = locate(root), run
        catalog = Catalog(self._root)
        catalog.manifests([] if run is None else [run])
        warn_of_unfinished(catalog, run)

    def __repr__(self) -> str:
        return f"evio2arrow.open({str(self._root)!r}{'' if self._run is None else f', run={self._run}'})"

    def _source(self, run: int | None = None, one_run: bool = False) -> StoredSource:
        return open_dataset(self._root, self._run if run is None else run, one_run=one_run)

    @property
    def path(self) -> str:
        return self._root.address

    @property
    def runs(self) -> list[int]:
        return Catalog(self._root).runs if self._run is None else [self._run]

    @property
    def tables(self) -> list[str]:
        return self._source().tables

    def table(self, name: str) -> "pl.LazyFrame":
        return scan_table(self._source(), name)

    @property
    def hits(self) -> "pl.LazyFrame":
        return self.table("hits")

    @property
    def frames(self) -> "pl.LazyFrame":
        return self.table("frames")

    @property
    def ports(self) -> "pl.LazyFrame":
        return self.table("ports")

    @property
    def checks(self) -> "pl.LazyFrame":
        return self.table("checks")

    @property
    def dcrb_hits(self) -> "pl.LazyFrame":
        return self.table("dcrb_hits")

    def sql(self, query: str, **tables: object) -> "pl.DataFrame":
        """Runs a query on the tables and macros. Polars or Arrow tables given by keyword are tables too."""
        import polars as pl

        engine = self._source().engine_for(query)
        with query_errors():
            for name, table in tables.items():
                engine.register(name, table)
            result = engine.sql(query)
            return pl.DataFrame() if result is None else pl.DataFrame(result.to_arrow_table())

    def connect(self) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection of your own, with the tables as views and all macros."""
        engine = self._source().new_engine()
        engine.define(macros.all_macros())
        engine.connection.execute("RESET python_enable_replacements")
        return engine.connection

    def stats(
        self,
        run: int | None = None,
        *,
        file: str | None = None,
        rate_bins: int = 256,
        tick_ns: float = 1.0,
        workers: int | None = None,
        executor: Executor | None = None,
    ) -> Stats:
        """The statistics of one run, or of one of its files."""
        run = self._run if run is None else run
        source = open_dataset(self._root, run, one_run=True, file=file, workers=workers, executor=executor)
        return Stats(summarize(source, rate_bins, tick_ns))

    def check(self, run: int | None = None) -> Verdict:
        """`.ok`, and `.findings` with the worst first."""
        return check_source(self._source(run))
