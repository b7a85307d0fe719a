"""All that is known to be wrong with a source: the macro `findings`, and the state of a dataset's files."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from evio2arrow import schema
from evio2arrow.findings import Finding
from evio2arrow.source.tables import Source, StoredSource
from evio2arrow.store import layout

SEVERITIES = ("error", "warning", "info")
Row = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    """Each finding has the columns of `checks`, and `run`, `file` and `last_frame`. The worst are first."""

    findings: list[Row]

    def count(self, severity: str) -> int:
        return sum(finding["severity"] == severity for finding in self.findings)

    @property
    def ok(self) -> bool:
        return not self.count("error")

    @property
    def headline(self) -> str:
        errors, warnings = (f"{n:,} {word}{'s' * (n != 1)}" for word in SEVERITIES[:2] for n in [self.count(word)])
        if not self.ok:
            return f"FAILED: {errors}, {warnings}"
        return f"OK, with {warnings}" if self.count("warning") else "OK"


def check_source(source: Source, read_files: bool = True) -> Verdict:
    """Without `read_files`, the Parquet files are compared with their sizes but not with their digests."""
    rows = []
    if isinstance(source, StoredSource):
        rows = [*_unfinished(source), *_damaged_files(source, read_files)]
        damaged = {(row["run"], row["file"]) for row in rows if row["name"] in ("missing_file", "altered_file")}
        source = source.without(damaged)
        rows += _miscounted_hits(source)
    rows += source.engine.table("FROM findings()").to_pylist()
    return Verdict(sorted(rows, key=lambda row: SEVERITIES.index(row["severity"])))


def as_row(finding: Finding, run: int | None, file: str) -> Row:
    fields = finding._asdict() | {"count": finding.times}
    return {
        "run": run,
        "file": file,
        **{name: fields[name] for name in schema.CHECKS.names},
        "last_frame": None,
    }


def _unfinished(source: StoredSource) -> Iterator[Row]:
    for run, name in layout.list_unfinished(source.catalog.root):
        if run in source.runs or source.runs == source.catalog.runs:
            message = "its conversion is under way or was interrupted; if so, run `convert` again"
            yield as_row(Finding("unfinished_input", "error", message), run, name)


def _damaged_files(source: StoredSource, read_files: bool) -> Iterator[Row]:
    catalog = source.catalog
    files = [(manifest, file) for manifest in source.manifests for file in manifest.files]
    with ThreadPoolExecutor(source.workers) as pool:
        findings = pool.map(lambda pair: catalog.verify(pair[0], pair[1], read_files), files)
        for (manifest, _), finding in zip(files, findings, strict=True):
            if finding:
                yield as_row(finding, manifest.run, manifest.name)
    for manifest in source.manifests:
        yield from (as_row(finding, manifest.run, manifest.name) for finding in catalog.unlisted(manifest))


def _miscounted_hits(source: StoredSource) -> Iterator[Row]:
    """A file's rows are those that its manifest counts, since it is as it was written."""
    sums = source.engine.rows("SELECT run, file, sum(n_hits) FROM frames GROUP BY ALL")
    in_frames = {(run, file): n_hits for run, file, n_hits in sums}
    for manifest in source.manifests:
        stored = sum(file.n_rows for file in manifest.files if file.table == "hits")
        if stored != (counted := in_frames.get((manifest.run, manifest.name), 0)):
            message = f"`hits` has {stored:,} rows, and the frames count {counted:,} hits"
            yield as_row(Finding("hit_count_mismatch", "error", message), manifest.run, manifest.name)
