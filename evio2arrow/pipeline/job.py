"""The conversion of one input, from its plan to its commit."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal, NamedTuple

from evio2arrow import schema
from evio2arrow.errors import DatasetError, Evio2ArrowError, InputError
from evio2arrow.parallel.dask_executor import ClusterError
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.part import Input, Part, manifest_of, size_of
from evio2arrow.pipeline.resume import Earlier
from evio2arrow.pipeline.schedule import Task
from evio2arrow.pipeline.writing import write_own_files, write_part
from evio2arrow.store.changes import staging_for
from evio2arrow.store.disk import Steps
from evio2arrow.store.layout import PART_TABLES
from evio2arrow.store.location import Location, describe
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile, read_manifest

RESUME = "Finished parts are kept; run the command again to go on."


class Outcome(NamedTuple):
    status: Literal["converted", "updated", "replaced", "already done", "merged", "copy"]
    manifest: Manifest


class Job:
    def __init__(
        self, source: Input, root: Location, dcrb: bool | None, overwrite: bool, known: Manifest | None = None
    ) -> None:
        self.input, self.overwrite, self._dcrb, self._known = source, overwrite, dcrb, known
        self.staging = staging_for(root, source.run, source.name)
        self.n_bytes = size_of(source)
        self._earlier = Earlier(source, self.staging)
        self._held: Manifest | None = None  # what the dataset has under this name
        self.parts: list[Part] = []
        self.receipts: list[Receipt] = []
        self.own_files: list[StoredFile] = []  # if its only part has written them
        self._securing: list[Future[None]] = []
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
        if held == self._known:
            self._earlier.trust(held)
        self._earlier.refuse_if_different(held, executor)
        groups = [*(part.files for part in held.parts), held.own_files]
        return self._is_as_asked(held) and all(self._earlier.intact(groups, executor))

    def _is_as_asked(self, held: Manifest) -> bool:
        takes_long_frames = isinstance(self.input, EvioInput) and self.input.traits.allows_long_frames
        lacks_hits = takes_long_frames and held.counts["long_frame_words"]
        return held.extent == self.input.extent and held.tables & set(PART_TABLES) == self._tables and not lacks_hits

    def skip(self) -> None:
        self.outcome = Outcome("already done", self._held) if self._held else None

    def give_up(self) -> None:
        """What an earlier attempt left would count as unfinished for ever."""
        with self.noting_problems():
            if self.staging.work.entry() and self.staging.acquire(wait=False):
                self.staging.release(discard=True)

    def tasks(self, executor: Executor) -> list[Task[list[StoredFile]]]:
        self.parts = self.input.plan(self._tables)
        is_only = len(self.parts) == 1
        kept = {} if is_only else self._earlier.kept_parts(self.parts, None if self.overwrite else self._held, executor)
        work = partial(write_part, self.staging, os.uname().nodename, is_only)
        return [Task(part, work, (kept[part.index], []) if part.index in kept else None) for part in self.parts]

    def accept(self, receipt: Receipt) -> None:
        self.receipts.append(receipt)

    def secure_newest(self, waiters: Executor) -> None:
        """In the background, so that a slow disk holds up no part. The commit secures the last one."""
        if not self.has_all_parts:
            self._securing.append(waiters.submit(self.staging.secure, self.receipts[-1].files))

    @property
    def has_all_parts(self) -> bool:
        return len(self.receipts) == len(self.parts)

    def end(self) -> Steps:
        if self.has_all_parts:
            with self.noting_problems():
                yield from self.commit()
        self.release()

    def commit(self) -> Steps:
        manifest = manifest_of(self.input, self.receipts)
        manifest.own_files = self.own_files or self._write_own_files()
        for future in self._securing:
            future.result()
        yield from self.staging.commit(manifest, {file for receipt in self.receipts[:-1] for file in receipt.files})
        self.outcome = Outcome("converted" if not self._held else "replaced" if self.overwrite else "updated", manifest)

    def _write_own_files(self) -> list[StoredFile]:
        try:
            conclusion = self.input.conclude(self.receipts)
        except InputError:  # it is nothing that we convert, so there is nothing to resume
            self.staging.release(discard=True)
            raise
        notes = ((receipt, self.staging.small_tables(receipt)) for receipt in self.receipts)
        written = {file.table for receipt in self.receipts for file in receipt.files}
        return write_own_files(self.staging, notes, conclusion, self._tables - written)

    def release(self) -> None:
        with suppress(OSError, DatasetError):  # what is left over is removed by the next conversion
            self.staging.release(discard=self.outcome is not None or len(self.parts) == 1)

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
