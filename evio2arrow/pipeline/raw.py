"""The rows of raw input, with nothing written."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

import pyarrow as pa

from evio2arrow.parallel.workers import Progress
from evio2arrow.pipeline.part import (
    Input,
    Part,
    describe_damage,
    join_parts,
    manifest_of,
    new_receipt,
    read_hits,
    read_part,
)
from evio2arrow.pipeline.schedule import Task, run_in_order
from evio2arrow.store.manifest import Manifest, Receipt
from evio2arrow.store.staging import SmallTables

T = TypeVar("T")
EDGE_BYTES = 4 << 20


class RawPass(Generic[T]):
    """Iterating gives what `use` makes of each piece of `hits`. After that, `read` has the small tables."""

    def __init__(
        self,
        inputs: list[Input],
        use: Callable[[Input, pa.Table], T] | None,
        executor: Executor,
        workers: int,
        progress: Progress | None = None,
    ) -> None:
        self._inputs, self._use, self._progress = inputs, use, progress
        self._executor, self._workers = executor, workers
        self.read: list[tuple[Manifest, SmallTables]] = []

    def __iter__(self) -> Iterator[T]:
        tables = frozenset(["hits"] if self._use else [])
        parts = [part for source in self._inputs for part in source.plan(tables)]
        tasks = (Task(part, partial(_read, self._use)) for part in parts)
        done: dict[int, list[tuple[Receipt, SmallTables]]] = defaultdict(list)
        n_bytes, total = 0, sum(part.n_bytes for part in parts)
        for part, future in run_in_order(self._executor, self._workers, tasks):
            receipt, (small, results) = future.result()
            done[id(part.input)].append((receipt, small))
            yield from results
            n_bytes += part.n_bytes
            if self._progress:
                self._progress(n_bytes, total)
        self.read = [_whole(source, done[id(source)]) for source in self._inputs]


def _read(use: Callable[[Input, pa.Table], T] | None, part: Part) -> tuple[Receipt, tuple[SmallTables, list[T]]]:
    receipt, small, results = new_receipt(part), SmallTables(), []
    for table, rows in read_part(part, receipt, small):
        if use and table == "hits":
            results.append(use(part.input, pa.table(rows)))
        del rows
    return receipt, (small, results)


def _whole(source: Input, parts: list[tuple[Receipt, SmallTables]]) -> tuple[Manifest, SmallTables]:
    receipts = [receipt for receipt, _ in parts]
    pieces = defaultdict(list)
    for name, table in join_parts(parts, source.conclude(receipts)):
        pieces[name].append(table)
    return manifest_of(source, receipts), {name: pa.concat_tables(tables) for name, tables in pieces.items()}


def edge_frames(source: Input) -> Iterator[pa.Table]:
    """The frames near the start and the end of an input."""
    first = source.plan(frozenset())[0]
    for begin in {0, max(source.extent - EDGE_BYTES, 0)}:
        yield _read(None, replace(first, begin=begin, end=min(begin + EDGE_BYTES, source.extent)))[1][0]["frames"]


def stream_hits(source: Input) -> Iterator[pa.RecordBatch]:
    """In this thread, as the consumer asks for them. Damage becomes a warning."""
    receipts: list[Receipt] = []
    for planned in source.plan(frozenset(["hits"])):
        part = replace(planned, start=receipts[-1].stop) if receipts else planned
        receipts.append(new_receipt(part))
        yield from read_hits(part, receipts[-1])
    source.conclude(receipts)
    if damage := describe_damage(manifest_of(source, receipts)):
        warnings.warn(damage, stacklevel=2)
