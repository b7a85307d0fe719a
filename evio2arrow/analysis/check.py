"""All that is known to be wrong with a source: the macro `findings`, and the state of a dataset's files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evio2arrow import schema
from evio2arrow.engine.text import literal
from evio2arrow.findings import Finding
from evio2arrow.parallel.workers import executor_for
from evio2arrow.source.held import VERIFIED_TABLES, Held
from evio2arrow.source.lacks import unfinished
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.manifest import StoredFile

SEVERITIES = ("error", "warning", "info")
NOT_ROUTINE = ("record_limit", "no_frames")  # their severity is info, and yet the answer is not that of a whole run
Row = dict[str, Any]

# A kind of finding in a few words. Others go by their name.
REASONS = {
    "missing_frames": "{count:,} frame(s) missing",
    "duplicate_frames": "{count:,} frame(s) repeated",
    "skipped_bytes": "damaged in {count:,} place(s)",
    "unfinished_input": "{count:,} input(s) unfinished",
    "missing_file": "{count:,} file(s) gone",
    "altered_file": "{count:,} file(s) altered",
    "restart": "{count:,} restart(s)",
    "odd_frames": "{count:,} odd frame(s)",
    "absent_stripes": "{count:,} stripe(s) absent",
    "stream_absent": "ROC {rocs} not always live",
    "silent_crate": "ROC {rocs} silent",
    "silent_board": "a board of ROC {rocs} falls silent",
    "silent_run": "all crates fall silent",
    "no_fadc_ports": "no board is mapped as an fADC250",
    "stripes_end_apart": "{count:,} frame(s) missing at the stripes' ends",
    "truncated_tail": "{count:,} cut tail(s)",
    "repeated_ais_entry": "a repeated AIS entry",
    "record_limit": "only the first records were read",
}


@dataclass(frozen=True)
class Verdict:
    """Each finding has the columns of the macro `findings`. The worst are first."""

    findings: list[Row]
    name: str = ""
    damaged: frozenset[tuple[int, str]] = field(default_factory=frozenset)  # inputs whose counts cannot be read

    def count(self, severity: str) -> int:
        return sum(finding["n_findings"] for finding in self.findings if finding["severity"] == severity)

    @property
    def ok(self) -> bool:
        return not self.count("error")

    @property
    def concerns(self) -> list[Row]:
        """All but the routine notes."""
        return [row for row in self.findings if row["severity"] != "info" or row["name"] in NOT_ROUTINE]

    @property
    def reasons(self) -> list[str]:
        """What is not right, a few words for each kind."""
        return _in_words(self.concerns)

    @property
    def routine(self) -> list[str]:
        return _in_words([row for row in self.findings if row["severity"] == "info" and row["name"] not in NOT_ROUTINE])

    @property
    def headline(self) -> str:
        errors, warnings = (f"{n:,} {word}{'s' * (n != 1)}" for word in SEVERITIES[:2] for n in [self.count(word)])
        verdict = f"FAILED: {errors}, {warnings}" if not self.ok else f"OK, with {warnings}"
        verdict = verdict if self.count("error") + self.count("warning") else "OK"
        return f"{verdict} ({'; '.join(self.reasons)})" if self.reasons else verdict


def _in_words(rows: list[Row]) -> list[str]:
    counts, rocs = Counter[str](), dict[str, set[int]]()
    for row in rows:
        counts[row["name"]] += row["count"]
        rocs.setdefault(row["name"], set()).update({row["roc"]} - {None})
    return [
        REASONS.get(name, name.replace("_", " ")).format(count=count, rocs=list_briefly(sorted(rocs[name]), 6))
        for name, count in counts.items()
    ]


def check_source(source: Source, read_hits: bool = True, tick_ns: float = 1.0) -> Verdict:
    """Without `read_hits`, the large tables' files are compared with their sizes and not with their digests."""
    harms = list(_harmed_files(source, read_hits))
    damaged = frozenset((held.run, held.name) for held, file, _ in harms if _is_needed(held, file))
    rows = [as_row(finding, held.run, held.name) for held, _, finding in harms] + list(_strays(source))
    rest = without(source, damaged)
    rows += _miscounts(rest)
    found = rest.engine.table(f"FROM findings(tick_ns := {literal(tick_ns)})").to_pylist()
    # The frames of an input that cannot be read are not lost by the DAQ.
    harmed_runs = {run for run, _ in damaged}
    rows += [r for r in found if not (r["run"] in harmed_runs and r["name"] in ("missing_frames", "absent_stripes"))]
    return Verdict(sorted(rows, key=lambda row: SEVERITIES.index(row["severity"])), source.name, damaged)


def without(source: Source, inputs: frozenset[tuple[int, str]]) -> Source:
    return source.of([held for held in source.inputs if (held.run, held.name) not in inputs]) if inputs else source


def _is_needed(held: Held, file: StoredFile) -> bool:
    return file.table in VERIFIED_TABLES or "scalers" not in held.tables


def as_row(finding: Finding, run: int | None, file: str) -> Row:
    fields = finding.columns()
    more = {"last_frame": None, "time_s": None, "n_findings": 1}
    return {"run": run, "file": file, **{name: fields[name] for name in schema.CHECKS.names}, **more}


def _harmed_files(source: Source, read_hits: bool) -> Iterator[tuple[Held, StoredFile, Finding]]:
    catalogs = {catalog.root.address: catalog for catalog in source.catalogs}
    files = [(held, file) for held in source.inputs if held.root.address in catalogs for file in held.manifest.files]

    def verify(held: Held, file: StoredFile) -> Finding | None:
        return catalogs[held.root.address].verify(held.manifest, file, read_hits or file.table in VERIFIED_TABLES)

    with executor_for(None, source.workers) as pool:
        for (held, file), finding in zip(files, pool.map(lambda pair: verify(*pair), files), strict=True):
            if finding:
                yield held, file, finding
            elif file.table in VERIFIED_TABLES:
                held.verified.add(file)


def _strays(source: Source) -> Iterator[Row]:
    for run, name in unfinished(source):
        message = "its conversion, merge or removal is under way or was interrupted; if so, run that command again"
        yield as_row(Finding("unfinished_input", "error", message), run, name)
    for catalog in source.catalogs:
        yield from (as_row(finding, run, name) for run, name, finding in catalog.orphans(source.only_run))
        for held in (held for held in source.inputs if held.root.address == catalog.root.address):
            yield from (as_row(finding, held.run, held.name) for finding in catalog.unlisted(held.manifest))


def _miscounts(source: Source) -> Iterator[Row]:
    """Of whole inputs, whatever the selection. A file's rows are those that its manifest counts."""
    ports = source.views.stored("ports")
    sums = source.engine.rows(f"""
        FROM (SELECT run, file, sum(n_hits), sum(non_fadc_words) FROM stored_frames GROUP BY ALL)
        LEFT JOIN (SELECT run, file, sum(n_words) FROM ({ports}) GROUP BY ALL) USING (run, file)""")
    by_input = {(run, file): [count or 0 for count in counts] for run, file, *counts in sums}
    for held in source.inputs:
        n_hits, n_others, n_words = by_input.get((held.run, held.name), (0, 0, 0))
        stored = sum(file.n_rows for file in held.manifest.files if file.table == "hits")
        if source.catalogs and stored != n_hits:
            message = f"`hits` has {stored:,} rows, and the frames count {n_hits:,} hits"
            yield as_row(Finding("hit_count_mismatch", "error", message), held.run, held.name)
        if n_hits + n_others != n_words:
            message = f"{n_hits:,} hits and {n_others:,} other words are not the {n_words:,} payload words"
            yield as_row(Finding("word_count_mismatch", "error", message), held.run, held.name)
