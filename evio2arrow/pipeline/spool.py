"""A growing file whose newest bytes stay on a local disk, so that its own file system is asked for each only once.

The page cache will not do: NFS drops all of a file's pages whenever the file has grown.
"""

import mmap
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np

from evio2arrow.arrays import empty
from evio2arrow.store.location import Local

CELL_BYTES = 64 << 20
MOST_BYTES, MOST_CELLS = 6 << 30, 400  # each cell is an open file
MAPPING = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)  # all at once costs less than a fault for each page


@dataclass
class _Cell:
    file: IO[bytes]  # it has no name, so not even a kill leaves it behind
    start: int
    stop: int


class Spool:
    """The room that all files share. Bytes for which there is none are read again from their source."""

    def __init__(self) -> None:
        self.cells: dict[tuple[str, int], _Cell] = {}
        self._spare: list[IO[bytes]] = []
        self._most_bytes = min(MOST_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)

    @property
    def fullness(self) -> float:
        n_bytes = sum(cell.stop - cell.start for cell in self.cells.values())
        return max(n_bytes / max(self._most_bytes, 1), len(self.cells) / MOST_CELLS)

    def open(self, key: tuple[str, int], start: int) -> _Cell:
        self.cells[key] = _Cell(self._spare.pop() if self._spare else tempfile.TemporaryFile(), start, start)  # noqa: SIM115
        return self.cells[key]

    def release(self, key: tuple[str, int], may_be_in_use: bool) -> None:
        """A full cell's file is used again, as fresh pages cost several times the copying."""
        cell = self.cells.pop(key)
        if cell.stop - cell.start == CELL_BYTES and not may_be_in_use:
            self._spare.append(cell.file)
        else:
            cell.file.close()

    def close(self) -> None:
        for file in [*self._spare, *(cell.file for cell in self.cells.values())]:
            file.close()


class Spooled(Local):
    def __init__(self, place: Local, spool: Spool, start: int) -> None:
        super().__init__(place.path)
        self._shown, self._spool, self._fetched = str(place), spool, start
        self._kept: set[int] = set()

    def fetch(self, stop: int) -> None:
        """Takes the bytes up to here from the source, unless that has been done."""
        for index, start, end in _by_cell(self._fetched, stop):
            with suppress(OSError):  # the spool's disk is full; or the source is at fault, and reading it will say so
                self._keep(index, start, end)
            self._fetched = end

    def _keep(self, index: int, start: int, stop: int) -> None:
        cell = self._spool.cells.get((self.address, index))
        if cell is None and self._spool.fullness < 1:
            cell = self._spool.open((self.address, index), start)
            self._kept.add(index)
        if cell and cell.stop == start:
            cell.stop += os.pwrite(cell.file.fileno(), super().read(start, stop), start % CELL_BYTES)

    def drop(self, before: int | None = None) -> None:
        """All, or all between its first cell, by which a conversion knows the file, and this offset."""
        for index in [index for index in self._kept if before is None or 0 < index < before // CELL_BYTES]:
            self._kept.remove(index)
            self._spool.release((self.address, index), may_be_in_use=before is None)

    def read(self, start: int = 0, stop: int | None = None) -> memoryview:
        pieces = [self._read_cell(*bounds) for bounds in _by_cell(start, stop or 0)]
        if len(pieces) < 2:
            return pieces[0] if pieces else super().read(start, stop)
        return np.concatenate(pieces, out=empty(sum(map(len, pieces)), np.uint8)).data

    def _read_cell(self, index: int, start: int, stop: int) -> memoryview:
        cell = self._spool.cells.get((self.address, index))
        if cell is None or not cell.start <= start < stop <= cell.stop:
            return super().read(start, stop)
        page, inside = divmod(start % CELL_BYTES, mmap.ALLOCATIONGRANULARITY)
        offset = page * mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(cell.file.fileno(), inside + stop - start, MAPPING, mmap.PROT_READ, offset=offset)
        return memoryview(mapped)[inside:]


def _by_cell(start: int, stop: int) -> list[tuple[int, int, int]]:
    indices = range(start // CELL_BYTES, -(-stop // CELL_BYTES)) if stop > start else ()
    return [(index, max(start, index * CELL_BYTES), min(stop, (index + 1) * CELL_BYTES)) for index in indices]
