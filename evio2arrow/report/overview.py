"""The figures and tables that both the page and a notebook show, as text."""

from typing import Any, NamedTuple

from evio2arrow.analysis.stats import Summary
from evio2arrow.report.terminal import scaled


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def per_roc(summary: Summary) -> Table:
    rows = [
        [
            str(row["roc"]),
            row["module"],
            *(f"{row[name]:,}" for name in ("n_ports", "n_hits")),
            scaled(row["rate_hz"], "Hz") if row["n_hits"] else "",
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


def duration(seconds: float) -> str:
    """6.36 ms, 23.1 s; a dash where the frame period is not known."""
    if not seconds:
        return "-"
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:,.0f} {unit}" if seconds / size >= 100 else f"{seconds / size:.3g} {unit}"
