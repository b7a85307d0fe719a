"""Raw files as a source: the converter's own counter fills a scratch folder with all but their hits."""

import shutil
import weakref
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import CHUNK_ITEMS
from evio2arrow.findings import Finding
from evio2arrow.parallel.workers import Progress, executor_for
from evio2arrow.pipeline.part import Input, Part, join_parts, load_of, manifest_of, new_receipt, read_hits
from evio2arrow.pipeline.raw import RawPart, read_parts
from evio2arrow.source import scratch
from evio2arrow.source.held import Held
from evio2arrow.store import parquet
from evio2arrow.store.location import Local
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile
from evio2arrow.store.staging import SmallTables


class RawHeld(Held):
    """Decodes a part's hits when they are asked for."""

    def __init__(self, folder: Path, manifest: Manifest, source: Input) -> None:
        super().__init__(Local(folder), manifest)
        self._folder, self._input, self.verified = folder, source, set(manifest.files)
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)

    @cached_property
    def tables(self) -> set[str]:
        return {*schema.TABLES, *schema.COUNT_TABLES}

    @cached_property
    def _parts(self) -> list[Part]:
        return self._input.plan(frozenset(["hits"]))

    def addresses(self, table: str, part: int | None = None) -> list[str]:
        if table != "hits":
            return super().addresses(table, part)
        parts = range(len(self.manifest.parts)) if part is None else [part]
        paths = {index: scratch.part_path(self._folder, table, self.run, self.name, index) for index in parts}
        for index, path in paths.items():
            if not path.exists():
                scratch.write(draft := path.with_suffix(".tmp"), schema.HITS, self.read(table, index))
                draft.rename(path)
        return list(map(str, paths.values()))

    def read(self, table: str, part: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        if table != "hits":
            return super().read(table, part, columns)
        planned = replace(self._parts[part], start=self.manifest.parts[part - 1].stop if part else None)
        return read_hits(planned, new_receipt(planned))


def count_inputs(
    inputs: list[Input], workers: int, executor: Executor | None, progress: Progress | None, counts_hits: bool
) -> list[Held]:
    with executor_for(executor, workers, load_of(inputs)) as pool:
        parts = read_parts(inputs, frozenset(schema.COUNT_TABLES if counts_hits else ()), pool, workers, progress)
        by_input = groupby(parts, lambda part: id(part.input))
        held: list[Held] = [_keep(source, each) for source, (_, each) in zip(inputs, by_input, strict=True)]
    pa.default_memory_pool().release_unused()  # the queries have an allocator of their own
    return held


def _keep(source: Input, parts: Iterator[RawPart]) -> RawHeld:
    """Rows go to disk as they come, so that memory does not follow their number."""
    path_of = partial(scratch.part_path, folder := scratch.new_folder(), run=source.run, name=source.name)
    receipts: list[Receipt] = []
    conclusion: list[Finding] = []

    def stored(table: str, part: int) -> StoredFile:
        return StoredFile(table, (path := path_of(table, part=part)).name, path.stat().st_size, 0, "")

    def small_tables() -> Iterator[tuple[Receipt, SmallTables]]:
        for _, receipt, small, large in parts:
            for table, encoded in large.items():
                path_of(table, part=receipt.index).write_bytes(encoded)
                receipt.files.append(stored(table, receipt.index))
            receipts.append(receipt)
            yield receipt, small
        conclusion.extend(source.conclude(receipts))

    with ExitStack() as stack:
        writers = {
            table: stack.enter_context(parquet.writing(path_of(table, part=0), layout))
            for table, layout in schema.SMALL_TABLES.items()
        }
        for table, rows in join_parts(small_tables(), conclusion):
            writers[table].write(rows, CHUNK_ITEMS)
    manifest = manifest_of(source, receipts)
    manifest.own_files = [stored(table, 0) for table in writers]
    return RawHeld(folder, manifest, source)
