"""The rows of raw input, with nothing written."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from evio2arrow.errors import DataWarning, warn
from evio2arrow.parallel.workers import Progress
from evio2arrow.pipeline.part import Input, Part, describe_damage, manifest_of, new_receipt, read_hits, read_part
from evio2arrow.pipeline.schedule import Task, run_in_order
from evio2arrow.store import parquet
from evio2arrow.store.manifest import Receipt
from evio2arrow.store.staging import SmallTables


class RawPart(NamedTuple):
    input: Input
    receipt: Receipt
    small: SmallTables
    large: dict[str, pa.Buffer]  # as Parquet


def read_parts(
    inputs: list[Input], tables: frozenset[str], executor: Executor, workers: int, progress: Progress | None = None
) -> Iterator[RawPart]:
    """In order, each with those of these large tables that it has rows for."""
    parts = [part for source in inputs for part in source.plan(tables)]
    n_bytes, total = 0, sum(part.n_bytes for part in parts)
    for part, future in run_in_order(executor, workers, (Task(part, _read) for part in parts)):
        receipt, (small, large) = future.result()
        yield RawPart(part.input, receipt, small, large)
        n_bytes += part.n_bytes
        if progress:
            progress(n_bytes, total)


def _read(part: Part) -> tuple[Receipt, tuple[SmallTables, dict[str, pa.Buffer]]]:
    receipt, small = new_receipt(part), SmallTables()
    files, writers = {}, {}
    with ExitStack() as stack:
        for table, rows in read_part(part, receipt, small):
            if table in part.tables and table not in writers:
                files[table] = pa.BufferOutputStream()
                writers[table] = stack.enter_context(parquet.writing(files[table], rows.schema, rows))
            if table in writers:
                writers[table].write(rows)
    return receipt, (small, {table: file.getvalue() for table, file in files.items()})


def stream_hits(source: Input) -> Iterator[pa.RecordBatch]:
    """In this thread, as the consumer asks for them. Damage becomes a warning."""
    receipts: list[Receipt] = []
    for planned in source.plan(frozenset(["hits"])):
        part = replace(planned, start=receipts[-1].stop) if receipts else planned
        receipts.append(new_receipt(part))
        yield from read_hits(part, receipts[-1])
    source.conclude(receipts)
    if damage := describe_damage(manifest_of(source, receipts)):
        warn(damage, DataWarning)
