"""An EVIO file as an input."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise

from evio2arrow.decode.tables import PartDecoder, Rows
from evio2arrow.decode.traits import FileTraits, offset_findings, sample_traits
from evio2arrow.errors import InputError
from evio2arrow.evio.reader import PartReader, prestart_run
from evio2arrow.evio.scan import WINDOW_BYTES
from evio2arrow.evio.window import ReadRange
from evio2arrow.findings import Finding
from evio2arrow.pipeline.part import Part, checks_batch, count_findings
from evio2arrow.store.location import Location, describe
from evio2arrow.store.manifest import Receipt, new_digest, total_counts

# Large parts make few files and long row groups. A small file is still cut in a few, to use the cores.
MIN_PART_BYTES, MAX_PART_BYTES = 16 << 20, 128 << 20
MAX_PART_EVENTS = 1 << 18  # a part holds all its rows of `frames`
SAMPLE_BYTES = 1 << 20
PROBE_BYTES = 4096  # all that is hashed of a part whose hits are not kept: its end
END_MARGIN_BYTES = 4096  # a scan looks a little past where it stops


class _HashingRead:
    """Takes the digest of a stretch of the file from the bytes that are read anyway."""

    def __init__(self, read: ReadRange, begin: int, end: int) -> None:
        self._read, self._at, self._end = read, begin, end
        self._digest = new_digest()

    def __call__(self, start: int, stop: int) -> memoryview:
        data = self._read(start, stop)
        if start <= self._at < (last := min(stop, self._end)):
            self._digest.update(data[self._at - start : last - start])
            self._at = last
        return data

    def digest(self) -> str:
        while self._at < self._end:
            self(self._at, min(self._at + WINDOW_BYTES, self._end))
        return self._digest.hexdigest()


def _part_bounds(extent: int, most_bytes: int) -> list[int]:
    """A part's size follows from where it starts, so a file that grows keeps its full parts.

    Each multiple of MAX_PART_BYTES is a bound. What is left is cut finer, so that the workers finish together.
    """
    bounds, size = [0], MIN_PART_BYTES
    while bounds[-1] + size <= extent:
        bounds.append(bounds[-1] + size)
        size = 2 * size if bounds[-1] >= 4 * size and 2 * size <= most_bytes else size
    return [*bounds[:-1], *range(bounds[-1], extent, max(size // 4, MIN_PART_BYTES)), extent]


def _probe(begin: int, end: int) -> tuple[int, int]:
    return max(begin, end - PROBE_BYTES), end


@dataclass
class EvioInput:
    location: Location
    name: str
    n_bytes: int
    stamp: str
    run: int = 0
    kind: str = "evio"
    needs_frames: bool = True
    traits: FileTraits = field(default_factory=FileTraits)
    head: bytes = field(default=b"", repr=False)  # as it was when the file was found
    extent: int = field(init=False)

    def __post_init__(self) -> None:
        self.extent = self.n_bytes

    def read_bytes(self, start: int, stop: int) -> memoryview:
        if stop <= len(self.head):
            return memoryview(self.head)[start:stop]
        try:
            data = self.location.read(start, stop)
        except OSError as error:
            raise InputError(f"{self.location} cannot be read at byte {start:,}: {describe(error)}.") from None
        if len(data) < stop - start:
            raise InputError(f"{self.location} ends at byte {start + len(data):,}; it had {self.n_bytes:,} at first.")
        return data

    def _reader(self, begin: int, end: int, start: int | None = None) -> PartReader:
        return PartReader(self.read_bytes, self.extent, begin, end, start)

    @contextmanager
    def _needing_memory(self) -> Iterator[None]:
        """It is no damage, so nothing is skipped: with more memory, all can be read."""
        try:
            yield
        except MemoryError:
            raise InputError(
                f"{self.location} has a record or frame too large for the memory that this process may use. "
                "Allow it more, or use fewer workers."
            ) from None

    def prestart_run(self) -> int | None:
        with self._needing_memory():
            return prestart_run(self.read_bytes, self.extent)

    def stop_after(self, n_records: int) -> None:
        stop = 0
        while n_records and stop < self.extent:
            reader = self._reader(stop, stop + MIN_PART_BYTES, stop)
            with self._needing_memory():
                for _ in reader.trees(n_records):
                    pass
            stop, n_records = reader.stop, n_records - reader.counts["records"]
        self.extent = stop

    def plan(self, tables: frozenset[str]) -> list[Part]:
        bounds = _part_bounds(self.extent, self._take_sample() if self.extent > MIN_PART_BYTES else MIN_PART_BYTES)
        options = json.dumps({"tables": sorted(tables), **asdict(self.traits)})
        return [Part(self, index, a, b, b - a, tables, options) for index, (a, b) in enumerate(pairwise(bounds))]

    def _take_sample(self) -> int:
        """Learns the traits, which an only part sees for itself, and says how large a part may be."""
        reader = self._reader(0, SAMPLE_BYTES)
        with self._needing_memory():
            self.traits = sample_traits(next(reader.trees()), self.traits)
        return min(MAX_PART_EVENTS * reader.stop // max(reader.counts["events"], 1), MAX_PART_BYTES)

    def read(self, part: Part, receipt: Receipt) -> Rows:
        with self._needing_memory():
            yield from self._decode(part, receipt)

    def _decode(self, part: Part, receipt: Receipt) -> Rows:
        hashed = (part.begin, part.end) if "hits" in part.tables else _probe(part.begin, part.end)
        hashing = _HashingRead(self.read_bytes, *hashed)
        reader = PartReader(hashing, self.extent, part.begin, part.end, part.start)
        decoder = PartDecoder(self.traits, part.tables, reader.findings, part.index)
        for tree in reader.trees():
            yield from decoder.add(tree)
            del tree  # so that the next window can have its memory
        yield from decoder.finish()
        yield "checks", checks_batch(reader.findings)
        receipt.digest, counts = hashing.digest(), decoder.counts
        counts.update(reader.counts)
        counts.update(count_findings(reader.findings))
        receipt.start, receipt.stop, receipt.records_end = reader.start, reader.stop, reader.records_end
        receipt.saw_end = reader.stop + END_MARGIN_BYTES >= self.extent
        receipt.counts = dict(+counts)

    def digest(self, begin: int, end: int) -> str:
        return _HashingRead(self.read_bytes, begin, end).digest()

    def describe(self, begin: int, end: int) -> str:
        return f"bytes {begin:,} to {end:,}" if begin else f"its first {end:,} bytes"

    def conclude(self, receipts: list[Receipt]) -> list[Finding]:
        self._refuse_if_rewritten(receipts)
        counts = total_counts(receipts)
        if not counts["frames"]:
            self._refuse_frameless(counts)
        findings = list(offset_findings(counts))
        if not counts["frames"]:
            findings.append(Finding("no_frames", "info", "the file holds no frames"))
        elif not counts["hits"] and counts["non_fadc_words"] and not counts["long_frame_words"]:
            message = "no fADC250 hits: the payload maps give all ports with data to other modules"
            is_one_stream = counts["bare_banks"]  # as half of a capture's files are DCRB streams
            findings.append(Finding("no_fadc_ports", "info" if is_one_stream else "warning", message))
        if n_frames := counts["frames_with_repeated_ais"]:
            message = "the aggregation info repeats one entry instead of listing the streams"
            findings.append(Finding("repeated_ais_entry", "info", message, times=n_frames))
        if n_frames := counts["frames_with_swapped_hits"]:
            message = "hit words stand in the other byte order than their headers, and were read so"
            findings.append(Finding("swapped_hit_words", "info", message, times=n_frames))
        if self.extent < self.n_bytes:
            message = f"only the first {counts['records']:,} records were read"
            findings.append(Finding("record_limit", "info", message, self.extent))
        elif not counts["trailers"]:
            findings.append(Finding("no_trailer", "info", "the file has no trailer"))
        return findings

    def _refuse_if_rewritten(self, receipts: list[Receipt]) -> None:
        """A file that was touched or has grown is read again, to see that it still holds what the parts read."""
        try:
            entry = self.location.entry() if self.stamp else None
        except OSError as error:
            raise InputError(f"{self.location} cannot be read: {describe(error)}.") from None
        if not self.stamp or (entry and entry.stamp == self.stamp):
            return
        now, size = replace(self, head=b""), entry.size if entry else 0
        is_same = size >= self.n_bytes and now.read_bytes(0, len(self.head)) == self.head
        if not (is_same and all(now._holds(receipt, size > self.n_bytes) for receipt in receipts)):
            raise InputError(f"{self.location} was replaced, rewritten or removed while it was read. Try again.")

    def _holds(self, receipt: Receipt, has_grown: bool) -> bool:
        stretch = receipt.begin, receipt.end
        return (has_grown and receipt.digest == self.digest(*_probe(*stretch))) or receipt.digest == self.digest(
            *stretch
        )

    def _refuse_frameless(self, counts: Counter[str]) -> None:
        if self.needs_frames and counts["events"] > counts["control_events"] and self.extent == self.n_bytes:
            raise InputError(
                f"{self.location} has {counts['events']:,} events and no streaming frames: "
                "it holds triggered or other data."
            )
        if not counts["records"] + counts["file_headers"] + counts["trailers"]:
            raise InputError(f"{self.location} is not an EVIO file: it has no EVIO header and no frame.")
