"""Batches to a pipe or a file as they come, in any format of `result`. The file appears whole or not at all."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from evio2arrow.engine.connection import Engine
from evio2arrow.engine.result import Result, check_format
from evio2arrow.engine.text import file_pattern, literal
from evio2arrow.parallel.pools import Threads
from evio2arrow.store import parquet
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import replacing

Save = Callable[[pa.RecordBatch], None]

GROUP_BYTES = 8 << 20


@contextmanager
def saving(path: PathLike, schema: pa.Schema, engine: Callable[[], Engine], query: str | None = None) -> Iterator[Save]:
    """A `query` on the table `saved` gives the rows to keep in their place. Plain Parquet needs no engine."""
    suffix = check_format(path)
    with replacing(path) as draft:
        with (
            pa.OSFile(str(draft), "wb") as file,
            _writer(file, schema) as writer,
            grouping(writer.write_table, schema) as save,
        ):
            yield save
        if query or suffix != ".parquet":
            rows = f"FROM read_parquet({literal(file_pattern(str(draft.absolute())))}, hive_partitioning = false)"
            Result(engine(), f"WITH saved AS ({rows}) {query or 'FROM saved'}").save(draft, suffix)


def _writer(file: pa.OSFile, schema: pa.Schema) -> pq.ParquetWriter:
    """Results are in the order of time, so their differences are small. That halves the time of writing."""
    deltas = {field.name: "DELTA_BINARY_PACKED" for field in schema if pa.types.is_integer(field.type)}
    return pq.ParquetWriter(file, schema, **parquet.SETTINGS | {"use_dictionary": False, "column_encoding": deltas})


@contextmanager
def piping(stream: BinaryIO, schema: pa.Schema, workers: int) -> Iterator[Save]:
    """Numbers as CSV. Writing them as text can take a third of a search's time, so threads do it."""
    texts: deque[Future[pa.Buffer]] = deque()

    def pass_on(n_left: int) -> None:
        while texts and (len(texts) > n_left or texts[0].done()):
            stream.write(texts.popleft().result())
            stream.flush()

    def save(batch: pa.RecordBatch) -> None:
        texts.append(pool.submit(_as_csv, batch))
        pass_on(workers)

    stream.write(f"{','.join(schema.names)}\n".encode())
    with Threads(max(workers // 2, 1)) as pool:
        yield save
        pass_on(0)


def _as_csv(batch: pa.RecordBatch) -> pa.Buffer:
    from pyarrow import csv

    csv.write_csv(batch, text := pa.BufferOutputStream(), csv.WriteOptions(include_header=False))
    return text.getvalue()


@contextmanager
def grouping(write: Callable[[pa.Table], object], schema: pa.Schema) -> Iterator[Save]:
    waiting: list[pa.RecordBatch] = []
    n_bytes = 0

    def save(batch: pa.RecordBatch) -> None:
        nonlocal n_bytes
        waiting.extend([batch] if batch.num_rows else [])
        n_bytes += batch.get_total_buffer_size()
        if n_bytes >= GROUP_BYTES and waiting:
            write(pa.Table.from_batches(waiting, schema))
            waiting.clear()
            n_bytes = 0

    yield save
    if waiting:
        write(pa.Table.from_batches(waiting, schema))
