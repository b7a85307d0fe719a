"""Where the parts of one input wait, and the commit that puts them into the dataset together."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.errors import DatasetError
from evio2arrow.store import bundle, layout, parquet
from evio2arrow.store.location import Local, Location
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile, digest_of_file, read_manifest

SmallTables = dict[str, pa.Table]
NOTES = ".notes"


class Staging(ABC):
    """Workers get a copy, with which they store files and notes. All else is the coordinator's."""

    def __init__(self, root: Location, run: int, name: str) -> None:
        self.root, self.run, self.name = root, run, name
        self.work = layout.work_folder(root, run, name)
        self.manifest_file = layout.manifest_file(root, run, name)

    def published(self, table: str) -> Location:
        return self.root / layout.partition(table, self.run, self.name)

    def store(self, stem: str, rows: Iterable[tuple[str, pa.RecordBatch | pa.Table]]) -> list[StoredFile]:
        """Writes a file for each table that gets rows."""
        drafts: dict[str, Path] = {}
        writers, n_rows = {}, Counter[str]()
        try:
            with ExitStack() as stack:
                for table, batch in rows:
                    if table not in writers:
                        drafts[table] = Path(self._scratch(), f".{os.urandom(8).hex()}.tmp")
                        writers[table] = stack.enter_context(parquet.writing(drafts[table], batch.schema))
                    writers[table].write(batch)
                    n_rows[table] += batch.num_rows
                    del batch  # so that the next one can have its memory
            return [self._keep(draft, table, stem, n_rows[table]) for table, draft in drafts.items()]
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def _keep(self, written: Path, table: str, stem: str, n_rows: int) -> StoredFile:
        digest = digest_of_file(Local(written))
        stored = StoredFile(table, self._file_name(stem, digest), written.stat().st_size, n_rows, digest)
        (self._folder(table) / stored.name).take(written)
        return stored

    def save_notes(self, receipt: Receipt, tables: SmallTables) -> None:
        """A part's receipt and its rows of the small tables. Written last, they mark it as done."""
        (self.work / f"{receipt.index}{NOTES}").write(bundle.pack(asdict(receipt), tables))

    def small_tables(self, receipt: Receipt) -> SmallTables:
        noted, tables = self._read_notes(f"{receipt.index}{NOTES}")
        if noted != receipt:
            raise self._disturbed()
        return tables

    def _read_notes(self, name: str) -> tuple[Receipt, SmallTables]:
        receipt, tables = bundle.unpack((self.work / name).read())
        return Receipt.from_dict(receipt), tables

    def finished_parts(self) -> list[Receipt]:
        """Those that an earlier attempt left whole, in order."""
        receipts = []
        for name in self.work.names():
            with suppress(*bundle.UNREADABLE):
                receipts += [self._read_notes(name)[0]] if name.endswith(NOTES) else []
        receipts.sort(key=lambda receipt: receipt.index)
        return [receipt for receipt in receipts if all(map(self._is_intact, receipt.files))]

    def _is_intact(self, file: StoredFile) -> bool:
        return is_whole(self._folder(file.table), file)

    def commit(self, manifest: Manifest) -> None:
        if not all(self.root.each(lambda file: is_whole(self._folder(file.table), file), manifest.files)):
            raise self._disturbed()
        earlier = read_manifest(self.manifest_file)
        # Any other folder in the dataset is someone's own.
        self._commit(manifest, {*schema.DCRB_TABLES, *manifest.tables, *(earlier.tables if earlier else ())})

    def _disturbed(self) -> DatasetError:
        """A worker may outlive the conversion that it worked for."""
        return DatasetError(
            f"Another process changed the waiting parts of {self.name} in {self.root}. Run the command again."
        )

    def secure(self, files: list[StoredFile]) -> None:  # noqa: B027 (an object is durable once it is there)
        """Make these survive a power cut."""

    def adopt(self, file: StoredFile) -> None:  # noqa: B027 (an object is in its place already)
        """Make a published file part of the coming commit too."""

    @abstractmethod
    def acquire(self, wait: bool) -> bool:
        """Become the only one to convert this input, unless another is at it and we will not wait."""

    def is_taken_over(self) -> bool:
        """Whether another has acquired the input since we did."""
        return False

    @abstractmethod
    def release(self, discard: bool) -> None:
        """Finished parts stay for the next attempt, unless they are discarded."""

    @abstractmethod
    def _scratch(self) -> str:
        """Where files are written before they get their name."""

    @abstractmethod
    def _folder(self, table: str) -> Location: ...

    @abstractmethod
    def _file_name(self, stem: str, digest: str) -> str: ...

    @abstractmethod
    def _commit(self, manifest: Manifest, tables: set[str]) -> None:
        """Of our files for this input in these tables, only those that the manifest lists remain."""


def is_whole(folder: Location, file: StoredFile) -> bool:
    entry = (folder / file.name).entry()
    return entry is not None and entry.size == file.n_bytes
