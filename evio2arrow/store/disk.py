"""What a local commit rests on: locks that die with their holder, and writes that survive a power cut."""

# A commit names a hundred paths, and a Path takes longer to make than a rename.
# ruff: noqa: PTH105, PTH112, PTH120

import ctypes
import errno
import fcntl
import os
import re
import sys
from collections.abc import Collection, Generator, Iterable
from pathlib import Path
from typing import TypeAlias

from evio2arrow.errors import DatasetError

# Work that stops wherever files or folders must be on the disk before it goes on, and names them.
Steps: TypeAlias = Generator[Collection[str], None, None]

LOCK_ATTEMPTS = 1000
# Syncing a whole file system also waits for all others who write to it, so it pays only in place of many syncs.
MANY_SYNCS = 100
# Only Linux can, and before 5.8 it kept quiet about failed writes.
_KERNEL = [int(number) for number in re.findall(r"\d+", os.uname().release)]
_syncfs = ctypes.CDLL(None).syncfs if sys.platform == "linux" and _KERNEL >= [5, 8] else None


def sync(paths: Collection[str]) -> None:
    """Make the content of files, and the names in folders, survive a power cut. All are on one file system."""
    at_once = _syncfs if len(paths) >= MANY_SYNCS else None
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if at_once and at_once(descriptor) == 0:
                return
            at_once = None  # one by one, an error names its file
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: str) -> set[str]:
    """Returns the folders to sync."""
    if os.path.isdir(folder):
        return set()
    changed = make_folder(parent := os.path.dirname(folder))
    Path(folder).mkdir(exist_ok=True)
    return changed | {parent}


def move(pairs: Iterable[tuple[str, str]]) -> Steps:
    """The renames follow one another closely, as all waiting for the disk comes before and after."""
    pairs = list(pairs)
    folders = {os.path.dirname(target) for _, target in pairs}
    yield set().union(*map(make_folder, folders))
    for source, target in pairs:
        try:
            os.replace(source, target)
        except FileNotFoundError:  # a removal may have found the folder empty
            sync(make_folder(os.path.dirname(target)))
            os.replace(source, target)
    yield folders


def lock(file: Path, wait: bool) -> int | None:
    """The descriptor that holds the lock. If a dataset that is still empty is removed meanwhile, we start again."""
    for _ in range(LOCK_ATTEMPTS):
        try:
            sync(make_folder(str(file.parent)))
            return _lock_existing(file, wait)
        except (FileNotFoundError, FileExistsError) as error:
            last_error = error
    raise last_error


def unlock(descriptor: int) -> None:
    """Closing alone would leave the lock with any process that was forked meanwhile."""
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _lock_existing(file: Path, wait: bool) -> int | None:
    with file.open("ab", buffering=0) as opened:
        try:
            fcntl.flock(opened, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return None
        except OSError as error:
            if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise DatasetError(f"{file} cannot be locked. Lustre needs the mount option flock.") from None
            raise
        if not os.path.samestat(os.fstat(opened.fileno()), file.stat()):
            raise FileNotFoundError(errno.ENOENT, "the lock was replaced", str(file))
        return os.dup(opened.fileno())
