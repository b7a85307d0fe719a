"""Raw files as a source for queries. It joins the pipeline to the queries, which know nothing of each other."""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import to_arrow, to_numpy
from evio2arrow.engine.connection import Engine, literal
from evio2arrow.parallel.workers import Progress, executor_for
from evio2arrow.pipeline.part import Input
from evio2arrow.pipeline.raw import RawPass, edge_frames
from evio2arrow.source.tables import Source, frame_axis, inputs_view, worker_engine
from evio2arrow.store.manifest import Manifest
from evio2arrow.store.staging import SmallTables


class RawSource(Source):
    """Reads its inputs when first asked, and keeps only the small tables."""

    def __init__(
        self,
        name: str,
        inputs: list[Input],
        workers: int,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.inputs, self.workers, self._executor, self._progress = inputs, workers, executor, progress
        self.name = name
        self._read: tuple[list[Manifest], Engine] | None = None

    def _pass(self, query: str | None) -> Iterator[pa.Table]:
        with executor_for(self._executor, self.workers, sum(source.n_bytes for source in self.inputs)) as executor:
            use = partial(_query_piece, query) if query else None
            reading = RawPass(self.inputs, use, executor, self.workers, self._progress)
            yield from reading
        self._read = [manifest for manifest, _ in reading.read], _engine_on(reading.read, self.workers)

    def _small(self) -> tuple[list[Manifest], Engine]:
        if self._read is None:
            list(self._pass(None))
        assert self._read is not None
        return self._read

    @property
    def manifests(self) -> list[Manifest]:
        return self._small()[0]

    @property
    def engine(self) -> Engine:
        return self._small()[1]

    def time_axis(self) -> tuple[int, int]:
        if self._read:
            return frame_axis(self.engine)
        ticks = [
            to_numpy(frames["timestamp"]) for source in self.inputs for frames in edge_frames(source) if len(frames)
        ]
        return (int(min(map(min, ticks))), int(max(map(max, ticks)))) if ticks else (0, 0)

    def query_hits(self, query: str) -> Iterator[pa.Table]:
        yield _query_piece(query, self.inputs[0], pa.Table.from_batches([], schema.HITS))  # gives the columns
        yield from self._pass(query)


def _query_piece(query: str, source: Input, hits: pa.Table) -> pa.Table:
    engine = worker_engine()
    engine.register("piece", hits)
    partition = f"{source.run}::BIGINT AS run, {literal(source.name)} AS file"
    engine.sql(f"CREATE OR REPLACE VIEW hits AS SELECT *, {partition} FROM piece")
    try:
        return engine.table(query)
    finally:
        engine.connection.unregister("piece")


def _engine_on(read: list[tuple[Manifest, SmallTables]], workers: int) -> Engine:
    engine = Engine(workers)
    engine.sql(inputs_view([manifest for manifest, _ in read]))
    for name in schema.SMALL_TABLES:
        engine.register(
            "rows", pa.concat_tables(_numbered(tables[name], index) for index, (_, tables) in enumerate(read))
        )
        runs, files = literal(m.run for m, _ in read), literal(m.name for m, _ in read)
        columns = f"* EXCLUDE input, ({runs}::BIGINT[])[input + 1] AS run, {files}[input + 1] AS file"
        engine.sql(f"CREATE TABLE {name} AS SELECT {columns} FROM rows")
    return engine


def _numbered(table: pa.Table, index: int) -> pa.Table:
    return table.append_column("input", to_arrow(np.full(table.num_rows, index)))
