"""The commit on a file system. Each table's folder moves in one rename, so a glob sees all of it or none.

In an input's work folder:

    lock            held while it is converted
    N.notes         of each finished part
    parts/TABLE/    their files
    ready/          `parts`, renamed once it has the manifest. From then on, a crash only delays the commit
    old/TABLE/      what the commit has replaced
"""

import shutil
from contextlib import suppress
from pathlib import Path

from evio2arrow.store import disk, layout
from evio2arrow.store.location import Local, Location
from evio2arrow.store.manifest import Manifest, StoredFile, digest_of_file
from evio2arrow.store.staging import NOTES, Staging

LOCK, PARTS, READY, OLD, MANIFEST = "lock", "parts", "ready", "old", ".manifest"


class FolderStaging(Staging):
    _lock: int | None = None

    def _scratch(self) -> str:
        return self.work.address

    def _folder(self, table: str) -> Location:
        return self.work / f"{PARTS}/{table}"

    def _file_name(self, stem: str, digest: str) -> str:
        return f"{stem}.parquet"

    def _is_intact(self, file: StoredFile) -> bool:
        """After a power cut, a file may have its size and not its content."""
        return super()._is_intact(file) and digest_of_file(self._folder(file.table) / file.name) == file.digest

    def secure(self, files: list[StoredFile]) -> None:
        for file in files:
            disk.sync(_path(self._folder(file.table)) / file.name)

    def adopt(self, file: StoredFile) -> None:
        source, target = _path(self.published(file.table)) / file.name, _path(self._folder(file.table)) / file.name
        target.parent.mkdir(exist_ok=True)
        target.unlink(missing_ok=True)
        try:
            target.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, target)

    def acquire(self, wait: bool) -> bool:
        self._lock = disk.lock(_path(self.work) / LOCK, wait)
        if self._lock is None:
            return False
        disk.make_folder(_path(self.root) / layout.MANIFESTS)
        if self._is_ready():
            self._publish()
        for name in self.work.names():
            if name not in (LOCK, PARTS) and not name.endswith(NOTES):
                (self.work / name).remove()
        _path(self.work / PARTS).mkdir(exist_ok=True)
        return True

    def release(self, discard: bool) -> None:
        if self._lock is None:
            return
        try:
            names = self.work.names()
            if (discard or not any(name.endswith(NOTES) for name in names)) and not self._is_ready():
                for name in sorted(names, key=lambda name: name == LOCK):
                    (self.work / name).remove()
                with suppress(OSError):  # the next in line has begun
                    _path(self.work).rmdir()
        finally:
            disk.unlock(self._lock)
            self._lock = None

    def _is_ready(self) -> bool:
        return _path(self.work / f"{READY}/{MANIFEST}").exists()

    def _commit(self, manifest: Manifest, tables: set[str]) -> None:
        parts = _path(self.work / PARTS)
        self._drop_unlisted(manifest)
        for table in tables - manifest.tables:
            if self.published(table).entry():
                (parts / table).mkdir()  # an empty folder replaces a table that is no longer wanted
        (parts / MANIFEST).write_bytes(manifest.to_json())
        self.secure(manifest.files)
        for written in (*parts.iterdir(), parts):
            disk.sync(written)
        disk.move([(parts, parts.with_name(READY))])
        self._publish()

    def _drop_unlisted(self, manifest: Manifest) -> None:
        """Left by attempts with other options, or by a part that had to be read again."""
        listed = {(file.table, file.name) for file in manifest.files}
        for table in set((self.work / PARTS).names()) - manifest.tables:
            self._folder(table).remove()
        for table in manifest.tables:
            for name in self._folder(table).names():
                if (table, name) not in listed:
                    (self._folder(table) / name).remove()

    def _publish(self) -> None:
        """Safe to repeat: after a crash, the next attempt finishes it."""
        ready, old, manifest = _path(self.work / READY), _path(self.work / OLD), _path(self.manifest_file)
        places = {table: _path(self.published(table)) for table in sorted(Local(ready).names()) if table != MANIFEST}
        if manifest.exists():
            disk.move([(manifest, ready.with_name("replaced"))])
        replaced = [(place, old / table) for table, place in places.items() if place.exists()]
        disk.move([*replaced, *((ready / table, place) for table, place in places.items())])
        for table in Local(old).names():
            self._return_own_files(old / table, _path(self.published(table)))
        disk.move([(ready / MANIFEST, manifest)])

    @staticmethod
    def _return_own_files(old: Path, place: Path) -> None:
        """Those that someone has put beside ours."""
        disk.move((file, place / file.name) for file in old.iterdir() if not layout.PART_NAME.fullmatch(file.name))
        with suppress(OSError):
            place.rmdir()


def _path(location: Location) -> Path:
    return Path(location.address)
