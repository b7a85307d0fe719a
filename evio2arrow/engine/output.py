"""A query's result to a file. It streams, and the file appears whole or not at all."""

from pathlib import Path
from typing import TYPE_CHECKING

from evio2arrow.engine.connection import Engine, identifier, literal, query_errors
from evio2arrow.errors import UsageError
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import replacing

if TYPE_CHECKING:
    import duckdb

FORMATS = {
    ".parquet": "FORMAT parquet, COMPRESSION zstd",
    ".csv": "FORMAT csv, HEADER",
    ".json": "FORMAT json, ARRAY true",
    ".jsonl": "FORMAT json",
}


def check_format(path: PathLike) -> str:
    if (options := FORMATS.get(Path(path).suffix.lower())) is None:
        raise UsageError(f"{path}: the name must end in one of {', '.join(FORMATS)}.")
    return options


def save_query(engine: Engine, query: str, path: PathLike) -> int:
    check_format(path)
    if (result := engine.sql(query)) is None:
        raise UsageError("The statement gives no result to save.")
    return save_result(result, path)


def save_result(result: "duckdb.DuckDBPyRelation", path: PathLike) -> int:
    """Says how many rows were written.

    A second connection with one thread writes them. With several, DuckDB keeps their order by holding most in memory.
    """
    with replacing(path) as draft, query_errors():
        writer = Engine(threads=1)
        writer.register("result", result.to_arrow_reader().__arrow_c_stream__())
        rows = _as_text(writer.sql("FROM result")) if draft.suffix.lower() == ".csv" else "*"
        target, options = literal(str(draft.absolute())), check_format(path)
        copy = f"COPY (SELECT {rows} FROM result) TO {target} ({options}, USE_TMP_FILE false)"
        return int(writer.connection.execute(copy).fetchall()[0][0])


def _as_text(result: "duckdb.DuckDBPyRelation") -> str:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe stands before it."""
    names = [name for name, kind in zip(result.columns, result.types, strict=True) if str(kind) == "VARCHAR"]
    safe = "if(regexp_matches({0}, '^[-=+@\\t\\r]') AND try_cast({0} AS DOUBLE) IS NULL, '''' || {0}, {0}) AS {0}"
    columns = {name.lower(): safe.format(identifier(name)) for name in names}
    return f"* REPLACE ({', '.join(columns.values())})" if columns else "*"
