"""What a dataset holds. Manifests say so, never a glob, and are read only for the runs asked for."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from evio2arrow.errors import DatasetError, NotInDataError, UsageError
from evio2arrow.findings import Finding
from evio2arrow.store import layout
from evio2arrow.store.location import Local, Location, printable
from evio2arrow.store.manifest import Manifest, StoredFile, digest_of_file, read_manifest


def is_dataset(root: Location) -> bool:
    try:
        entry = (root / layout.MANIFESTS).entry() if root.holds_datasets else None
    except OSError:  # whoever reads it next says why
        return False
    return entry is not None and entry.is_folder


def dataset_around(place: Path) -> Local | None:
    """The dataset that has this among its own folders and files, or below one of them."""
    for inner in (place, *place.parents):
        if inner.name and is_dataset(root := Local(inner.parent)) and _is_ours(root, inner.name):
            return root
    return None


def _is_ours(root: Local, name: str) -> bool:
    if name in (*layout.TABLES, layout.MANIFESTS, layout.WORK):
        return True
    runs = set(layout.list_runs(root, name)) & set(layout.list_runs(root))
    return bool(runs) and any(name in manifest.tables for manifest in Catalog(root).manifests(runs))


def refuse_foreign_output(root: Location) -> None:
    """We write only into a new folder, an empty one or a dataset that we can read."""
    _refuse_unfit(root)
    if isinstance(root, Local) and (around := dataset_around(Path(os.path.realpath(root.address)))):
        raise DatasetError(f"{root} is part of the dataset {around}. Nothing was changed. Choose another with -o.")
    entry, names = root.entry(), {name for name in root.names() if not name.startswith(".")}
    if (entry and not entry.is_folder) or (names - {layout.WORK, "lost+found"} and layout.MANIFESTS not in names):
        raise DatasetError(
            f"{root} exists and is not an evio2arrow dataset. Nothing was changed. Choose another with -o."
        )
    if layout.MANIFESTS in names:
        Catalog(root)


def _refuse_unfit(root: Location) -> None:
    if not root.holds_datasets:
        raise UsageError(f"{root}: a dataset can be in a folder or under s3:// only.")
    if (shown := printable(root.address)) != root.address:
        raise UsageError(f"{shown} cannot hold a dataset: DuckDB and Polars take only paths in UTF-8. Use another.")


class Catalog:
    def __init__(self, root: Location) -> None:
        _refuse_unfit(root)
        if not is_dataset(root):
            why = (
                "is not an evio2arrow dataset; make one with `evio2arrow convert`" if root.entry() else "does not exist"
            )
            raise DatasetError(f"{root} {why}.")
        self.root = root
        self.runs = layout.list_runs(root)
        self._manifests: dict[int, list[Manifest]] = {}
        self.manifests(self.runs[-1:])  # refuses a newer format at once

    def manifests(self, runs: Iterable[int]) -> list[Manifest]:
        runs = list(runs)
        if absent := set(runs) - set(self.runs):
            raise NotInDataError(f"{self.root} has no run {absent.pop()}. It has: {list_briefly(self.runs)}.")
        unread = [run for run in runs if run not in self._manifests]
        self._manifests.update(zip(unread, self.root.each(self._read_run, unread), strict=True))
        return [manifest for run in runs for manifest in self._manifests[run]]

    def _read_run(self, run: int) -> list[Manifest]:
        folder = layout.manifest_folder(self.root, run)
        files = [folder / name for name in sorted(folder.names()) if name.endswith(".json")]
        return [manifest for manifest in folder.each(read_manifest, files) if manifest]

    def folder(self, manifest: Manifest, table: str) -> Location:
        return self.root / layout.partition(table, manifest.run, manifest.name)

    def addresses(self, manifest: Manifest, table: str) -> list[str]:
        """The files of one input's table. A query on what is left of them would be wrong, so all must be there."""
        names = [file.name for file in manifest.files if file.table == table]
        folder = self.folder(manifest, table)
        if names and (gone := set(names) - set(folder.names())):
            raise DatasetError(
                f"{folder / min(gone)} is listed in the manifest and is gone. Convert {manifest.name} again."
            )
        return [f"{folder.address}/{name}" for name in names]

    def verify(self, manifest: Manifest, file: StoredFile, read_it: bool) -> Finding | None:
        place = self.folder(manifest, file.table) / file.name
        if (entry := place.entry()) is None:
            return Finding("missing_file", "error", f"{place} is gone; convert the input again")
        if entry.size != file.n_bytes:
            message = f"{place} has {entry.size:,} bytes and was written with {file.n_bytes:,}"
            return Finding("altered_file", "error", f"{message}; convert the input again")
        if read_it and digest_of_file(place) != file.digest:
            return Finding("altered_file", "error", f"{place} has changed; convert the input with --overwrite")
        return None

    def unlisted(self, manifest: Manifest) -> Iterator[Finding]:
        for table in sorted(manifest.tables):
            folder, listed = (
                self.folder(manifest, table),
                {file.name for file in manifest.files if file.table == table},
            )
            for name in sorted(name for name in set(folder.names()) - listed if name.endswith(".parquet")):
                yield Finding(
                    "unlisted_file",
                    "warning",
                    f"{folder / name} is in no manifest, but a plain glob reads it",
                )


def list_briefly(items: Sequence[object], most: int = 20) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more if items else "none"
