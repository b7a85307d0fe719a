"""The rows of `runs` for a terminal: a table, and below it what is not right."""

import pyarrow as pa
from rich.console import Group, RenderableType
from rich.text import Text

from evio2arrow.report.terminal import COLOURS, columns, scaled

HEADINGS = "Run", "Verdict", "Files", "Raw size", "Frames", "Hits", "Live s", "Hit rate", "Hot", "Dead"


def run_list(table: pa.Table) -> RenderableType:
    rows = table.to_pylist()
    cells = [
        (
            str(row["run"]),
            "FAILED" if not row["ok"] else "warnings" if row["n_warnings"] else "OK",
            row["n_files"],
            scaled(row["raw_bytes"], "B"),
            row["n_frames"],
            scaled(row["n_hits"], "").strip(),
            None if row["live_time_s"] is None else f"{row['live_time_s']:.4g}",
            None if row["rate_hz"] is None else scaled(row["rate_hz"], "Hz"),
            row["n_hot"],
            row["n_dead"],
        )
        for row in rows
    ]
    concerns = [
        Text(f"Run {row['run']}: {row['verdict']}", COLOURS["warning" if row["ok"] else "error"])
        for row in rows
        if row["verdict"] != "OK"
    ]
    return Group(columns(HEADINGS, cells), *[Text()] * bool(concerns), *concerns)
