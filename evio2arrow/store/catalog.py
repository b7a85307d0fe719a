"""What a dataset holds. Manifests say so, never a glob, and are read only for the runs asked for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import unquote

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.errors import DatasetError, NotInDataError, UsageError
from evio2arrow.findings import Finding
from evio2arrow.store import kept, layout, parquet
from evio2arrow.store.location import Location, printable
from evio2arrow.store.manifest import Manifest, StoredFile, digest_of_file, new_digest, read_manifest


def is_dataset(root: Location) -> bool:
    try:
        entry = (root / layout.MANIFESTS).entry() if root.holds_datasets else None
    except OSError:  # whoever reads it next says why
        return False
    return entry is not None and entry.is_folder


def refuse_unfit(root: Location) -> None:
    if not root.holds_datasets:
        raise UsageError(f"{root}: a dataset can be in a folder or under s3:// only.")
    if (shown := printable(root.address)) != root.address:
        raise UsageError(f"{shown} cannot hold a dataset: DuckDB and Polars take only paths in UTF-8. Use another.")


class Catalog:
    def __init__(self, root: Location) -> None:
        refuse_unfit(root)
        if not is_dataset(root):
            why = (
                "is not an evio2arrow dataset; make one with `evio2arrow convert`" if root.entry() else "does not exist"
            )
            raise DatasetError(f"{root} {why}.")
        self.root = root
        runs, self._hidden = layout.list_runs(root), layout.list_hidden(root)
        changing = {run for run, _ in self._hidden}
        self.runs = [run for run in runs if run not in changing or self._names(run)]
        self._manifests: dict[int, list[Manifest]] = {}
        self.manifests(self.runs[-1:])  # refuses a newer format at once

    def manifests(self, runs: Iterable[int]) -> list[Manifest]:
        runs = list(runs)
        if absent := set(runs) - set(self.runs):
            raise NotInDataError(f"{self.root} has no run {absent.pop()}. It has: {list_briefly(self.runs)}.")
        unread = [run for run in runs if run not in self._manifests]
        if unread:
            read = self.root.each(self._read_run, unread)
            self._hidden |= layout.list_hidden(self.root)  # a merge or a removal may have begun meanwhile
            for run, manifests in zip(unread, read, strict=True):
                self._manifests[run] = [manifest for manifest in manifests if manifest.key not in self._hidden]
        return [manifest for run in runs for manifest in self._manifests[run]]

    def _read_run(self, run: int) -> list[Manifest]:
        files = [layout.manifest_file(self.root, run, name) for name in self._names(run)]
        return [manifest for manifest in self.root.each(read_manifest, files) if manifest]

    def _names(self, run: int) -> list[str]:
        return [name for name in layout.list_names(self.root, run) if (run, name) not in self._hidden]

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
        place = kept.place_of(self.root, manifest.key, file) if kept.is_followed(self.root, manifest.key) else place
        if (entry := place.entry()) is None:
            return Finding("missing_file", "error", f"{place} is gone; convert the input again")
        if entry.size != file.n_bytes:
            message = f"{place} has {entry.size:,} bytes and was written with {file.n_bytes:,}"
            return Finding("altered_file", "error", f"{message}; convert the input again")
        if read_it and digest_of_file(place) != file.digest:
            return Finding("altered_file", "error", f"{place} has changed; convert the input again")
        return None

    def unlisted(self, manifest: Manifest) -> Iterator[Finding]:
        for table in sorted(() if kept.is_followed(self.root, manifest.key) else manifest.tables):
            folder, listed = (
                self.folder(manifest, table),
                {file.name for file in manifest.files if file.table == table},
            )
            for name in sorted(name for name in set(layout.names_in(folder)) - listed if name.endswith(".parquet")):
                yield Finding(
                    "unlisted_file",
                    "warning",
                    f"{folder / name} is in no manifest, but a plain glob reads it",
                )

    def orphans(self, run: int | None) -> Iterator[tuple[int, str, Finding]]:
        """Inputs, of one run or of all, that have Parquet files and no manifest, and on which nobody is at work."""
        root, tables = self.root, sorted(layout.TABLES)
        runs = root.each(lambda table: layout.list_runs(root, table) if run is None else [run], tables)
        folders = [(table, number) for table, numbers in zip(tables, runs, strict=True) for number in numbers]
        stored: dict[tuple[int, str], list[str]] = defaultdict(list)
        for (table, number), names in zip(folders, root.each(self._partitions, folders), strict=True):
            for name in names:
                stored[number, name].append(table)
        known = set(layout.list_unfinished(root))  # in this order, a commit under way is seen in one or the other
        known.update(
            (number, name) for number in {key[0] for key in stored} for name in layout.list_names(root, number)
        )
        for key in sorted(set(stored) - known):
            places = (root / layout.partition(table, *key) for table in stored[key])
            if place := next((place for place in places if any(map(layout.PART_NAME.fullmatch, place.names()))), None):
                message = f"{place} holds files, and their manifest is gone; convert the input again, or remove it"
                yield *key, Finding("lost_manifest", "error", message)

    def _partitions(self, folder: tuple[str, int]) -> list[str]:
        names = (self.root / f"{folder[0]}/run={folder[1]}").names()
        return [unquote(name.removeprefix("file=")) for name in names if name.startswith("file=")]


def read_small_tables(root: Location, manifest: Manifest) -> dict[str, pa.Table]:
    return {table: parquet.decode(data) for table, data in read_small_files(root, manifest).items()}


def read_small_files(root: Location, manifest: Manifest) -> dict[str, memoryview]:
    """By table. None of them, if one is not as it was written."""
    tables = {}
    for file in manifest.own_files:
        if file.table in schema.SMALL_TABLES:
            place = root / layout.partition(file.table, *manifest.key) / file.name
            if place.entry() is None or new_digest(data := place.read()).hexdigest() != file.digest:
                return {}
            tables[file.table] = data
    return tables


def list_briefly(items: Sequence[object], most: int = 20) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more if items else "none"
