"""Batches to a file as they come, in any format of `result`. The file appears whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from evio2arrow.engine.connection import Engine
from evio2arrow.engine.result import Result, check_format
from evio2arrow.engine.text import file_pattern, literal
from evio2arrow.store import parquet
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import replacing

GROUP_ROWS = 1 << 17


@contextmanager
def saving(
    engine: Engine, path: PathLike | None, schema: pa.Schema, query: str | None = None
) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """With no path, batches are dropped. A `query` on the table `saved` gives the rows to keep in their place."""
    if path is None:
        yield lambda _: None
        return
    check_format(path)
    with replacing(path) as draft:
        with _row_groups(draft, schema) as add:
            yield add
        if query or check_format(path) != ".parquet":
            rows = f"FROM read_parquet({literal(file_pattern(str(draft.absolute())))}, hive_partitioning = false)"
            Result(engine, f"WITH saved AS ({rows}) {query or 'FROM saved'}").save(draft, check_format(path))


@contextmanager
def _row_groups(path: Path, schema: pa.Schema) -> Iterator[Callable[[pa.RecordBatch], None]]:
    waiting: list[pa.RecordBatch] = []
    n_waiting = 0

    def add(batch: pa.RecordBatch) -> None:
        nonlocal n_waiting
        waiting.extend([batch] if batch.num_rows else [])
        n_waiting += batch.num_rows
        if n_waiting >= GROUP_ROWS:
            writer.write_table(pa.Table.from_batches(waiting, schema))
            waiting.clear()
            n_waiting = 0

    with parquet.writing(path, schema) as writer:
        yield add
        writer.write_table(pa.Table.from_batches(waiting, schema))
