"""A row for each run: its verdict, its size, and what its detector did."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from evio2arrow.analysis.check import Row, Verdict, check_source, without
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.result import Result
from evio2arrow.engine.text import constant_rows, literal
from evio2arrow.source.held import Held
from evio2arrow.source.selection import check_tick
from evio2arrow.source.source import Source

# Planning the queries takes as long as running them on dozens of small runs, and memory follows the files and frames.
BATCH_PARTS, BATCH_FRAMES = 250, 1 << 20

COLUMNS = {
    "run": "BIGINT",
    "ok": "BOOLEAN",
    **dict.fromkeys(["n_files", "n_frames", "n_hits"], "BIGINT"),
    **dict.fromkeys(["live_time_s", "rate_hz"], "DOUBLE"),
    **dict.fromkeys(["n_hot", "n_dead"], "BIGINT"),
    "duration_s": "DOUBLE",
    **dict.fromkeys(["raw_bytes", "stored_bytes", "n_errors", "n_warnings"], "BIGINT"),
    "verdict": "VARCHAR",
}
FIGURES = """
SELECT run, n_frames, n_hits, live_time_s, rate_hz, duration_s,
    coalesce(n_hot, 0) AS n_hot, coalesce(n_dead, 0) AS n_dead
FROM live_time({tick}) LEFT JOIN (
    SELECT run, count(*) FILTER (status = 'hot') AS n_hot, count(*) FILTER (status = 'dead') AS n_dead
    FROM channels({tick}) GROUP BY run
) USING (run)"""


def compare_runs(source: Source, tick_ns: float = 1.0) -> Result:
    """The figures of a run with harmed files are those of its other inputs."""
    rows = {row["run"]: row for batch, _ in compared(source, check_tick(tick_ns)) for row in batch}
    table = constant_rows(COLUMNS, [[rows[run].get(name) for name in COLUMNS] for run in sorted(rows)])
    return Result(Engine(threads=1), table)


def compared(source: Source, tick_ns: float) -> Iterator[tuple[list[Row], Source]]:
    """Some runs at a time: their rows, and those of their inputs that can be read."""
    for inputs in _batches(source.inputs):
        batch = source.of(inputs)
        whole = check_source(batch, read_hits=False, tick_ns=tick_ns)
        readable = without(batch, whole.damaged)
        # Runs that have only unfinished or lost inputs turn up in every batch.
        of_others = set(source.runs) - set(batch.runs)
        yield [row for row in _rows_of(batch, whole, readable, tick_ns) if row["run"] not in of_others], readable


def _batches(inputs: list[Held]) -> Iterator[list[Held]]:
    """Of whole runs."""
    batch: list[Held] = []
    load = 0.0
    for _, held in groupby(inputs, lambda held: held.run):
        run = list(held)
        own = sum(
            len(each.manifest.parts) / BATCH_PARTS + each.manifest.counts["frames"] / BATCH_FRAMES for each in run
        )
        if batch and load + own > 1:
            yield batch
            batch, load = [], 0.0
        batch, load = batch + run, load + own
    yield batch


def _rows_of(batch: Source, whole: Verdict, readable: Source, tick_ns: float) -> Iterator[Row]:
    figures = readable.engine.table(FIGURES.format(tick=f"tick_ns := {literal(tick_ns)}")).to_pylist()
    rows = defaultdict[int, Row](dict, {row["run"]: row for row in figures})
    for run in {*batch.runs, *(finding["run"] for finding in whole.findings)}:
        verdict = Verdict([finding for finding in whole.findings if finding["run"] == run])
        judged = {"ok": verdict.ok, "n_errors": verdict.count("error"), "n_warnings": verdict.count("warning")}
        sizes = _sizes([held for held in batch.inputs if held.run == run])
        yield {"run": run, "n_frames": 0, "n_hits": 0, "verdict": verdict.headline} | judged | sizes | rows[run]


def _sizes(inputs: list[Held]) -> Row:
    return {
        "n_files": len(inputs),
        "raw_bytes": sum(held.manifest.source_bytes for held in inputs),
        "stored_bytes": sum(file.n_bytes for held in inputs for file in held.manifest.files),
    }
