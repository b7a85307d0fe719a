"""What an input must offer, and how its parts are read and joined."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.arrays import rows_to_batch, to_arrow, to_numpy
from evio2arrow.decode.tables import Rows
from evio2arrow.findings import Finding
from evio2arrow.parallel.workers import Load
from evio2arrow.store.heads import head_digest
from evio2arrow.store.location import Local, Location, printable
from evio2arrow.store.manifest import Manifest, Receipt
from evio2arrow.store.staging import SmallTables


class Input(Protocol):
    """An EVIO file or a series of dumps. It travels to the workers, so it is small and can be pickled.

    It may also have `notes`, a dict that goes into its manifest as JSON, and `head`, a raw file's first bytes.
    """

    kind: str
    name: str
    run: int
    location: Location
    n_bytes: int
    extent: int  # how far it is to be converted
    stamp: str

    def plan(self, tables: frozenset[str]) -> list["Part"]:
        """Parts that write these large tables. Their bounds never depend on the number of workers."""

    def read(self, part: "Part", receipt: Receipt) -> Rows:
        """The part's rows, by table. Fills in the receipt."""

    def digest(self, begin: int, end: int) -> str: ...

    def describe(self, begin: int, end: int) -> str:
        """That stretch of the input, in words."""

    def conclude(self, receipts: list[Receipt]) -> list[Finding]:
        """Findings about the whole. Raises if it has turned out to be nothing that we convert."""


@dataclass(frozen=True)
class Part:
    input: Input
    index: int
    begin: int
    end: int
    n_bytes: int
    tables: frozenset[str]
    options: str
    start: int | None = None  # known only once the part before has been read


def size_of(source: Input) -> int:
    """The bytes that are to be read."""
    return source.extent if source.kind == "evio" else source.n_bytes


def load_of(inputs: list[Input], *outputs: Location) -> Load:
    places = [*(source.location for source in inputs), *outputs]
    return Load(sum(map(size_of, inputs)), len(inputs), all(isinstance(place, Local) for place in places))


def read_part(part: Part, receipt: Receipt, small: SmallTables) -> Rows:
    """Yields the rows of the large tables. Those of the small ones end up in `small`."""
    batches = defaultdict(list)
    for table, batch in part.input.read(part, receipt):
        if table in schema.SMALL_TABLES:
            batches[table].append(batch)
        else:
            yield table, batch
        del batch
    for table, layout in schema.SMALL_TABLES.items():
        small[table] = pa.Table.from_batches(batches[table], layout)
        receipt.n_rows[table] = small[table].num_rows


def read_hits(part: Part, receipt: Receipt) -> Iterator[pa.RecordBatch]:
    """Only the part's hits."""
    for table, rows in read_part(part, receipt, {}):
        if table == "hits":
            yield from pa.table(rows).to_batches()
        del rows


def new_receipt(part: Part) -> Receipt:
    return Receipt(part.index, part.begin, part.end, part.begin, part.end, stamp=part.input.stamp, options=part.options)


def manifest_of(source: Input, receipts: list[Receipt]) -> Manifest:
    where = printable(source.location.address) if isinstance(source.location, Local) else str(source.location)
    manifest = Manifest(source.kind, source.run, source.name, where, source.n_bytes, source.extent, receipts)
    manifest.notes, manifest.head = getattr(source, "notes", {}), head_digest(getattr(source, "head", b""))
    return manifest


def describe_damage(manifest: Manifest) -> str | None:
    """What a user must be told of an input even without asking."""
    counts, name, remarks = manifest.counts, manifest.name, []
    if n_places := counts["error_findings"] - counts["long_frame_findings"]:
        skipped = f"{counts['skipped_bytes']:,} bytes were" if counts["skipped_bytes"] else "some data was"
        remarks.append(f"{name} is damaged in {n_places:,} place(s): {skipped} skipped. `evio2arrow check` lists them.")
    if n_words := counts["long_frame_words"]:
        remarks.append(
            f"{name} has frames longer than an fADC250's times can span (65,532 ns), so {n_words:,} words are "
            "another board's and give no hits. To take them for hits, convert with --long-frames."
        )
    if not remarks and counts["non_fadc_words"] and not counts["hits"] and not counts["bare_banks"]:
        return f"{name} gives no fADC250 hits: all its ports with data are mapped to other modules."
    return " ".join(remarks) or None


def join_parts(
    parts: Iterable[tuple[Receipt, SmallTables]], conclusion: list[Finding]
) -> Iterator[tuple[str, pa.Table]]:
    """The small tables of a whole input. A part numbers its events from 0, as it cannot know better."""
    n_events = 0
    for receipt, tables in parts:
        yield from (tables | {"frames": shift_events(tables["frames"], n_events)}).items()
        n_events += receipt.counts.get("events", 0)
    yield "checks", pa.Table.from_batches([checks_batch(conclusion)])


def shift_events(frames: pa.Table, n_events: int) -> pa.Table:
    shifted = to_arrow(to_numpy(frames["event_index"]) + n_events)
    return frames.set_column(frames.schema.get_field_index("event_index"), frames.field("event_index"), shifted)


def checks_batch(findings: Iterable[Finding]) -> pa.RecordBatch:
    return rows_to_batch(schema.CHECKS, [finding.columns() for finding in findings])


def count_findings(findings: Iterable[Finding]) -> dict[str, int]:
    counts: dict[str, int] = defaultdict(int)
    for finding in findings:
        counts[f"{finding.severity}_findings"] += finding.times
        counts["cut_bytes" if finding.severity == "info" else "skipped_bytes"] += finding.n_bytes or 0
    return counts
