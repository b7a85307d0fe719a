"""Which EVIO inputs start alike, so that looking for a copy reads few manifests.

What was learnt from the manifests is kept in one file. Whatever that lacks is read from them again.
Format 1 has no digest of an input's head, so there the size must do.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from evio2arrow.errors import DatasetError
from evio2arrow.store import layout
from evio2arrow.store.layout import InputKey
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest, new_digest, read_manifest

HEAD_BYTES = 1024
Start = tuple[str, int]  # the digest of the head, and the extent


def head_digest(head: bytes) -> str:
    return new_digest(head[:HEAD_BYTES]).hexdigest() if head else ""


def start_of(manifest: Manifest) -> Start:
    """Nothing for what cannot count twice: an input with no frames. Nor for dumps and skims, which have no head."""
    is_raw = manifest.head or (manifest.format_version == 1 and manifest.kind == "evio")
    return (manifest.head, manifest.extent) if is_raw and manifest.counts["frames"] else ("", 0)


class Heads:
    def __init__(self, root: Location, fresh: Iterable[Manifest] = ()) -> None:
        """`fresh` are manifests that may have changed since the file was written."""
        self._root, self._file = root, root / f"{layout.MANIFESTS}/heads"
        self._starts: dict[InputKey, Start] = {}
        self._groups: dict[object, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))  # names, by run
        self._saved = self._load()
        known = self._saved | {manifest.key: start_of(manifest) for manifest in fresh}
        runs = root.each(lambda run: [(run, name) for name in layout.list_names(root, run)], layout.list_runs(root))
        held = {key for keys in runs for key in keys} - layout.list_hidden(root)
        known |= {manifest.key: start_of(manifest) for manifest in self.read(held - set(known))}
        for key in sorted(held & set(known)):
            self.add(key, known[key])

    def _load(self) -> dict[InputKey, Start]:
        with suppress(OSError, ValueError, TypeError):
            return {(run, name): (head, size) for run, name, head, size in json.loads(bytes(self._file.read()))}
        return {}

    def save(self) -> None:
        with suppress(OSError):
            if self._starts != self._saved:
                self._file.write(json.dumps([[*key, *start] for key, start in self._starts.items()]).encode())

    def __contains__(self, key: InputKey) -> bool:
        return key in self._starts

    def add(self, key: InputKey, start: Start) -> None:
        head, size = self._starts[key] = start
        for group in filter(None, (head, size and (size, bool(head)))):
            self._groups[group][key[0]].append(key[1])

    def alike(self, start: Start, run: int) -> list[InputKey]:
        """Those that may be of the same run, as run 0 stands for an unknown one."""
        head, size = start
        groups = [self._groups[group] for group in (head or (size, True), (size, False))]
        return [(its, name) for runs in groups for its in ({0, run} if run else runs) for name in runs.get(its, ())]

    def read(self, keys: Iterable[InputKey]) -> list[Manifest]:
        return [manifest for manifest in self._root.each(self._read, keys) if manifest]

    def _read(self, key: InputKey) -> Manifest | None:
        with suppress(DatasetError):  # whoever reads that run is told
            return read_manifest(layout.manifest_file(self._root, *key))
        return None
