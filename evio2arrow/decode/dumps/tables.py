"""The rows and findings that the dumps of one part give, whichever kind each is."""

from collections import Counter
from typing import NamedTuple

from evio2arrow.decode.dumps.arrays import ArrayDumps, Rows, arrays_of
from evio2arrow.decode.dumps.hits import KEY, HitDumps, holds_hits
from evio2arrow.decode.dumps.names import Layout, name_tables
from evio2arrow.decode.dumps.origin import Origin, origin_of
from evio2arrow.dumps import Dump
from evio2arrow.findings import Finding, Findings, Severity


class SeriesTraits(NamedTuple):
    """What a part needs to know of its whole series. It is taken from the first readable dump."""

    run: int | None  # that dumps of EVIO frames came from
    tables: dict[Layout, str]
    origin: Origin


def sample_traits(dump: Dump) -> SeriesTraits:
    if holds_hits(dump):
        return SeriesTraits(dump.metadata["run"], {}, origin_of(dump))
    return SeriesTraits(None, name_tables(array.layout for array in arrays_of(dump)), Origin())


class DumpDecoder:
    """Gives the small tables always, and the large ones if they are wanted."""

    def __init__(self, traits: SeriesTraits, wants_large: bool, findings: Findings, part: int) -> None:
        self._traits, self._wants_large, self._findings = traits, wants_large, findings
        self._hits, self._arrays = HitDumps(part, traits.origin.fadc_ports), ArrayDumps(traits.tables)
        self._remarks: dict[tuple[str, Severity, str], list[int]] = {}
        self.counts: Counter[str] = Counter()

    def add(self, dump: Dump, event_index: int) -> Rows:
        self.counts["frames"] += 1
        for note in dump.notes:
            self._remark("dump_note", "info", note, dump)
        return self._add_hits(dump, event_index) if holds_hits(dump) else self._add_arrays(dump)

    def finish(self) -> Rows:
        yield from self._hits.finish()
        yield from self._arrays.finish()
        for kind, frames in self._remarks.items():
            self._findings.add(Finding(*kind, frame=frames[0], times=len(frames)))

    def _add_hits(self, dump: Dump, event_index: int) -> Rows:
        self.counts["hits"] += len(dump.arrays[KEY])
        if (run := dump.metadata["run"]) != self._traits.run:
            self._remark("mixed_runs", "warning", f"dumps of run {run} are in a series that began with another", dump)
        return self._hits.add(dump, event_index)

    def _add_arrays(self, dump: Dump) -> Rows:
        arrays = arrays_of(dump)
        for layout in (array.layout for array in arrays if array.layout not in self._traits.tables):
            message = f"array {layout.key!r} is unlike the first dump's, so it is in table {self._arrays.table(layout)}"
            self._remark("changed_array", "warning", message, dump)
        if self._wants_large:
            yield from self._arrays.add(dump, arrays)

    def _remark(self, name: str, severity: Severity, message: str, dump: Dump) -> None:
        """What many dumps have in common becomes one row."""
        self._remarks.setdefault((name, severity, message), []).append(dump.frame)
