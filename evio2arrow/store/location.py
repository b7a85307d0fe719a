"""A local path or a URL, and the few things that we do with one."""

import os
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import pyarrow as pa

PathLike: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")
R = TypeVar("R")


class Entry(NamedTuple):
    is_folder: bool
    size: int
    stamp: str  # while it stays the same, so does the content


class Location(ABC):
    """`str` gives a form that is fit for messages and manifests: it never holds credentials."""

    address: str  # what a library needs to open it
    name: str
    read_bytes: int  # a good size for one read
    holds_datasets = True  # and not only inputs

    @abstractmethod
    def __truediv__(self, name: str) -> "Location": ...

    @property
    @abstractmethod
    def parent(self) -> "Location": ...

    def filesystem(self) -> Any:
        """The fsspec file system through which other libraries can read it, if they need one."""
        return None

    def each(self, request: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Many small requests, at once where waiting for each would be slow."""
        return list(map(request, items))

    @abstractmethod
    def entry(self) -> Entry | None: ...

    @abstractmethod
    def names(self) -> list[str]:
        """What a folder holds; nothing if there is no such folder."""

    @abstractmethod
    def read(self, start: int = 0, stop: int | None = None) -> memoryview: ...

    @abstractmethod
    def write(self, data: bytes | memoryview) -> None:
        """The file appears whole or not at all."""

    @abstractmethod
    def take(self, written: Path) -> None:
        """Likewise, from a local file that is no longer needed."""

    @abstractmethod
    def remove(self) -> None:
        """A file, or a folder with all in it, if it is there."""


class Local(Location):
    read_bytes = 1 << 20

    def __init__(self, path: PathLike) -> None:
        self._shown = Path(path)
        self.address = os.path.abspath(self._shown.expanduser())  # noqa: PTH100 (links keep their names)
        self.path = Path(self.address)
        self.name = self.path.name

    def __str__(self) -> str:
        return str(self._shown)

    def __truediv__(self, name: str) -> "Local":
        child = object.__new__(Local)  # the current folder may have changed since
        child._shown, child.path = self._shown / name, self.path / name
        child.address, child.name = str(child.path), child.path.name
        return child

    @property
    def parent(self) -> "Local":
        return Local(self.path.parent)

    def entry(self) -> Entry | None:
        try:
            info = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISDIR(info.st_mode) and not stat.S_ISREG(info.st_mode):
            raise OSError(0, "it is a pipe or a device, and a file is needed", str(self))
        stamp = f"{info.st_ino}-{info.st_size}-{info.st_mtime_ns}-{info.st_ctime_ns}"
        return Entry(stat.S_ISDIR(info.st_mode), info.st_size, stamp)

    def names(self) -> list[str]:
        try:
            return os.listdir(self.address)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []

    def read(self, start: int = 0, stop: int | None = None) -> memoryview:
        with self.path.open("rb") as file:
            stop = os.fstat(file.fileno()).st_size if stop is None else stop
            # Arrow's pool hands out pages that were touched before, which saves faulting them in.
            data = memoryview(pa.allocate_buffer(max(stop - start, 0))).cast("B")
            file.seek(start)
            return data[: file.readinto(data)]

    def write(self, data: bytes | memoryview) -> None:
        self.path.parent.mkdir(exist_ok=True)
        temporary = self.path.with_name(f".{os.urandom(8).hex()}.tmp")
        try:
            temporary.write_bytes(data)
            self.take(temporary)
        finally:
            temporary.unlink(missing_ok=True)

    def take(self, written: Path) -> None:
        self.path.parent.mkdir(exist_ok=True)
        written.replace(self.path)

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
