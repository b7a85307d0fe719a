"""Statistics and findings as text. All goes through `Text`, so no name from the data is taken for markup."""

import pyarrow as pa
from rich.console import Group, RenderableType
from rich.text import Text

from evio2arrow.analysis.check import Row, Verdict
from evio2arrow.analysis.stats import Summary
from evio2arrow.report.overview import describe_place, key_figures, per_roc, scaled
from evio2arrow.report.tables import columns, key_values

__all__ = ["channels", "columns", "findings", "key_values", "rows", "scaled", "statistics", "verdict"]

COLOURS = {"error": "red", "warning": "yellow", "info": "dim"}
ROWS_PER_KIND = 10
CHANNEL_HEADINGS = {"channel": "ch", "n_hits": "hits", "rate_hz": "rate", "overflow_share": "overflow"}
CHANNEL_HEADINGS |= {"reference_n_hits": "ref.\nhits", "reference_rate_hz": "ref.\nrate"}
CHANNEL_DETAILS = ["times_median", "mean_charge", "overflow_share"]  # the first to go in a narrow terminal


def statistics(summary: Summary) -> RenderableType:
    return Group(key_values(key_figures(summary)), "", columns(*per_roc(summary)))


def verdict(result: Verdict) -> RenderableType:
    colour = "red" if not result.ok else "yellow" if result.concerns else "green"
    return Group(Text.assemble((result.headline, f"bold {colour}"), f"  {result.name}"), findings(result))


def findings(result: Verdict) -> RenderableType:
    """A heading for each kind, and its first rows. The routine notes share one line."""
    lines: list[RenderableType] = []
    rows, has_runs = result.concerns, len({row["run"] for row in result.findings}) > 1
    for severity, name in dict.fromkeys((row["severity"], row["name"]) for row in rows):
        lines.append(Text.assemble("\n", (f"{severity}: ", f"bold {COLOURS[severity]}"), (name, "bold")))
        kind = [row for row in rows if (row["severity"], row["name"]) == (severity, name)]
        lines.append(key_values(("-", _finding(row, has_runs)) for row in kind[:ROWS_PER_KIND]))
        if n_more := sum(row["n_findings"] for row in kind[ROWS_PER_KIND:]):
            lines.append(Text(f"   and {n_more:,} more; --json lists them", "dim"))
    if notes := result.routine:
        lines.append(Text(f"{chr(10) * bool(lines)}Routine: {', '.join(notes)}", "dim"))
    return Group(*lines)


def _finding(row: Row, has_runs: bool) -> str:
    place = ", ".join([*([f"run {row['run']}"] if has_runs else []), *describe_place(row)])
    return f"{place}: {row['message']}" if place else str(row["message"])


def rows(table: pa.Table, most: int) -> RenderableType:
    """A query's result."""
    values = zip(*(column.to_pylist() for column in table[:most].columns), strict=True)
    cells = [[None if cell is None else str(cell) for cell in row] for row in values]
    more = [Text(f"The first {most} rows. A pipe or -o gets all.", "dim")] * (len(table) > most)
    return Group(columns(table.column_names, cells, null="NULL"), *more)


def channels(table: pa.Table) -> RenderableType:
    first = ["roc", "port", "slot", "channel", "status"]
    others = [name for name in table.column_names if name not in ("run", "live_time_s", *first, *CHANNEL_DETAILS)]
    names = [*first, *others, *([] if "reference_rate_hz" in others else CHANNEL_DETAILS)]
    cells = [[_channel_cell(name, row[name]) for name in names] for row in table.to_pylist()]
    headings = [CHANNEL_HEADINGS.get(name, name.replace("_", "\n")) for name in names]
    return columns(headings, cells) if cells else Group()


def _channel_cell(name: str, value: object) -> object:
    if not isinstance(value, float):
        return "all" if name == "channel" and value is None else value
    if name.endswith("rate_hz"):
        return scaled(value, "Hz")
    return f"{value:.1%}" if name == "overflow_share" else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
