"""A local path as a location, and the location that a user names."""

# A small input takes hundreds of these calls, and a Path takes longer to make than most of them.
# ruff: noqa: PTH100, PTH102, PTH105, PTH111, PTH116, PTH118, PTH119, PTH120, PTH123, PTH208

import os
import shutil
import stat
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from evio2arrow import drafts
from evio2arrow.store.interface import Entry as Entry
from evio2arrow.store.interface import Location as Location

PathLike: TypeAlias = str | os.PathLike[str]


class Local(Location):
    read_bytes = 1 << 20

    def __init__(self, path: PathLike) -> None:
        self._shown = os.fspath(path)
        self.address = os.path.abspath(os.path.expanduser(self._shown))  # links keep their names
        self.name = os.path.basename(self.address)

    def __str__(self) -> str:
        return printable(str(Path(self._shown)))

    def __truediv__(self, name: str) -> "Local":
        child = object.__new__(Local)  # the current folder may have changed since
        child._shown = os.path.join(self._shown, name)
        child.address, child.name = f"{self.address.rstrip('/')}/{name}", name.rpartition("/")[2]
        return child

    @cached_property
    def path(self) -> Path:
        return Path(self.address)

    @property
    def as_given(self) -> Path:
        """Relative, if it was. As in a shell, `~name` stays as it is if there is no such user."""
        return Path(os.path.expanduser(self._shown))

    @property
    def parent(self) -> "Local":
        return Local(os.path.dirname(self.address))

    def entry(self) -> Entry | None:
        try:
            info = os.stat(self.address)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISDIR(info.st_mode) and not stat.S_ISREG(info.st_mode):
            raise OSError(0, "it is a pipe or a device, and a file is needed", str(self))
        stamp = f"{info.st_ino}-{info.st_size}-{info.st_mtime_ns}-{info.st_ctime_ns}"
        return Entry(stat.S_ISDIR(info.st_mode), info.st_size, stamp)

    def names(self) -> list[str]:
        try:
            return os.listdir(self.address)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def read(self, start: int = 0, stop: int | None = None) -> memoryview:
        with open(self.address, "rb") as file:
            stop = os.fstat(file.fileno()).st_size if stop is None else stop
            # Arrow's pool hands out pages that were touched before, which saves faulting them in.
            data = memoryview(pa.allocate_buffer(max(stop - start, 0))).cast("B")
            file.seek(start)
            return data[: file.readinto(data)]

    def write(self, data: bytes | memoryview) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with drafts.replacing(self.path) as draft:
            draft.write_bytes(data)

    def take(self, written: Path) -> None:
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(self.address))
        os.replace(written, self.address)

    def copy_from(self, source: Location) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with drafts.replacing(self.path) as draft:
            with suppress(OSError):  # it is on another file system, or on one with no links
                if isinstance(source, Local):
                    return draft.hardlink_to(source.path.resolve())
            with draft.open("wb") as file:
                file.writelines(source.chunks())
        return None

    def remove(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)


def locate(place: PathLike | Location) -> Location:
    if isinstance(place, Location):
        return place
    if isinstance(place, str) and "://" in place:
        from evio2arrow.store.remote import Remote

        return Remote(place)
    return Local(place)


def describe(error: OSError) -> str:
    return (os.strerror(error.errno) if error.errno else error.strerror) or str(error) or type(error).__name__


def printable(name: str) -> str:
    """A file's name may be in no encoding at all, and a column must be UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
