"""The commit on a file system. Each table's folder moves in one rename, so a glob sees all of it or none.

It adds to an input's work folder:

    ready/          `parts`, renamed once it has the manifest. From then on, a crash only delays the commit
    old/TABLE/      what the commit has replaced
"""

import os
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from evio2arrow.store import disk, kept, layout
from evio2arrow.store.disk import Steps
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest, StoredFile
from evio2arrow.store.staging import NOTES, PARTS, Staging, is_intact, is_whole, mark_as_dataset, run_together

READY, OLD, MANIFEST = "ready", "old", ".manifest"


class FolderStaging(Staging):
    _lock: int | None = None

    def _scratch(self) -> Path:
        return _path(self.work)

    def _has_survived(self, file: StoredFile) -> bool:
        """After a power cut, a file may have its size and not its content."""
        return is_intact(self.waiting(file.table), file)

    def secure(self, files: list[StoredFile]) -> None:
        disk.sync([(self.waiting(file.table) / file.name).address for file in files])

    def adopt(self, file: StoredFile) -> None:
        (self.waiting(file.table) / file.name).copy_from(self.published(file.table) / file.name)

    def acquire(self, wait: bool) -> bool:
        mark_as_dataset(self.root)
        self._lock = disk.lock(_path(self.root / layout.LOCKS / self.work.name), wait)
        if self._lock is None:
            return False
        if self._is_ready():
            run_together(self.root, [self._publish()])
        self._tidy()
        _path(self.work / PARTS).mkdir(parents=True, exist_ok=True)
        return True

    def release(self, discard: bool) -> None:
        if self._lock is None:
            return
        try:
            if not self._is_ready():
                self._discard(self.work) if discard or not self._notes() else self._tidy()
        finally:
            lock, self._lock = self._lock, None
            disk.unlock(lock)

    def _tidy(self) -> None:
        """Leaves the finished parts, and no draft of a killed worker."""
        for name in self.work.names():
            if name != PARTS and not name.endswith(NOTES):
                self._discard(self.work / name)

    def _discard(self, place: Location) -> None:
        """NFS keeps a deleted file as `.nfsXXXX` while a reader has it open. Its folder can then only be moved."""
        try:
            place.remove()
        except OSError:
            (self.root / layout.TRASH / os.urandom(8).hex()).take(_path(place))

    def _is_ready(self) -> bool:
        return (self.work / f"{READY}/{MANIFEST}").entry() is not None

    def _commit(self, manifest: Manifest | None, tables: frozenset[str], secured: Container[StoredFile]) -> Steps:
        parts, files = self.work / PARTS, manifest.files if manifest else []
        if not all(is_whole(self.waiting(file.table), file) for file in files):
            raise self._disturbed()
        self._drop_unlisted(files)
        for table in tables - {file.table for file in files}:
            if self.published(table).entry():
                _path(self.waiting(table)).mkdir()  # an empty folder replaces a table that is no longer wanted
        _path(parts / MANIFEST).write_bytes(manifest.to_json() if manifest else b"")
        written = [self.waiting(file.table) / file.name for file in files if file not in secured]
        yield [
            place.address
            for place in (*written, *(parts / name for name in parts.names()), self.root / layout.WORK, parts)
        ]
        yield from _move([(parts, self.work / READY)])
        yield from self._publish()

    def _drop_unlisted(self, files: list[StoredFile]) -> None:
        """Left by attempts with other options, or by a part that had to be read again."""
        listed, tables = {(file.table, file.name) for file in files}, {file.table for file in files}
        for table in set((self.work / PARTS).names()) - tables:
            self._discard(self.waiting(table))
        for table in tables:
            for name in self.waiting(table).names():
                if (table, name) not in listed:
                    self._discard(self.waiting(table) / name)

    def _publish(self) -> Steps:
        """Safe to repeat: after a crash, the next attempt finishes it."""
        ready, old = self.work / READY, self.work / OLD
        places = {table: self.published(table) for table in sorted(layout.names_in(ready)) if table != MANIFEST}
        is_removal, key = not _path(ready / MANIFEST).stat().st_size, (self.run, self.name)
        if is_removal or not kept.is_followed(self.root, key):  # else the old manifest holds until the new one is there
            kept.let_go(self.root, key)
            yield from _move([(self.manifest_file, self.work / "replaced")] if self.manifest_file.entry() else [])
        replaced = [(place, old / table) for table, place in places.items() if place.entry()]
        yield from _move([*replaced, *((ready / table, place) for table, place in places.items())])
        for table in layout.names_in(old):
            yield from _return_own_files(old / table, self.published(table))
        if not is_removal:
            yield from _move([(ready / MANIFEST, self.manifest_file)])
        else:
            (ready / MANIFEST).remove()
            yield [folder.address for folder in [self.manifest_file.parent] if folder.entry()]


def _return_own_files(old: Location, place: Location) -> Steps:
    """Those that someone has put beside ours."""
    own = [name for name in layout.names_in(old) if not layout.PART_NAME.fullmatch(name)]
    yield from _move([(old / name, place / name) for name in own])
    with suppress(OSError):
        _path(place).rmdir()


def _move(pairs: list[tuple[Location, Location]]) -> Steps:
    return disk.move([(source.address, target.address) for source, target in pairs])


def _path(location: Location) -> Path:
    return Path(location.address)
