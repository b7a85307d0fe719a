"""The few things that we do with a path or a URL."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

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

    def chunks(self) -> Iterator[memoryview]:
        size = entry.size if (entry := self.entry()) else 0
        for start in range(0, size, self.read_bytes):
            yield self.read(start, min(start + self.read_bytes, size))

    @abstractmethod
    def write(self, data: bytes | memoryview) -> None:
        """The file appears whole or not at all."""

    @abstractmethod
    def take(self, written: Path) -> None:
        """Likewise, from a local file that is no longer needed."""

    @abstractmethod
    def copy_from(self, source: "Location") -> None:
        """Likewise, from a file that never changes, so that a link will do."""

    @abstractmethod
    def remove(self) -> None:
        """A file, or a folder with all in it, if it is there."""
