"""The conversion of one input: what can be kept from earlier attempts, and the commit."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.errors import DatasetError
from evio2arrow.pipeline.part import Input, Part, join_parts, manifest_of, shift_events, write_part
from evio2arrow.pipeline.schedule import Task
from evio2arrow.store import parquet
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest, Receipt, read_manifest
from evio2arrow.store.staging import SmallTables, Staging, is_whole, staging_for

HIT_TABLES = {"hits": schema.HITS, "dcrb_hits": schema.DCRB_HITS}
GROUP_ROWS = 1 << 17  # of a small table


class Job:
    def __init__(self, source: Input, root: Location, dcrb: bool, overwrite: bool, executor: Executor) -> None:
        self.input, self.staging = source, staging_for(root, source.run, source.name)
        self._tables = frozenset(HIT_TABLES if dcrb and source.kind == "evio" else ["hits"])
        self._overwrite, self._executor = overwrite, executor
        self._digests: dict[tuple[int, int], str] = {}
        self.earlier: Manifest | None = None
        self.parts: list[Part] = []
        self.receipts: list[Receipt] = []

    def is_done(self) -> bool:
        """Whether the dataset holds all of this input already. Refuses if it holds another of that name."""
        self.earlier = earlier = read_manifest(self.staging.manifest_file)
        if earlier is None or self._overwrite:
            return False
        self._refuse_if_different(earlier)
        has_tables = "dcrb_hits" in earlier.tables or "dcrb_hits" not in self._tables
        is_intact = all(is_whole(self.staging.published(file.table), file) for file in earlier.files)
        return earlier.extent == self.input.extent and has_tables and is_intact

    def _refuse_if_different(self, earlier: Manifest) -> None:
        source = self.input
        if source.extent < earlier.extent and source.n_bytes >= earlier.source_bytes:
            held = source.describe(0, earlier.extent)
            difference = f"{source.name} up to {held}, and this conversion would stop sooner (--records)"
        else:
            difference = f"another {source.name}: that one had {earlier.source_bytes:,} bytes, and {source.location} "
            if source.extent < earlier.extent:
                difference += f"has only {source.n_bytes:,}"
            elif changed := self._changed(earlier.parts):
                difference += f"differs in {source.describe(changed[0].begin, changed[0].end)}"
            else:
                return
        raise DatasetError(
            f"{self.staging.root} already holds {difference}. Nothing was changed. "
            "Convert into another dataset, or replace it with --overwrite."
        )

    def _changed(self, receipts: list[Receipt]) -> list[Receipt]:
        """Those whose stretch of the input is no longer what they read. A copied or touched file is read to know."""
        doubted = [receipt for receipt in receipts if not receipt.stamp or receipt.stamp != self.input.stamp]
        unknown = {(receipt.begin, receipt.end) for receipt in doubted} - set(self._digests)
        futures = {bounds: self._executor.submit(self.input.digest, *bounds) for bounds in unknown}
        self._digests |= {bounds: future.result() for bounds, future in futures.items()}
        return [receipt for receipt in doubted if self._digests[receipt.begin, receipt.end] != receipt.digest]

    def tasks(self) -> list[Task[None]]:
        earlier = None if self._overwrite else self.earlier
        if earlier and "dcrb_hits" in earlier.tables:
            self._tables = frozenset(HIT_TABLES)
        self.parts = self.input.plan(self._tables)
        staged = [receipt for receipt in self.staging.finished_parts() if self._fits(receipt)]
        changed = self._changed(staged)
        kept = {receipt.index: receipt for receipt in staged if receipt not in changed}
        for receipt, tables in self._published_parts(earlier) if earlier else ():
            if receipt.index not in kept and self._fits(receipt):
                for file in receipt.files:
                    self.staging.adopt(file)
                self.staging.save_notes(receipt, tables)
                kept[receipt.index] = receipt
        work = partial(_write, self.staging, os.uname().nodename)
        return [Task(part, work, (kept[part.index], None) if part.index in kept else None) for part in self.parts]

    def _fits(self, receipt: Receipt) -> bool:
        if receipt.index >= len(self.parts):
            return False
        part = self.parts[receipt.index]
        saw_other_end = receipt.stop > self.input.extent or (receipt.saw_end and receipt.stop != self.input.extent)
        return (receipt.begin, receipt.end, receipt.options) == (
            part.begin,
            part.end,
            part.options,
        ) and not saw_other_end

    def _published_parts(self, manifest: Manifest) -> Iterator[tuple[Receipt, SmallTables]]:
        """The parts of the last commit that are still whole, with their rows of the small tables."""
        small = [file for file in manifest.own_files if file.table in schema.SMALL_TABLES]
        if not all(is_whole(self.staging.published(file.table), file) for file in small):
            return
        pieces = [
            (file.table, parquet.decode((self.staging.published(file.table) / file.name).read())) for file in small
        ]
        rest = {name: pa.concat_tables(rows for table, rows in pieces if table == name) for name in schema.SMALL_TABLES}
        for receipt in manifest.parts:
            tables = {name: rest[name].slice(0, n_rows) for name, n_rows in receipt.n_rows.items()}
            rest = {name: rest[name].slice(n_rows) for name, n_rows in receipt.n_rows.items()}
            if all(is_whole(self.staging.published(file.table), file) for file in receipt.files):
                yield receipt, tables
            rest["frames"] = shift_events(rest["frames"], -receipt.counts.get("events", 0))

    def accept(self, receipt: Receipt) -> None:
        self.staging.secure(receipt.files)
        self.receipts.append(receipt)

    def commit(self) -> Manifest:
        conclusion, manifest = self.input.conclude(self.receipts), manifest_of(self.input, self.receipts)
        notes = (self.staging.load_notes(receipt.index) for receipt in self.receipts)
        # A glob that matches nothing raises, so every table has at least a file with no rows.
        empty = [(name, pa.Table.from_batches([], HIT_TABLES[name])) for name in sorted(self._tables - manifest.tables)]
        manifest.own_files = self.staging.store("part-00000", _regrouped(join_parts(notes, conclusion), empty))
        self.staging.commit(manifest)
        return manifest


def _write(staging: Staging, coordinator: str, part: Part) -> tuple[Receipt, None]:
    """Waiting for the disk is left to the coordinator, which is idle, unless the data is on another machine."""
    receipt = write_part(staging, part)
    if os.uname().nodename != coordinator:
        staging.secure(receipt.files)
    return receipt, None


def _regrouped(
    pieces: Iterator[tuple[str, pa.Table]], last: list[tuple[str, pa.Table]]
) -> Iterator[tuple[str, pa.Table]]:
    """Joins the few rows of each part into row groups of a useful size."""
    waiting: dict[str, pa.Table] = {}
    for name, table in pieces:
        waiting[name] = pa.concat_tables([waiting[name], table]) if name in waiting else table
        if waiting[name].num_rows >= GROUP_ROWS:
            yield name, waiting.pop(name)
    yield from [*waiting.items(), *last]
