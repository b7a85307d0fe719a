"""A query's rows, found when they are asked for. Into a file or a pipe they stream, whatever their number."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa

from evio2arrow.engine.connection import Engine, running
from evio2arrow.engine.text import identifier, literal
from evio2arrow.errors import UsageError
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import replacing

if TYPE_CHECKING:
    import duckdb
    import polars as pl

FORMATS = {
    ".parquet": "FORMAT parquet, COMPRESSION zstd",
    ".csv": "FORMAT csv, HEADER",
    ".json": "FORMAT json, ARRAY true",
    ".jsonl": "FORMAT json",
}
FORMULA = r"^[-=+@\t\r]"  # a spreadsheet would run such text, unless an apostrophe stands before it
BATCH_ROWS, PIPE_BYTES = 1 << 16, 1 << 16


def check_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise UsageError(f"{path}: the name must end in one of {', '.join(FORMATS)}.")
    return suffix


class Result:
    """Making one runs the statements that change something. Its rows can be read once."""

    def __init__(self, engine: Engine, query: str) -> None:
        self._engine, self._relation = engine, engine.sql(query)

    @property
    def has_rows(self) -> bool:
        """False for a statement such as CREATE."""
        return self._relation is not None

    def to_arrow(self, most_rows: int | None = None) -> pa.Table:
        """Sums are 64-bit integers, where they fit."""
        if not self.has_rows:
            return pa.table({})
        relation = self._relation if most_rows is None else self._relation.limit(most_rows)
        table = self._engine.wait_for(relation.to_arrow_table)
        for place in (place for place, kind in enumerate(relation.types) if str(kind) == "HUGEINT"):
            try:
                table = table.set_column(place, table.field(place).name, table[place].cast(pa.int64()))
            except pa.ArrowInvalid:
                continue
        return table

    def to_polars(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.to_arrow())

    def save(self, path: PathLike, suffix: str | None = None) -> int:
        """In the format of the name's suffix. Says how many rows were written."""
        suffix = suffix or check_format(path)
        if not self.has_rows:
            raise UsageError("The statement gives no result to save.")
        with replacing(path) as draft, self._copying(str(draft.absolute()), suffix) as (writer, copy):
            return int(writer.wait_for(lambda: writer.connection.execute(copy).fetchall())[0][0])

    def write_csv(self, stream: BinaryIO) -> None:
        if not self.has_rows:
            return
        reading, writing = os.pipe()
        with (
            self._copying(f"/dev/fd/{writing}", ".csv") as (writer, copy),
            running(writer.connection, lambda: writer.connection.execute(copy).fetchall()) as done,
            os.fdopen(reading, "rb", buffering=0) as pipe,  # closed first, which ends a write that waits
        ):
            done.add_done_callback(lambda _: os.close(writing))
            while text := pipe.read(PIPE_BYTES):
                stream.write(text)
                stream.flush()
            done.result()

    @contextmanager
    def _copying(self, target: str, suffix: str) -> Iterator[tuple[Engine, str]]:
        """A second connection with one thread writes. With several, DuckDB keeps the order by holding most rows."""
        writer = Engine(threads=1)
        reader = self._engine.wait_for(lambda: self._relation.to_arrow_reader(BATCH_ROWS))
        writer.register("result", reader.__arrow_c_stream__())
        rows = writer.sql("FROM result")
        columns = ", ".join(_columns(rows, suffix))
        try:
            yield (
                writer,
                f"COPY (SELECT {columns} FROM result) TO {literal(target)} ({FORMATS[suffix]}, USE_TMP_FILE false)",
            )
        finally:
            self._engine.connection.interrupt()


def _columns(rows: "duckdb.DuckDBPyRelation", suffix: str) -> Iterator[str]:
    for name, kind in zip(rows.columns, rows.types, strict=True):
        value = identifier(name)
        if suffix == ".csv" and str(kind) == "VARCHAR":
            is_formula = f"regexp_matches({value}, '{FORMULA}') AND try_cast({value} AS DOUBLE) IS NULL"
            value = f"if({is_formula}, '''' || {value}, {value})"
        is_guarded = suffix == ".csv" and re.match(FORMULA, name) and not re.fullmatch(r"[-+][\d.]+", name)
        yield f"{value} AS " + identifier("'" + name if is_guarded else name)
