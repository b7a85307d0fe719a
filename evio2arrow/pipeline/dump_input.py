"""A series of frame dumps as an input. A position in it counts the dumps that are there, from 0."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
import xxhash

from evio2arrow import dumps
from evio2arrow.arrays import offsets_of
from evio2arrow.decode.dumps.hits import check_hits, holds_hits
from evio2arrow.decode.dumps.tables import DumpDecoder, SeriesTraits, sample_traits
from evio2arrow.decode.tables import Rows
from evio2arrow.errors import InputError
from evio2arrow.findings import Finding, Findings
from evio2arrow.pipeline.part import Part, checks_batch, count_findings
from evio2arrow.store.location import Local, Location, printable
from evio2arrow.store.manifest import Receipt, new_digest

PART_BYTES, PART_DUMPS = 16 << 20, 4096  # a part ends at whichever it reaches first


class DumpInput:
    kind = "dumps"

    def __init__(self, folder: Local, prefix: str, format: dumps.Format, counters: Iterable[int]) -> None:
        self._folder, self._prefix, self._format = folder.address, prefix, format
        self._counters = np.array(sorted(counters), np.int64)
        self.name, self.run, self.extent = printable(f"{prefix}.{format}"), 0, len(self._counters)
        self.location: Location = folder / f"{prefix}.*.{format}"
        stamp, sizes = new_digest(self._counters.tobytes()), []
        for position in range(self.extent):
            files = _files(self._path(position))
            stamp.update(repr(files).encode())
            sizes.append(sum(size for size, *_ in files))
        self._offsets = offsets_of(np.array(sizes, np.int64))
        self.n_bytes, self.stamp = int(self._offsets[-1]), stamp.hexdigest()
        self.traits = self._sample()
        self.notes = self.traits.origin.notes

    def _path(self, position: int) -> str:
        return f"{self._folder}/{dumps.DumpName(self._prefix, int(self._counters[position]), self._format)}"

    def _load(self, position: int) -> dumps.Dump | InputError:
        try:
            dump = dumps.read(self._path(position))
            if holds_hits(dump):
                check_hits(dump)
        except InputError as error:
            if not os.path.lexists(self._path(position)):  # it is not damaged, and may well come back
                raise InputError(f"{self._path(position)} cannot be read: it does not exist.") from None
            return error
        return dump

    def _sample(self) -> SeriesTraits:
        for position in range(self.extent):
            if isinstance(dump := self._load(position), dumps.Dump):
                return sample_traits(dump)
        raise InputError(f"{self.location} has no dump that can be read. The first is {self._load(0)}.")

    def stop_after(self, n_dumps: int) -> None:
        self.extent = min(self.extent, n_dumps)

    def plan(self, tables: frozenset[str]) -> list[Part]:
        """Bounds follow from the dumps before them alone, so they stay when the series grows."""
        bounds = [0]
        while (begin := bounds[-1]) < self.extent:
            full = int(self._offsets.searchsorted(self._offsets[begin] + PART_BYTES))
            bounds.append(min(full, begin + PART_DUMPS, self.extent))
        options = json.dumps([sorted(tables), self.traits.run, list(self.traits.tables.items())])
        return [
            Part(self, index, begin, end, int(self._offsets[end] - self._offsets[begin]), tables, options)
            for index, (begin, end) in enumerate(pairwise(bounds))
        ]

    def read(self, part: Part, receipt: Receipt) -> Rows:
        findings, digest = Findings(), new_digest()
        decoder = DumpDecoder(self.traits, bool(part.tables), findings, part.index)
        findings.extend(self._gaps(part.begin, part.end))
        for position, dump in self._hashed(part.begin, part.end, digest):
            if isinstance(dump, dumps.Dump):
                yield from decoder.add(dump, position - part.begin)
            else:
                findings.add(self._unreadable(position, dump))
        yield from decoder.finish()
        found = [*findings, *(() if part.index else self.traits.origin.findings)]
        yield "checks", checks_batch(found)
        decoder.counts.update(count_findings(found), events=part.end - part.begin, records=part.end - part.begin)
        receipt.counts, receipt.digest = dict(+decoder.counts), digest.hexdigest()
        receipt.records_end = int(self._offsets[part.end])

    def _gaps(self, begin: int, end: int) -> Iterator[Finding]:
        for before, after in pairwise(self._counters[max(begin - 1, 0) : end].tolist()):
            if n_missing := after - before - 1:
                message = f"the counter steps from {before} to {after}: {n_missing:,} dump(s) are missing"
                yield Finding("missing_dumps", "warning", message, frame=before + 1, times=n_missing)

    def _unreadable(self, position: int, error: InputError) -> Finding:
        message = str(error).removeprefix(f"{self._folder}/")
        n_bytes = int(self._offsets[position + 1] - self._offsets[position])
        return Finding("unreadable_dump", "error", message, 0, n_bytes, int(self._counters[position]))

    def _hashed(self, begin: int, end: int, digest: xxhash.xxh3_64) -> Iterator[tuple[int, dumps.Dump | InputError]]:
        """The digest is of what the dumps hold, which spares reading their files a second time."""
        for position in range(begin, end):
            digest.update(self._counters[position].tobytes())
            if isinstance(dump := self._load(position), dumps.Dump):
                shapes = [array.shape for array in dump.arrays.values()]
                digest.update(ascii((dump.frame, dump.metadata, dump.dim_names, dump.types, shapes)).encode())
                for array in dump.arrays.values():
                    digest.update(array.ravel().data)
            yield position, dump

    def digest(self, begin: int, end: int) -> str:
        digest = new_digest()
        for _ in self._hashed(begin, min(end, len(self._counters)), digest):
            pass
        return digest.hexdigest()

    def describe(self, begin: int, end: int) -> str:
        return f"the {end - begin:,} dump(s) after its first {begin:,}" if begin else f"its first {end:,} dump(s)"

    def conclude(self, receipts: list[Receipt]) -> list[Finding]:
        findings = []
        if first := int(self._counters[0]):
            findings.append(Finding("late_first_dump", "info", f"the counter starts at {first}, not 0", frame=first))
        if self.extent < len(self._counters):
            findings.append(Finding("record_limit", "info", f"only the first {self.extent:,} dumps were read"))
        return findings


def _files(path: str) -> list[tuple[int, ...]]:
    """The size and identity of each file in a dump. Like the reader, this follows no link inside a store."""
    with suppress(OSError):  # reading the dump will say what is wrong
        folders, found = ([path], []) if os.path.isdir(path) else ([], [os.stat(path)])  # noqa: PTH112, PTH116 (slow)
        for folder in folders:
            for entry in os.scandir(folder):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif not entry.name.startswith("._"):
                    found.append(entry.stat(follow_symlinks=False))
        return sorted((info.st_size, info.st_ino, info.st_mtime_ns, info.st_ctime_ns) for info in found)
    return []
