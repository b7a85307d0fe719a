"""Statistics and findings as text. All goes through `Text`, so no name from the data is taken for markup."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from evio2arrow.analysis.check import Verdict
from evio2arrow.analysis.stats import Summary

COLOURS = {"error": "red", "warning": "yellow", "info": "dim"}
ROWS_PER_KIND = 10
CHANNEL_HEADINGS = {"channel": "ch", "n_hits": "hits", "rate_hz": "rate", "overflow_share": "over-\nflow"}
CHANNEL_HEADINGS |= {"reference_n_hits": "ref.\nhits", "reference_rate_hz": "ref.\nrate"}


def scaled(value: float | None, unit: str) -> str:
    """1.98 GB, 134 MHz."""
    if value is None:
        return "-"
    power = next((power for power in (4, 3, 2, 1) if abs(value) >= 0.9995 * 1000**power), 0)
    return f"{value / 1000**power:.3g} {['', 'k', 'M', 'G', 'T'][power]}{unit}"


def key_values(rows: Iterable[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for key, value in rows:
        table.add_row(Text(key), Text(value))
    return table


def columns(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        is_text = any(isinstance(row[index], str) and not row[index][:1].isdigit() for row in rows)
        table.add_column(Text(heading), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(
            *(Text(f"{cell:,}" if isinstance(cell, int) else "" if cell is None else str(cell)) for cell in row)
        )
    return table


def statistics(summary: Summary) -> RenderableType:
    per_roc = [
        (
            str(row["roc"]),
            row["module"],
            *(row[name] for name in ("n_ports", "n_hits", "non_fadc_words", "n_empty_banks")),
            scaled(row["rate_hz"], "Hz") if row["n_hits"] else None,
        )
        for row in summary["per_roc"].to_pylist()
    ]
    headings = "ROC", "Module", "Ports", "Hits", "Other words", "Empty banks", "Hit rate"
    return Group(key_values(key_figures(summary)), "", columns(headings, per_roc))


def key_figures(summary: Summary) -> Iterator[tuple[str, str]]:
    totals, checks, live = map(summary.row, ("totals", "checks", "live_time"))
    yield (
        "Source",
        "{source} (run {run}, {n_files:,} file(s), {size})".format(
            source=summary.source.name, size=scaled(totals["file_size"], "B"), **totals
        ),
    )
    yield "Records", "{n_records:,} ({n_trailer_records:,} trailer)".format(**totals)
    yield "Events", "{n_events:,} ({n_frames:,} stream frames, {n_other_events:,} other)".format(**totals)
    yield "fADC250 hits", f"{totals['n_hits']:,}"
    words = ("{module}: {n_words:,}".format(**row) for row in summary["module_words"].to_pylist())
    yield "Payload words", ", ".join(words) or "none"
    yield (
        "Payload banks",
        "{n_payload_banks:,} ({n_empty_payload_banks:,} empty, {n_unmapped_payload_banks:,} unmapped)".format(**totals),
    )
    if totals["n_frames"]:
        yield "Frames", "{first_frame:,} to {last_frame:,}, stride {stride:,}, ".format(**checks) + _sequence(checks)
        if checks["n_stripes"] > 1:
            yield "Stripes", "{n_stripes_present:,} of {n_stripes:,}".format(**checks)
        period = f"{checks['frame_period_ticks']:,.0f} ticks = {live['frame_period_ns'] / 1000:,.3f} µs"
        yield "Frame period", f"{period} at {summary.tick_ns:g} ns per tick"
        yield "Time", "span {duration_s:,.6g} s, live {live_time_s:,.6g} s".format(**live)
        yield "Hit rate", f"{scaled(live['rate_hz'], 'Hz')} of live time (fADC250)"
    yield "Decode errors", f"{totals['errors']:,}"
    yield "Decode warnings", f"{totals['warnings']:,}"
    yield (
        "AIS",
        "in {frames_with_ais:,} frames, of which {frames_with_degenerate_ais:,} repeat one entry".format(**totals),
    )
    speed = scaled(totals["bytes_processed"] / summary.wall_seconds, "B/s")
    yield "Wall time", f"{summary.wall_seconds:.2f} s with {summary.source.workers} worker(s) ({speed})"


def _sequence(checks: dict[str, Any]) -> str:
    n_edge, n_missing = checks["edge_frames"], checks["missing_frames"]
    lost = f"{n_missing + n_edge:,} missing" + (f" ({n_edge:,} at the stripes' ends)" if n_edge else "")
    usual = "{duplicate_frames:,} duplicated, {out_of_order:,} out of order, {dts_outliers:,} timestamp-step outliers"
    unusual = ["{odd_frames:,} odd"] * bool(checks["odd_frames"]) + ["in {n_epochs:,} epochs"] * (
        checks["n_epochs"] > 1
    )
    return ", ".join([lost, usual, *unusual]).format(**checks)


def verdict(result: Verdict) -> RenderableType:
    colour = "red" if not result.ok else "yellow" if result.concerns else "green"
    return Group(Text.assemble((result.headline, f"bold {colour}"), f"  {result.name}"), findings(result))


def findings(result: Verdict) -> RenderableType:
    """A heading for each kind, and its first rows. The routine notes share one line."""
    lines: list[Text] = []
    rows, has_runs = result.concerns, len({row["run"] for row in result.findings}) > 1
    for severity, name in dict.fromkeys((row["severity"], row["name"]) for row in rows):
        lines.append(Text.assemble("\n", (f"{severity}: ", f"bold {COLOURS[severity]}"), (name, "bold")))
        kind = [row for row in rows if (row["severity"], row["name"]) == (severity, name)]
        for row in kind[:ROWS_PER_KIND]:
            place = ", ".join([*([f"run {row['run']}"] if has_runs else []), *describe_place(row)])
            lines.append(Text(f"  {place}: {row['message']}" if place else f"  {row['message']}"))
        if n_more := sum(row["n_findings"] for row in kind[ROWS_PER_KIND:]):
            lines.append(Text(f"  and {n_more:,} more; --json lists them", "dim"))
    if notes := result.routine:
        lines.append(Text(f"{chr(10) * bool(lines)}Routine: {', '.join(notes)}", "dim"))
    return Group(*lines)


def rows(table: pa.Table, most: int) -> RenderableType:
    """A query's result."""
    cells = [
        [str(cell) for cell in row] for row in zip(*(each.to_pylist() for each in table[:most].columns), strict=True)
    ]
    more = [Text(f"The first {most} rows. A pipe or -o gets all.", "dim")] * (len(table) > most)
    return Group(columns(table.column_names, cells), *more)


def channels(table: pa.Table) -> RenderableType:
    hidden = ["times_median", "mean_charge", "overflow_share"] if "reference_rate_hz" in table.column_names else []
    table = table.drop_columns(["run", "live_time_s", *hidden])
    cells = [[_channel_cell(*pair) for pair in row.items()] for row in table.to_pylist()]
    headings = [CHANNEL_HEADINGS.get(name, name.replace("_", "\n")) for name in table.column_names]
    return columns(headings, cells) if cells else Group()


def _channel_cell(name: str, value: object) -> object:
    if not isinstance(value, float):
        return "all" if name == "channel" and value is None else value
    if name.endswith("rate_hz"):
        return scaled(value, "Hz")
    return f"{value:.1%}" if name == "overflow_share" else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe_place(row: dict[str, Any]) -> Iterator[str]:
    if row["time_s"] is not None:
        yield f"at {row['time_s']:.6g} s"
    if row["file"]:
        yield row["file"]
    if row["byte_offset"] is not None:
        yield f"byte {row['byte_offset']:,}" + (f" ({row['n_bytes']:,} not read)" if row["n_bytes"] else "")
    if row["frame"] is not None:
        is_range = row["last_frame"] not in (None, row["frame"])
        yield f"frames {row['frame']} to {row['last_frame']}" if is_range else f"frame {row['frame']}"
    yield from (f"{word} {row[word.lower()]}" for word in ("ROC", "stream", "port") if row[word.lower()] is not None)
    if row["count"] > 1 and f"{row['count']:,}" not in row["message"] and row["file"]:
        yield f"{row['count']:,} times"
