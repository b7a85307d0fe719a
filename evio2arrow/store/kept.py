"""Second names for the files of an input that `watch` converts again and again.

Each commit replaces an input's last files. Readers take the second names, which outlast it by some minutes, so a
query that began before a commit can end after it. They are hard links, so only a replaced file takes room.
"""

import os
import time
from contextlib import suppress

from evio2arrow.store import layout
from evio2arrow.store.layout import InputKey
from evio2arrow.store.location import Local, Location
from evio2arrow.store.manifest import Manifest, StoredFile
from evio2arrow.store.staging import mark_as_dataset

KEPT_SECONDS = 600
FOLLOWED_SECONDS = 60  # since its round began; after that, `watch` may have been killed


def folder_of(root: Location, key: InputKey) -> Location:
    return root / layout.partition(layout.KEPT, *key)


def has_any(root: Location) -> bool:
    return isinstance(root, Local) and (root / layout.KEPT).entry() is not None


def has_kept(root: Location, key: InputKey) -> bool:
    return isinstance(root, Local) and folder_of(root, key).entry() is not None


def place_of(root: Location, key: InputKey, file: StoredFile) -> Location:
    """Under its second name, if it has one."""
    second = folder_of(root, key) / file.name
    return second if second.entry() else root / f"{layout.partition(file.table, *key)}/{file.name}"


def is_followed(root: Location, key: InputKey) -> bool:
    """Whether it is `watch` that is at work on the input, which then is no more unfinished than between rounds."""
    with suppress(OSError):
        folder = folder_of(root, key)
        return isinstance(folder, Local) and time.time() - folder.path.stat().st_mtime < FOLLOWED_SECONDS
    return False


def keep(root: Location, key: InputKey, manifest: Manifest | None) -> None:
    """Links the manifest's files, and lets go of those that were replaced long ago."""
    if not isinstance(folder := folder_of(root, key), Local):
        return
    try:
        mark_as_dataset(root)
        folder.path.mkdir(parents=True, exist_ok=True)
        os.utime(folder.address)
        files, linked = {file.name: file for file in (manifest.files if manifest else ())}, set(folder.names())
        for name in files.keys() - linked:
            os.link((root / f"{layout.partition(files[name].table, *key)}/{name}").address, folder.path / name)
        for name in linked - files.keys():
            if time.time() - (folder.path / name).stat().st_ctime > KEPT_SECONDS:  # losing a name sets that time
                (folder.path / name).unlink()
    except OSError:  # a file system with no links; the commit works without
        let_go(root, key)


def let_go(root: Location, key: InputKey) -> None:
    if isinstance(folder := folder_of(root, key), Local):
        with suppress(OSError):  # NFS has a file open, or other inputs are still kept
            folder.remove()
            folder.path.parent.rmdir()
            folder.path.parent.parent.rmdir()
