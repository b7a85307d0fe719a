"""Where the parts of one input wait, and the commit that puts them into the dataset together.

In an input's work folder:

    N.notes         of each finished part
    parts/TABLE/    their files
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Container, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import pyarrow as pa

from evio2arrow.drafts import draft_in
from evio2arrow.errors import DatasetError
from evio2arrow.store import bundle, disk, layout, parquet
from evio2arrow.store.disk import Steps
from evio2arrow.store.location import Local, Location
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile, digest_of_file, read_manifest

SmallTables = dict[str, pa.Table]
NOTES, PARTS = ".notes", "parts"
# Inputs that share their waits for the disk. Each holds a lock, and a process may open only so many files.
BATCH_INPUTS = 32
HINT_TEXT = b"""This is an evio2arrow dataset. Each folder is a table; read one at a time:

    pandas.read_parquet("DATASET/hits")
"""


class Staging(ABC):
    """Workers get a copy, with which they store files and notes. All else is the coordinator's."""

    def __init__(self, root: Location, run: int, name: str) -> None:
        self.root, self.run, self.name = root, run, name
        self.work = layout.work_folder(root, run, name)
        self.manifest_file = layout.manifest_file(root, run, name)

    def published(self, table: str) -> Location:
        return self.root / layout.partition(table, self.run, self.name)

    def waiting(self, table: str) -> Location:
        return self.work / f"{PARTS}/{table}"

    def store(self, stem: str, rows: Iterable[tuple[str, pa.RecordBatch | pa.Table]]) -> list[StoredFile]:
        """Writes a file for each table that gets rows."""
        drafts: dict[str, Path] = {}
        writers, n_rows, scratch = {}, Counter[str](), self._scratch()
        with ExitStack() as to_delete:
            with ExitStack() as to_close:
                for table, batch in rows:
                    if table not in writers:
                        drafts[table] = to_delete.enter_context(draft_in(scratch))
                        writers[table] = to_close.enter_context(parquet.writing(drafts[table], batch.schema, batch))
                    writers[table].write(batch)
                    n_rows[table] += batch.num_rows
                    del batch  # so that the next one can have its memory
            return [self._keep(draft, table, stem, n_rows[table]) for table, draft in drafts.items()]

    def _keep(self, written: Path, table: str, stem: str, n_rows: int) -> StoredFile:
        """A file is named after its content, so whoever still has an old name never reads new rows under it."""
        digest = digest_of_file(Local(written))
        stored = StoredFile(table, layout.part_name(stem, digest), written.stat().st_size, n_rows, digest)
        (self.waiting(table) / stored.name).take(written)
        return stored

    def save_notes(self, receipt: Receipt, tables: SmallTables) -> None:
        """A part's receipt and its rows of the small tables. Written last, they mark it as done."""
        (self.work / f"{receipt.index}{NOTES}").write(bundle.pack(vars(receipt), tables))

    def small_tables(self, receipt: Receipt) -> SmallTables:
        noted, tables = self._read_notes(f"{receipt.index}{NOTES}")
        if noted != receipt:
            raise self._disturbed()
        return tables

    def _notes(self) -> list[str]:
        return [name for name in layout.names_in(self.work) if name.endswith(NOTES)]

    def _read_notes(self, name: str) -> tuple[Receipt, SmallTables]:
        receipt, tables = bundle.unpack((self.work / name).read())
        return Receipt.from_dict(receipt), tables

    def finished_parts(self) -> list[Receipt]:
        """Those that an earlier attempt left whole, in order."""
        receipts = []
        for name in self._notes():
            with suppress(*bundle.UNREADABLE):
                receipts.append(self._read_notes(name)[0])
        receipts.sort(key=lambda receipt: receipt.index)
        return [receipt for receipt in receipts if all(map(self._has_survived, receipt.files))]

    def commit(self, manifest: Manifest | None, secured: Container[StoredFile] = ()) -> Steps:
        """With no manifest, the input leaves the dataset."""
        if (self.root / layout.HINT).entry() is None:
            (self.root / layout.HINT).write(HINT_TEXT)
        yield from self._commit(manifest, self._our_tables(manifest, read_manifest(self.manifest_file)), secured)

    @staticmethod
    def _our_tables(*manifests: Manifest | None) -> frozenset[str]:
        """Any other folder in the dataset is someone's own."""
        return layout.TABLES.union(*(manifest.tables for manifest in manifests if manifest))

    def _disturbed(self) -> DatasetError:
        """A worker may outlive the conversion that it worked for."""
        return DatasetError(f"Another process was at work on {self.name} in {self.root}. Run the command again.")

    def secure(self, files: list[StoredFile]) -> None:  # noqa: B027 (an object is durable once it is there)
        """Make these survive a power cut."""

    def adopt(self, file: StoredFile) -> None:  # noqa: B027 (an object can stay in its place)
        """Make a published file part of the coming commit too."""

    @abstractmethod
    def acquire(self, wait: bool) -> bool:
        """Become the only one to change this input, unless another is at it and we will not wait."""

    def is_taken_over(self) -> bool:
        """Whether another has acquired the input since we did."""
        return False

    @abstractmethod
    def release(self, discard: bool) -> None:
        """Finished parts stay for the next attempt, unless they are discarded."""

    @abstractmethod
    def _scratch(self) -> Path:
        """Where files are written before they get their name."""

    @abstractmethod
    def _has_survived(self, file: StoredFile) -> bool:
        """Whether it still waits as it was written."""

    @abstractmethod
    def _commit(self, manifest: Manifest | None, tables: frozenset[str], secured: Container[StoredFile]) -> Steps:
        """Of our files for this input in these tables, only those that the manifest lists remain."""


def run_together(root: Location, commits: Iterable[Steps]) -> None:
    """All take a step, and then wait for the disk once. If that fails, each of them gets the error."""
    going, failure = list(commits), None

    def step(steps: Steps) -> Collection[str] | None:
        try:
            return steps.throw(failure) if failure else next(steps)
        except StopIteration:
            return None

    while going:
        waits = root.each(step, going)
        going = [steps for steps, paths in zip(going, waits, strict=True) if paths is not None]
        try:
            disk.sync({path for paths in waits for path in paths or ()})
        except OSError as error:
            failure = error


def mark_as_dataset(root: Location) -> None:
    if isinstance(root, Local):
        disk.sync(disk.make_folder((root / layout.MANIFESTS).address) | disk.make_folder((root / layout.WORK).address))
    else:  # there are no empty folders
        (root / f"{layout.MANIFESTS}/dataset").write(b"evio2arrow\n")


def is_whole(folder: Location, file: StoredFile) -> bool:
    entry = (folder / file.name).entry()
    return entry is not None and entry.size == file.n_bytes


def is_intact(folder: Location, file: StoredFile) -> bool:
    return is_whole(folder, file) and digest_of_file(folder / file.name) == file.digest
