"""The commit in an object store. With no rename, the server copies the files to their place, and the manifest counts.

A lock would outlive a killed holder, so there is none: whoever began last owns the input, and all others
give up. The manifest is written only if it is still the one that we began with.
"""

import os
import tempfile
from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, cast

from evio2arrow.store import layout
from evio2arrow.store.disk import Steps
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest, StoredFile, read_manifest
from evio2arrow.store.staging import PARTS, Staging, is_whole, mark_as_dataset

if TYPE_CHECKING:
    from evio2arrow.store.remote import Remote

OWNER = "owner"


class ObjectStaging(Staging):
    _token: bytes | None = None
    _manifest_stamp: str | None = None
    _is_committed = False

    def _scratch(self) -> Path:
        return Path(tempfile.gettempdir())

    def _has_survived(self, file: StoredFile) -> bool:
        return is_whole(self.waiting(file.table), file)

    def acquire(self, wait: bool) -> bool:
        mark_as_dataset(self.root)
        self._token = os.urandom(16).hex().encode()
        (self.work / OWNER).write(self._token)
        self._manifest_stamp = entry.stamp if (entry := self.manifest_file.entry()) else None
        return True

    def _owner(self) -> bytes | None:
        try:
            return bytes((self.work / OWNER).read())
        except FileNotFoundError:
            return None

    def is_taken_over(self) -> bool:
        return self._token is not None and self._owner() != self._token

    def release(self, discard: bool) -> None:
        """With no owner left, the one who took over has finished, and what we wrote since is litter."""
        if self._token is None:
            return
        strays = [] if self._is_committed else self._left_by_failed_commits()
        if (owner := self._owner()) in (None, self._token):
            self.root.each(lambda file: file.remove(), strays)
            if owner is None or discard or not self._notes():
                self.work.remove()
        self._token = None

    def _left_by_failed_commits(self) -> list[Location]:
        """The manifest is read last, so that what another has committed meanwhile is in it."""
        tables = self._our_tables(read_manifest(self.manifest_file)).union((self.work / PARTS).names())
        return self._unlisted(self._published_files(tables), read_manifest(self.manifest_file))

    def _commit(self, manifest: Manifest | None, tables: frozenset[str], secured: Container[StoredFile]) -> Steps:
        strays = self._unlisted(self._published_files(tables), manifest)  # first, so that none is a successor's
        if self.is_taken_over():
            raise self._disturbed()
        if manifest:
            self._publish(manifest)
        self.root.each(lambda file: file.remove(), strays)
        if not manifest:  # it goes last, as it names the tables
            self.manifest_file.remove()
        self._is_committed = True
        yield []

    def _publish(self, manifest: Manifest) -> None:
        self.root.each(self._put_in_place, manifest.files)
        file = cast("Remote", self.manifest_file)
        if self.is_taken_over() or not file.write_if(manifest.to_json(), self._manifest_stamp):
            raise self._disturbed()

    def _put_in_place(self, file: StoredFile) -> None:
        if is_whole(waiting := self.waiting(file.table), file):
            (self.published(file.table) / file.name).copy_from(waiting / file.name)
        elif not is_whole(self.published(file.table), file):
            raise self._disturbed()

    def _published_files(self, tables: frozenset[str]) -> set[tuple[str, str]]:
        listings = self.root.each(lambda table: [(table, name) for name in self.published(table).names()], tables)
        return {(table, name) for listing in listings for table, name in listing if layout.PART_NAME.fullmatch(name)}

    def _unlisted(self, files: set[tuple[str, str]], manifest: Manifest | None) -> list[Location]:
        listed = {(file.table, file.name) for file in manifest.files} if manifest else set()
        return [self.published(table) / name for table, name in files - listed]
