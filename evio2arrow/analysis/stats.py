"""The queries behind `stats`. Their results are sparse tables, and are kept with the dataset."""

import json
import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from evio2arrow.engine import macros
from evio2arrow.engine.connection import Engine, literal
from evio2arrow.errors import NotInDataError, UsageError
from evio2arrow.schema import N_CHANNELS
from evio2arrow.source.tables import Source, StoredSource
from evio2arrow.store import bundle, layout
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.manifest import new_digest

MAX_RATE_BINS = 1 << 20
MAX_UNMERGED_ROWS = 4 << 20

SMALL_QUERIES = {
    "totals": "FROM totals()",
    "checks": "FROM frame_checks()",
    "live_time": "FROM live_time(tick_ns := {tick_ns})",
    "module_words": "FROM module_words()",
    "per_roc": "FROM per_roc(tick_ns := {tick_ns})",
    "per_port": "FROM per_port()",
    "rate_bins": "FROM rate_bins(bins := {bins}, tick_ns := {tick_ns})",
    "hits_per_frame": "FROM hits_per_frame_hist()",
    "frames": "SELECT * EXCLUDE (live_streams, byte_offset, run, file) FROM frames ORDER BY file, event_index",
    "messages": """SELECT severity, file || ', byte ' || byte_offset || ': ' || message AS message FROM checks
        WHERE severity = 'error' OR starts_with(name, 'bad_')
        QUALIFY row_number() OVER (PARTITION BY severity ORDER BY file, byte_offset) <= 50
        ORDER BY file, byte_offset""",
}
HISTOGRAMS = ("charge", "time", "rate")
MERGE = "SELECT kind, roc, port, channel, bin, sum(n_hits)::BIGINT AS n_hits FROM partials GROUP BY ALL"


@dataclass
class Summary:
    """One run. `tables` has the results of SMALL_QUERIES, and of HISTOGRAMS by roc, port, channel and bin."""

    source: Source
    rate_bins: int
    tick_ns: float
    tables: dict[str, pa.Table]
    wall_seconds: float

    def row(self, name: str) -> dict[str, Any]:
        """The one row of such a table; zeros for a run with no frames."""
        table = self.tables[name]
        zeros = {field.name: 0.0 if pa.types.is_floating(field.type) else 0 for field in table.schema}
        return table.to_pylist()[0] if table.num_rows else zeros

    def require(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> None:
        """Raises unless the run has this ROC, this port in it, and this channel in that."""
        if (roc is None and port is not None) or (port is None and channel is not None):
            raise UsageError("A channel needs its port, and a port its ROC.")
        ports = [row["port"] for row in self.tables["per_port"].to_pylist() if row["roc"] == roc]
        levels = (
            ("The run", "ROC", roc, self.tables["per_roc"]["roc"].to_pylist()),
            (f"ROC {roc}", "port", port, ports),
            (f"Port {port}", "channel", channel, range(N_CHANNELS)),
        )
        for owner, kind, wanted, held in levels:
            if wanted is not None and wanted not in held:
                raise NotInDataError(f"{owner} has no {kind} {wanted}. It has: {list_briefly(held)}.")


def summarize(source: Source, rate_bins: int = 256, tick_ns: float = 1.0) -> Summary:
    if not 1 <= rate_bins <= MAX_RATE_BINS:
        raise UsageError(f"The number of rate bins must be from 1 to {MAX_RATE_BINS:,}, not {rate_bins}.")
    check_tick(tick_ns)
    started, rate_bins, tick_ns = time.perf_counter(), int(rate_bins), float(tick_ns)
    if isinstance(source, StoredSource):
        tables = _cached(source, rate_bins, tick_ns)
    else:
        tables = _compute(source, rate_bins, tick_ns)
    return Summary(source, rate_bins, tick_ns, tables, time.perf_counter() - started)


def check_tick(tick_ns: float) -> None:
    if not 0 < tick_ns < math.inf:
        raise UsageError(f"The tick must be a positive number of ns, not {tick_ns}.")


def _compute(source: Source, bins: int, tick_ns: float) -> dict[str, pa.Table]:
    return _histograms(source, bins) | _small_tables(source.engine, bins, tick_ns)


def _small_tables(engine: Engine, bins: int, tick_ns: float) -> dict[str, pa.Table]:
    return {
        name: engine.table(query.format(bins=bins, tick_ns=literal(tick_ns))) for name, query in SMALL_QUERIES.items()
    }


def _histograms(source: Source, bins: int) -> dict[str, pa.Table]:
    axis = None
    while axis != (axis := source.time_axis()):  # twice, if raw input's first and last frames gave a wrong guess
        first, last = (f"{literal(tick)}::BIGINT" for tick in axis)
        merged = _merged(source.query_hits(f"FROM channel_hists({first}, {last}, bins := {bins})"), source.workers)
    source.engine.register("merged", merged)
    query = "SELECT roc, port, channel, bin, n_hits FROM merged WHERE kind = {}"
    return {name: source.engine.table(query.format(kind)) for kind, name in enumerate(HISTOGRAMS)}


def _merged(partials: Iterable[pa.Table], workers: int) -> pa.Table:
    def merge(tables: list[pa.Table]) -> pa.Table:
        engine = Engine(workers)
        engine.register("partials", pa.concat_tables(tables))
        return engine.table(MERGE)

    waiting: list[pa.Table] = []
    for partial in partials:
        waiting.append(partial)
        if sum(table.num_rows for table in waiting[1:]) > max(MAX_UNMERGED_ROWS, waiting[0].num_rows):
            waiting = [merge(waiting)]
    return merge(waiting) if len(waiting) > 1 else waiting[0]


def _cached(source: StoredSource, bins: int, tick_ns: float) -> dict[str, pa.Table]:
    """A result is used only for the very files, parameters and queries that gave it."""
    if not source.manifests:
        raise NotInDataError(f"{source.name} holds no finished input.")
    for table in source.tables:
        source.addresses(table)  # refuses if a file is gone
    names, contents = zip(*((m.name, m.to_json().decode()) for m in source.manifests), strict=True)
    key = _digest([bins, tick_ns, contents, SMALL_QUERIES, macros.all_macros()])
    # A run keeps its file as it gains inputs, so that a new result replaces the one it outdates.
    is_whole_run = len(names) == len(source.catalog.manifests(source.runs))
    slot = _digest([source.runs, None if is_whole_run else names, bins, tick_ns])
    file = source.catalog.root / f"{layout.CACHE}/{slot}"
    with suppress(OSError, *bundle.UNREADABLE):
        stored_key, tables = bundle.unpack(file.read())
        if stored_key == key:
            return tables
    tables = _compute(source, bins, tick_ns)
    with suppress(OSError):  # a read-only dataset does without
        file.write(bundle.pack(key, tables))
    return tables


def _digest(value: object) -> str:
    return new_digest(json.dumps(value).encode()).hexdigest()
