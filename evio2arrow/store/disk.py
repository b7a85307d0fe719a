"""What a local commit rests on: locks that die with their holder, and writes that survive a power cut."""

import errno
import fcntl
import os
from collections.abc import Iterable
from pathlib import Path

from evio2arrow.errors import DatasetError

LOCK_ATTEMPTS = 1000


def sync(path: Path) -> None:
    """Make a file's content, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def move(pairs: Iterable[tuple[Path, Path]]) -> None:
    """The renames follow one another closely, as all waiting for the disk comes before and after."""
    pairs = list(pairs)
    folders = {target.parent for _, target in pairs}
    for folder in folders:
        make_folder(folder)
    for source, target in pairs:
        source.replace(target)
    for folder in folders:
        sync(folder)


def lock(file: Path, wait: bool) -> int | None:
    """The descriptor that holds the lock. A holder may delete the file and its folder; we then start again."""
    for _ in range(LOCK_ATTEMPTS):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            return _lock_existing(file, wait)
        except (FileNotFoundError, FileExistsError) as error:
            last_error = error
    raise last_error


def unlock(descriptor: int) -> None:
    """Closing alone would leave the lock with any process that was forked meanwhile."""
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)


def _lock_existing(file: Path, wait: bool) -> int | None:
    with file.open("ab") as opened:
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
