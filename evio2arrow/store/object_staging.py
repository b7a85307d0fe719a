"""The commit in an object store. With no rename, files go straight to their place and the manifest alone counts.

Their names follow from their content, so a new file never replaces one that is in use. A lock would
outlive a killed holder, so there is none: whoever began last owns the input, and all others give up.
"""

import os
import tempfile

from evio2arrow import schema
from evio2arrow.store import layout
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest, read_manifest
from evio2arrow.store.staging import NOTES, Staging

OWNER = "owner"


class ObjectStaging(Staging):
    _token: bytes | None = None
    _is_committed = False

    def _scratch(self) -> str:
        return tempfile.gettempdir()

    def _folder(self, table: str) -> Location:
        return self.published(table)

    def _file_name(self, stem: str, digest: str) -> str:
        return f"{stem}-{digest}.parquet"

    def acquire(self, wait: bool) -> bool:
        (self.root / f"{layout.MANIFESTS}/dataset").write(b"evio2arrow\n")  # there are no empty folders
        self._token = os.urandom(16).hex().encode()
        (self.work / OWNER).write(self._token)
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
        strays = (
            []
            if self._is_committed
            else self._strays(read_manifest(self.manifest_file), {"hits", *schema.COUNT_TABLES, *schema.DCRB_TABLES})
        )
        has_parts = not discard and any(name.endswith(NOTES) for name in self.work.names())
        if (owner := self._owner()) is None or (owner == self._token and not has_parts):
            self.root.each(lambda file: file.remove(), strays)
            self.work.remove()
        self._token = None

    def _commit(self, manifest: Manifest, tables: set[str]) -> None:
        strays = self._strays(manifest, tables)  # listed first, so that none of them is a successor's
        if self.is_taken_over():
            raise self._disturbed()
        self.manifest_file.write(manifest.to_json())
        self.root.each(lambda file: file.remove(), strays)
        self._is_committed = True

    def _strays(self, manifest: Manifest | None, tables: set[str]) -> list[Location]:
        listed = {(file.table, file.name) for file in manifest.files} if manifest else set()
        folders = sorted(tables | {table for table, _ in listed})
        listings = self.root.each(lambda table: self.published(table).names(), folders)
        return [
            self.published(table) / name
            for table, names in zip(folders, listings, strict=True)
            for name in names
            if layout.OBJECT_NAME.fullmatch(name) and (table, name) not in listed
        ]
