"""The conversion of one input: what can be kept from earlier attempts, and the commit."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.errors import DatasetError, Evio2ArrowError, InputError
from evio2arrow.pipeline.part import Input, Part, join_parts, manifest_of, shift_events, write_part
from evio2arrow.pipeline.schedule import Task
from evio2arrow.store import parquet
from evio2arrow.store.folder_staging import FolderStaging
from evio2arrow.store.location import Local, Location, describe
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile, new_digest, read_manifest
from evio2arrow.store.object_staging import ObjectStaging
from evio2arrow.store.staging import SmallTables, Staging, is_whole

HIT_TABLES = {"hits": schema.HITS, "dcrb_hits": schema.DCRB_HITS}
GROUP_ROWS = 1 << 17  # of a small table
RESUME = "Finished parts are kept; run the command again to go on."


class Job:
    def __init__(self, source: Input, root: Location, dcrb: bool, overwrite: bool, executor: Executor) -> None:
        self.input = source
        self.staging = (FolderStaging if isinstance(root, Local) else ObjectStaging)(root, source.run, source.name)
        self.n_bytes = source.extent if source.kind == "evio" else source.n_bytes
        self._tables = frozenset(HIT_TABLES if dcrb and source.kind == "evio" else ["hits"])
        self.overwrite, self._executor = overwrite, executor
        self._digests: dict[tuple[int, int], str] = {}
        self.earlier: Manifest | None = None
        self.parts: list[Part] = []
        self.receipts: list[Receipt] = []
        self.has_failed = False

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, DatasetError):
            self.staging.release(discard=False)

    def end(self) -> None:
        with suppress(OSError, DatasetError):  # what is left over is removed by the next conversion
            self.staging.release(discard=not self.has_failed)

    def fail(self, error: Evio2ArrowError | OSError) -> str:
        """Gives the message for the user."""
        self.has_failed = True
        with suppress(OSError):
            if self.staging.is_taken_over():
                return f"Another process began to convert {self.input.name} into {self.staging.root}, and took over."
        if isinstance(error, OSError):
            return f"{self.input.location} could not be written to {self.staging.root}: {describe(error)}. {RESUME}"
        return str(error)

    def is_done(self) -> bool:
        """Whether the dataset holds all of this input already. Refuses if it holds another of that name."""
        self.earlier = earlier = read_manifest(self.staging.manifest_file)
        if earlier is None or self.overwrite:
            return False
        self._refuse_if_different(earlier)
        has_tables = "dcrb_hits" in earlier.tables or "dcrb_hits" not in self._tables
        return earlier.extent == self.input.extent and has_tables and self._are_published(earlier.files)

    def _are_published(self, files: list[StoredFile]) -> bool:
        return all(self.staging.root.each(lambda file: is_whole(self.staging.published(file.table), file), files))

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
        doubted = [receipt for receipt in receipts if not self._is_untouched(receipt)]
        unknown = {(receipt.begin, receipt.end) for receipt in doubted} - set(self._digests)
        futures = {bounds: self._executor.submit(self.input.digest, *bounds) for bounds in unknown}
        self._digests |= {bounds: future.result() for bounds, future in futures.items()}
        return [receipt for receipt in doubted if self._digests[receipt.begin, receipt.end] != receipt.digest]

    def tasks(self) -> list[Task[None]]:
        earlier = None if self.overwrite else self.earlier
        if earlier and "dcrb_hits" in earlier.tables:
            self._tables = frozenset(HIT_TABLES)
        self.parts = self.input.plan(self._tables)
        kept = {receipt.index: receipt for receipt in self._staged_parts() if self._fits(receipt)}
        for receipt, tables in self._published_parts(earlier) if earlier else ():
            if receipt.index not in kept and self._fits(receipt):
                for file in receipt.files:
                    self.staging.adopt(file)
                self.staging.save_notes(receipt, tables)
                kept[receipt.index] = receipt
        work = partial(_write, self.staging, os.uname().nodename)
        return [Task(part, work, (kept[part.index], None) if part.index in kept else None) for part in self.parts]

    def _staged_parts(self) -> list[Receipt]:
        """Those that would be read the same again. A part's last record reaches into the stretch of the next."""
        staged = [receipt for receipt in self.staging.finished_parts() if receipt.end <= self.input.extent]
        changed, same_until = {receipt.index for receipt in self._changed(staged)}, 0
        for receipt in staged:
            if receipt.begin == same_until and receipt.index not in changed:
                same_until = receipt.end
        return [receipt for receipt in staged if self._is_untouched(receipt) or receipt.stop <= same_until]

    def _is_untouched(self, receipt: Receipt) -> bool:
        return bool(receipt.stamp) and receipt.stamp == self.input.stamp

    def _fits(self, receipt: Receipt) -> bool:
        if receipt.index >= len(self.parts):
            return False
        part = self.parts[receipt.index]
        saw_other_end = receipt.stop > self.input.extent or (receipt.saw_end and receipt.stop != self.input.extent)
        is_same = (receipt.begin, receipt.end, receipt.options) == (part.begin, part.end, part.options)
        return is_same and not saw_other_end

    def _published_parts(self, manifest: Manifest) -> Iterator[tuple[Receipt, SmallTables]]:
        """The parts of the last commit that are still whole, with their rows of the small tables."""
        rest, n_events = self._published_small_tables(manifest), 0
        for receipt in manifest.parts if rest else ():
            tables = {name: rest[name].slice(0, n_rows) for name, n_rows in receipt.n_rows.items()}
            rest = {name: rest[name].slice(n_rows) for name, n_rows in receipt.n_rows.items()}
            if self._are_published(receipt.files):
                yield receipt, tables | {"frames": shift_events(tables["frames"], -n_events)}
            n_events += receipt.counts.get("events", 0)

    def _published_small_tables(self, manifest: Manifest) -> SmallTables:
        """None of them, if one is not as it was written: its rows would pass for good ones in the next commit."""
        tables = SmallTables()
        for file in manifest.own_files:
            if file.table in schema.SMALL_TABLES:
                place = self.staging.published(file.table) / file.name
                if place.entry() is None or new_digest(data := place.read()).hexdigest() != file.digest:
                    return {}
                tables[file.table] = parquet.decode(data)
        return tables

    def accept(self, receipt: Receipt) -> None:
        self.staging.secure(receipt.files)
        self.receipts.append(receipt)

    @property
    def has_all_parts(self) -> bool:
        return len(self.receipts) == len(self.parts)

    def commit(self) -> Manifest:
        try:
            conclusion, manifest = self.input.conclude(self.receipts), manifest_of(self.input, self.receipts)
        except InputError:  # it is nothing that we convert, so there is nothing to resume
            self.staging.release(discard=True)
            raise
        notes = ((receipt, self.staging.small_tables(receipt)) for receipt in self.receipts)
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
