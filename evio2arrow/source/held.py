"""One input of a dataset, as its manifest lists it. Files never change, so all that is read is of one state."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import CHUNK_ITEMS, Array, offsets_of
from evio2arrow.errors import DatasetError
from evio2arrow.store import kept, layout
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest, StoredFile, digest_of_file

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

# One wrong bit in these would stand for many hits, and they are small enough to be compared whenever they are read.
VERIFIED_TABLES = {*schema.SMALL_TABLES, *schema.COUNT_TABLES, "dcrb_occupancy"}


class Held:
    def __init__(self, root: Location, manifest: Manifest) -> None:
        self.root, self.manifest, self.run, self.name = root, manifest, manifest.run, manifest.name
        self.verified: set[StoredFile] = set()

    @cached_property
    def tables(self) -> set[str]:
        return self.manifest.tables

    @property
    def content(self) -> list[str]:
        """Equal for two conversions of the same bytes."""
        return [part.digest for part in self.manifest.parts]

    @property
    def is_cut_short(self) -> bool:
        """By `--records`."""
        manifest = self.manifest
        return (manifest.extent if manifest.kind == "evio" else manifest.parts[-1].records_end) < manifest.source_bytes

    @cached_property
    def grows(self) -> bool:
        """Whether `watch` is extending it."""
        return kept.has_kept(self.root, self.manifest.key)

    @cached_property
    def part_events(self) -> Array:
        """The first event of each part, and the end of the last."""
        return offsets_of(np.array([part.counts.get("events", 0) for part in self.manifest.parts], np.int64))

    def addresses(self, table: str, part: int | None = None) -> list[str]:
        """Of all its files of that table, or of one part's."""
        files = self.manifest.files if part is None else self.manifest.parts[part].files
        return [self._address(file, file.table in VERIFIED_TABLES) for file in files if file.table == table]

    def _address(self, file: StoredFile, reads_it: bool) -> str:
        place = self.root / f"{layout.partition(file.table, self.run, self.name)}/{file.name}"
        place = kept.place_of(self.root, self.manifest.key, file) if self.grows else place
        if file not in self.verified:
            if (entry := place.entry()) is None:
                raise DatasetError(f"{place} is listed in the manifest and is gone. Convert {self.name} again.")
            if entry.size != file.n_bytes or (reads_it and digest_of_file(place) != file.digest):
                raise DatasetError(f"{place} has changed since it was written. Convert {self.name} again.")
            self.verified |= {file} if reads_it else set()
        return place.address

    @contextmanager
    def opened(self, address: str) -> Iterator["ParquetFile"]:
        from pyarrow.parquet import ParquetFile

        files = self.root.filesystem() if "://" in address else None
        try:
            with files.open(address) if files else pa.OSFile(address) as file:
                yield ParquetFile(file)
        except (OSError, pa.ArrowException) as error:
            raise DatasetError(f"{address} cannot be read: {error}. Run `evio2arrow check`.") from None

    @contextmanager
    def small_file(self, table: str) -> Iterator["ParquetFile"]:
        with self.opened(self.addresses(table)[0]) as file:
            yield file

    def read(self, table: str, part: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        """A part's rows, compared with their digest. They have at least these columns."""
        for stored in (file for file in self.manifest.parts[part].files if file.table == table):
            with self.opened(self._address(stored, reads_it=True)) as file:
                yield from file.iter_batches(CHUNK_ITEMS, columns=columns, use_threads=False)
