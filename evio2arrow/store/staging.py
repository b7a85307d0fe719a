"""Where the parts of one input wait, and the commit that puts them into the dataset together."""

import errno
import fcntl
import os
import shutil
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from evio2arrow.errors import DatasetError
from evio2arrow.store import bundle, layout, parquet
from evio2arrow.store.location import Local, Location, sync
from evio2arrow.store.manifest import Manifest, Receipt, StoredFile, digest_of_file, read_manifest

SmallTables = dict[str, pa.Table]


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
        with TemporaryDirectory(dir=self._scratch(), ignore_cleanup_errors=True) as scratch:
            writers, n_rows = {}, Counter[str]()
            with ExitStack() as stack:
                for table, batch in rows:
                    if table not in writers:
                        writers[table] = stack.enter_context(parquet.writing(Path(scratch, table), batch.schema))
                    writers[table].write(batch)
                    n_rows[table] += batch.num_rows
                    del batch  # so that the next one can have its memory
            return [self._keep(Path(scratch, table), table, stem, n_rows[table]) for table in writers]

    def _keep(self, written: Path, table: str, stem: str, n_rows: int) -> StoredFile:
        digest = digest_of_file(Local(written))
        stored = StoredFile(table, self._file_name(stem, digest), written.stat().st_size, n_rows, digest)
        (self._folder(table) / stored.name).take(written)
        return stored

    def save_notes(self, receipt: Receipt, tables: SmallTables) -> None:
        """A part's receipt and its rows of the small tables. Written last, they mark it as done."""
        (self.work / f"{receipt.index}.notes").write(bundle.pack(asdict(receipt), tables))

    def load_notes(self, index: int) -> tuple[Receipt, SmallTables]:
        receipt, tables = bundle.unpack((self.work / f"{index}.notes").read())
        return Receipt.from_dict(receipt), tables

    def finished_parts(self) -> list[Receipt]:
        """Those that an earlier attempt left whole."""
        receipts = []
        for name in self.work.names():
            with suppress(*bundle.UNREADABLE):
                receipts.append(self.load_notes(int(name.removesuffix(".notes")))[0])
        return [receipt for receipt in receipts if all(map(self._is_intact, receipt.files))]

    def _is_intact(self, file: StoredFile) -> bool:
        return is_whole(self._folder(file.table), file)

    def secure(self, files: list[StoredFile]) -> None:  # noqa: B027 (an object is durable once it is there)
        """Make these survive a power cut."""

    @abstractmethod
    def _scratch(self) -> str | None:
        """Where files are written before they get their name."""

    @abstractmethod
    def _folder(self, table: str) -> Location: ...

    @abstractmethod
    def _file_name(self, stem: str, digest: str) -> str: ...

    @abstractmethod
    def acquire(self, wait: bool) -> bool:
        """Become the only one to convert this input, unless another is at it and we will not wait."""

    @abstractmethod
    def release(self, discard: bool) -> None:
        """Finished parts stay for the next attempt, unless they are discarded."""

    @abstractmethod
    def adopt(self, file: StoredFile) -> None:
        """Make a published file part of the coming commit too."""

    @abstractmethod
    def commit(self, manifest: Manifest) -> None: ...


def is_whole(folder: Location, file: StoredFile) -> bool:
    entry = (folder / file.name).entry()
    return entry is not None and entry.size == file.n_bytes


def staging_for(root: Location, run: int, name: str) -> Staging:
    return (FolderStaging if isinstance(root, Local) else ObjectStaging)(root, run, name)


class FolderStaging(Staging):
    """Each table's folder is moved into place in one rename, so a plain glob sees all of it or none."""

    _lock: int | None = None

    def _scratch(self) -> str | None:
        return self.work.address

    def _folder(self, table: str) -> Location:
        return self.work / table

    def _file_name(self, stem: str, digest: str) -> str:
        return f"{stem}.parquet"

    def _is_intact(self, file: StoredFile) -> bool:
        """After a power cut, a file may have its size and not its content."""
        return super()._is_intact(file) and digest_of_file(self._folder(file.table) / file.name) == file.digest

    def secure(self, files: list[StoredFile]) -> None:
        for file in files:
            sync(_path(self._folder(file.table) / file.name))

    @property
    def _ready(self) -> Location:
        return self.work / "manifest.json"

    def acquire(self, wait: bool) -> bool:
        lock_file = _path(self.work) / "lock"
        while self._lock is None:
            _path(self.root / layout.MANIFESTS).mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, FileExistsError):  # whoever held the lock is removing the folder
                lock_file.parent.mkdir(parents=True, exist_ok=True)
                lock = os.open(lock_file, os.O_RDWR | os.O_CREAT, 0o666)
                try:
                    if not _take_lock(lock, wait):
                        return False
                    if os.path.samestat(os.fstat(lock), lock_file.stat()):
                        self._lock = os.dup(lock)
                finally:
                    os.close(lock)
        if interrupted := read_manifest(self._ready):
            self._publish(interrupted)
        return True

    def release(self, discard: bool) -> None:
        if self._lock is None:
            return
        try:
            if discard or self.work.names() == ["lock"]:
                for name in sorted(self.work.names(), key=lambda name: name == "lock"):
                    (self.work / name).remove()
                with suppress(OSError):  # the next in line has begun
                    _path(self.work).rmdir()
        finally:
            os.close(self._lock)
            self._lock = None

    def adopt(self, file: StoredFile) -> None:
        source, target = (
            _path(folder / file.name) for folder in (self.published(file.table), self._folder(file.table))
        )
        target.parent.mkdir(exist_ok=True)
        target.unlink(missing_ok=True)
        try:
            target.hardlink_to(source)
        except OSError:
            Local(target).write(source.read_bytes())

    def commit(self, manifest: Manifest) -> None:
        listed = {(file.table, file.name) for file in manifest.files}
        self.secure(manifest.own_files)
        for folder in (_path(self._folder(table)) for table in manifest.tables):
            for stray in [file for file in folder.iterdir() if (folder.name, file.name) not in listed]:
                Local(stray).remove()
            sync(folder)
        draft = _path(self.work / "draft")
        draft.write_bytes(manifest.to_json())
        sync(draft)
        _move_durably(draft, _path(self._ready))
        self._publish(manifest)

    def _publish(self, manifest: Manifest) -> None:
        """Safe to repeat: after a crash, the next attempt finishes it."""
        self.manifest_file.remove()
        for table in sorted({*self.root.names(), *manifest.tables} - layout.OURS):
            new, place, old = map(_path, (self._folder(table), self.published(table), self.work / f"{table}.old"))
            is_wanted = table in manifest.tables
            if place.exists() and (new.exists() or not is_wanted):
                shutil.rmtree(old, ignore_errors=True)
                place.rename(old)
            if is_wanted and new.exists():
                _move_durably(new, place)
            for name in Local(old).names():
                if not layout.PART_NAME.fullmatch(name):  # someone's own file
                    _move_durably(old / name, place / name)
        _move_durably(_path(self._ready), _path(self.manifest_file))


class ObjectStaging(Staging):
    """With no rename, files go straight to their place and the manifest alone is the commit.

    Their names follow from their content, so new files never replace those that are in use, and two
    conversions of one input write the same objects.
    """

    def _scratch(self) -> str | None:
        return None

    def _folder(self, table: str) -> Location:
        return self.published(table)

    def _file_name(self, stem: str, digest: str) -> str:
        return f"{stem}-{digest}.parquet"

    def acquire(self, wait: bool) -> bool:
        (self.root / f"{layout.MANIFESTS}/dataset").write(b"evio2arrow\n")  # there are no empty folders
        (self.work / "begun").write(b"")
        return True

    def release(self, discard: bool) -> None:
        if discard or self.work.names() == ["begun"]:
            self.work.remove()

    def adopt(self, file: StoredFile) -> None:
        pass

    def commit(self, manifest: Manifest) -> None:
        self.manifest_file.write(manifest.to_json())
        listed = {(file.table, file.name) for file in manifest.files}
        for table in set(self.root.names()) - layout.OURS:
            for name in filter(layout.PART_NAME.fullmatch, self.published(table).names()):
                if (table, name) not in listed:
                    (self.published(table) / name).remove()


def _take_lock(descriptor: int, wait: bool) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise DatasetError("The dataset's file system has no locks. Lustre needs the mount option flock.") from None
        raise
    return True


def _path(location: Location) -> Path:
    return Path(location.address)


def _move_durably(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    sync(target.parent)
