"""The conversion of one input, from its plan to its commit."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal, NamedTuple

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.errors import DatasetError, Evio2ArrowError, InputError
from evio2arrow.parallel.dask_executor import ClusterError
from evio2arrow.pipeline.part import Input, Part, join_parts, manifest_of, write_part
from evio2arrow.pipeline.resume import Earlier
from evio2arrow.pipeline.schedule import Task
from evio2arrow.store.folder_staging import FolderStaging
from evio2arrow.store.layout import PART_TABLES
from evio2arrow.store.location import Local, Location, describe
from evio2arrow.store.manifest import Manifest, Receipt, read_manifest
from evio2arrow.store.object_staging import ObjectStaging
from evio2arrow.store.staging import Staging

GROUP_ROWS = 1 << 17  # of a small table
RESUME = "Finished parts are kept; run the command again to go on."


class Outcome(NamedTuple):
    status: Literal["converted", "updated", "replaced", "already done"]
    manifest: Manifest


class Job:
    def __init__(self, source: Input, root: Location, dcrb: bool | None, overwrite: bool) -> None:
        self.input, self.overwrite, self._dcrb = source, overwrite, dcrb
        self.staging = (FolderStaging if isinstance(root, Local) else ObjectStaging)(root, source.run, source.name)
        self.n_bytes = source.extent if source.kind == "evio" else source.n_bytes
        self._earlier = Earlier(source, self.staging)
        self._held: Manifest | None = None  # what the dataset has under this name
        self.parts: list[Part] = []
        self.receipts: list[Receipt] = []
        self.outcome: Outcome | None = None
        self.problem: str | None = None

    @property
    def _tables(self) -> frozenset[str]:
        """Those that each part writes. The drift chambers' stay as they are, unless the user has said."""
        had_dcrb = self._held is not None and not self._held.tables.isdisjoint(schema.DCRB_TABLES)
        wants_dcrb = self.input.kind == "evio" and (had_dcrb if self._dcrb is None else self._dcrb)
        return frozenset(table for table in PART_TABLES if wants_dcrb or table not in schema.DCRB_TABLES)

    def is_done(self, executor: Executor) -> bool:
        """Whether the dataset holds all of this input already. Refuses if it holds another of that name."""
        self._held = held = read_manifest(self.staging.manifest_file)
        if held is None or self.overwrite:
            return False
        self._earlier.refuse_if_different(held, executor)
        has_tables = held.tables & set(PART_TABLES) == self._tables
        return held.extent == self.input.extent and has_tables and self._earlier.are_published(held.files)

    def skip(self) -> None:
        assert self._held is not None
        self.outcome = Outcome("already done", self._held)

    def tasks(self, executor: Executor) -> list[Task[None]]:
        updated = None if self.overwrite else self._held
        self.parts = self.input.plan(self._tables)
        kept = self._earlier.kept_parts(self.parts, updated, executor)
        work = partial(_write, self.staging, os.uname().nodename)
        return [Task(part, work, (kept[part.index], None) if part.index in kept else None) for part in self.parts]

    def accept(self, receipt: Receipt) -> None:
        if receipt.index < len(self.parts) - 1:  # the commit secures the rest
            self.staging.secure(receipt.files)
        self.receipts.append(receipt)

    @property
    def has_all_parts(self) -> bool:
        return len(self.receipts) == len(self.parts)

    def end(self) -> None:
        if self.has_all_parts:
            with self.noting_problems():
                self.outcome = Outcome(
                    "converted" if not self._held else "replaced" if self.overwrite else "updated", self.commit()
                )
        self.release()

    def commit(self) -> Manifest:
        try:
            conclusion, manifest = self.input.conclude(self.receipts), manifest_of(self.input, self.receipts)
        except InputError:  # it is nothing that we convert, so there is nothing to resume
            self.staging.release(discard=True)
            raise
        notes = ((receipt, self.staging.small_tables(receipt)) for receipt in self.receipts)
        # A glob that matches nothing raises, so every table has at least a file with no rows.
        empty = [(name, pa.Table.from_batches([], PART_TABLES[name])) for name in self._tables - manifest.tables]
        manifest.own_files = self.staging.store("part-00000", _regrouped(join_parts(notes, conclusion), empty))
        self.staging.commit(manifest)
        return manifest

    def release(self) -> None:
        with suppress(OSError, DatasetError):  # what is left over is removed by the next conversion
            self.staging.release(discard=self.outcome is not None)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except ClusterError:
            raise
        except MemoryError:
            self.problem = f"{self.input.location} does not fit in memory. {RESUME}"
        except (Evio2ArrowError, OSError) as error:
            self.problem = self._explain(error)

    def _explain(self, error: Evio2ArrowError | OSError) -> str:
        with suppress(OSError):
            if self.staging.is_taken_over():
                return f"Another process began to convert {self.input.name} into {self.staging.root}, and took over."
        if isinstance(error, OSError):
            return f"{self.input.location} could not be written to {self.staging.root}: {describe(error)}. {RESUME}"
        return str(error)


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
