"""The queries behind `stats`. They read the counts, and their results are sparse tables."""

import time
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.engine.text import literal
from evio2arrow.errors import NotInDataError, UsageError, is_number
from evio2arrow.source.selection import check_tick
from evio2arrow.source.source import Source
from evio2arrow.source.views import USUAL_BINS
from evio2arrow.store.catalog import list_briefly

MAX_RATE_BINS = 1 << 20
HITS_PER_FRAME_BINS = 64

FIGURES = {
    "totals": "FROM totals()",
    "checks": "FROM frame_checks()",
    "live_time": "FROM live_time(tick_ns := {tick_ns})",
    "module_words": "FROM module_words()",
    "per_roc": "FROM per_roc(tick_ns := {tick_ns})",
    "per_port": "FROM per_port()",
    "messages": """SELECT severity, file || ', byte ' || byte_offset || ': ' || message AS message FROM checks
        WHERE severity = 'error' OR starts_with(name, 'bad_')
        QUALIFY row_number() OVER (PARTITION BY severity ORDER BY file, byte_offset) <= 50
        ORDER BY file, byte_offset""",
}
HISTOGRAMS = {
    "rate": "FROM binned_scalers(bins := {bins})",
    "charge": f"FROM charge_hist(bin_width := {schema.CHARGE_BIN_WIDTH})",
    "time": f"FROM time_hist(bin_width_ns := {schema.TIME_BIN_NS})",
    "time_bins": "FROM time_bins(bins := {bins}, tick_ns := {tick_ns})",
    "hits_per_frame": f"FROM hits_per_frame_hist(bins := {HITS_PER_FRAME_BINS})",
}


class Summary:
    """One run. `summary[name]` is the result of one of FIGURES or HISTOGRAMS, found when it is first asked for."""

    def __init__(self, source: Source, rate_bins: int = 256, tick_ns: float = 1.0) -> None:
        if not is_number(rate_bins, 1, MAX_RATE_BINS, whole=True):
            raise UsageError(f"The number of rate bins must be from 1 to {MAX_RATE_BINS:,}, not {rate_bins!r}.")
        self.source, self.rate_bins, self.tick_ns = source, int(rate_bins), check_tick(tick_ns)
        self.run = source.runs[0]
        self._tables: dict[str, pa.Table] = {}
        self.wall_seconds = 0.0

    def fetch(self, names: Iterable[str]) -> None:
        """Together, so that one query is planned while another runs."""
        wanted, queries = [name for name in names if name not in self._tables], FIGURES | HISTOGRAMS
        if self.rate_bins == USUAL_BINS and self.source.engine.has("board_bins"):
            queries["rate"] = "FROM board_bins"
        texts = [queries[name].format(bins=self.rate_bins, tick_ns=literal(self.tick_ns)) for name in wanted]
        self._tables.update(zip(wanted, self.source.engine.tables(texts), strict=True))
        self.wall_seconds = time.perf_counter() - self.source.opened_at

    def __getitem__(self, name: str) -> pa.Table:
        if name not in self._tables:
            self.fetch([name])
        return self._tables[name]

    def row(self, name: str) -> dict[str, Any]:
        """The one row of such a table; zeros for a run with no frames."""
        table = self[name]
        zeros = {field.name: 0.0 if pa.types.is_floating(field.type) else 0 for field in table.schema}
        return table.to_pylist()[0] if table.num_rows else zeros

    def rates(self, where: str = "true", merge: int = 1, columns: str = "*") -> pa.Table:
        """The rows of `rate_series` for the boards that a condition on `roc` and `port` chooses."""
        self.source.engine.register("binned", self["rate"])
        binning = f"bins := {self.rate_bins}, merge := {merge}, tick_ns := {literal(self.tick_ns)}"
        return self.source.engine.table(f"""
            WITH chosen_counts AS (FROM binned WHERE {where}), chosen_ports AS (FROM ports WHERE {where})
            SELECT {columns} FROM rate_series('chosen_counts', port_source := 'chosen_ports', {binning})
            ORDER BY roc, port, channel""")

    def require(self, roc: int | None = None, port: int | None = None, channel: int | None = None) -> None:
        """Raises unless the run has this ROC, this port in it, and this channel in that."""
        if (roc is None and port is not None) or (port is None and channel is not None):
            raise UsageError("A channel needs its port, and a port its ROC.")
        ports = [row["port"] for row in self["per_port"].to_pylist() if row["roc"] == roc]
        levels = (
            ("The run", "ROC", roc, self["per_roc"]["roc"].to_pylist()),
            (f"ROC {roc}", "port", port, ports),
            (f"Port {port}", "channel", channel, range(schema.N_CHANNELS)),
        )
        for owner, kind, wanted, held in levels:
            if wanted is not None and wanted not in held:
                raise NotInDataError(f"{owner} has no {kind} {wanted!r}. It has: {list_briefly(held)}.")
