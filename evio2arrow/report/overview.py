"""The figures and tables that the terminal, the page and a notebook show, as text."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evio2arrow.analysis.stats import Summary


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def per_roc(summary: Summary) -> Table:
    rows = [
        [
            str(row["roc"]),
            row["module"],
            *(f"{row[name]:,}" for name in ("n_ports", "n_hits")),
            scaled(row["rate_hz"], "Hz") if "fADC250" in row["module"] or row["n_hits"] else "",
            *(f"{row[name]:,}" for name in ("non_fadc_words", "n_empty_banks")),
        ]
        for row in summary["per_roc"].to_pylist()
    ]
    return Table(["ROC", "Module", "Ports", "Hits", "Hit rate", "Other words", "Empty banks"], rows)


def runs(totals: list[dict[str, Any]]) -> Table:
    """From the rows of the macro `totals`."""
    counts = {"n_files": "Files", "n_frames": "Frames", "n_hits": "fADC250 hits", "errors": "Decode errors"}
    rows = [[str(row["run"]), scaled(row["file_size"], "B"), *(f"{row[n]:,}" for n in counts)] for row in totals]
    return Table(["Run", "Raw size", *counts.values()], rows)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    """6.36 ms, 23.1 s; a dash where the frame period is not known."""
    if not seconds:
        return "-"
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:,.0f} {unit}" if seconds / size >= 100 else f"{seconds / size:.3g} {unit}"


def scaled(value: float | None, unit: str) -> str:
    """1.98 GB, 134 MHz."""
    if value is None:
        return "-"
    power = next((power for power in (4, 3, 2, 1) if abs(value) >= 0.9995 * 1000**power), 0)
    return f"{value / 1000**power:.3g} {['', 'k', 'M', 'G', 'T'][power]}{unit}"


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
    if checks["frame_period_ticks"]:
        period = f"{checks['frame_period_ticks']:,.0f} ticks = {live['frame_period_ns'] / 1000:,.3f} µs"
        yield "Frame period", f"{period} at {summary.tick_ns:g} ns per tick"
        yield "Time", "span {duration_s:,.6g} s, live {live_time_s:,.6g} s".format(**live)
        yield "Hit rate", f"{scaled(live['rate_hz'], 'Hz')} of live time (fADC250)"
    elif totals["n_frames"]:
        yield "Frame period", "unknown, and so are live time and rates"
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
