"""`evio2arrow channels`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import say, show
from evio2arrow.cli.sql import give_result
from evio2arrow.errors import UsageError

if TYPE_CHECKING:
    from evio2arrow.engine.connection import Engine

HEADINGS = {
    "channel": "ch",
    "n_hits": "hits",
    "rate_hz": "rate",
    "overflow_share": "over-\nflow",
    "reference_n_hits": "ref.\nhits",
    "reference_rate_hz": "ref.\nrate",
}


def channels(
    dataset: options.DatasetPath,
    cabling: options.Cabling = None,
    against: Annotated[str | None, Option(metavar="DATASET", help="List what changed since this reference.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the hot channels, as CSV for --exclude.")
    ] = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="Save all rows as .parquet, .csv or .json.")] = None,
    status: Annotated[str | None, Option(metavar="LIST", help="Only these, such as hot,dead; or all.")] = None,
    hot_factor: Annotated[float, Option(metavar="X", help="Hot is above X times the crate's median rate.")] = 10,
    min_ratio: Annotated[float, Option(metavar="X", help="A change is at least X-fold, up or down.")] = 2,
    min_sigma: Annotated[float, Option(metavar="X", help="A change is at least so significant.")] = 5,
    run: options.Run = None,
    against_run: Annotated[int | None, Option(min=0, metavar="N", help="The reference's run.")] = None,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """Judge every fADC250 channel. A terminal gets those that are not ok, and a pipe gets all as CSV."""
    from evio2arrow.analysis.channels import HOT_LIST, Thresholds, find_changes, judge_channels
    from evio2arrow.engine.connection import literal
    from evio2arrow.engine.output import check_format
    from evio2arrow.source.door import open_dataset, warn_of_unfinished

    limits, reference = Thresholds(hot_factor, min_ratio, min_sigma), None
    wanted = _statuses(status)
    options.refuse_overwriting([output, table], [cabling])
    if table:
        check_format(table)
    source = open_dataset(dataset, run, one_run=True, workers=workers)
    warn_of_unfinished(source.catalog, run)
    if against is not None or against_run is not None:
        reference = open_dataset(against or dataset, against_run, workers=workers)
        if len(reference.runs) > 1:
            runs = ", ".join(map(str, reference.runs[:20]))
            raise UsageError(f"{reference.name} holds several runs: {runs}. Choose one with --against-run.")
        warn_of_unfinished(reference.catalog, against_run)
    judge_channels(source, limits, tick_ns, cabling)
    if reference:
        find_changes(source, reference, limits, tick_ns)
    if output:
        _save_hot_list(source.engine, HOT_LIST, output)
    rows = f"FROM {'changed' if reference else 'judged'} WHERE status IN {literal(wanted)}"
    if table or not sys.stdout.isatty():
        give_result(source.engine, rows, table)
    else:
        _show_rows(source.engine, rows if reference or status else f"{rows} AND status != 'ok'")
    sys.stdout.flush()
    say(_headline(source.engine, is_comparison=reference is not None))


def _statuses(text: str | None) -> list[str]:
    from evio2arrow.analysis.channels import STATUSES

    wanted = list(STATUSES) if text in (None, "all") else [word.strip() for word in str(text).split(",")]
    if not set(wanted) <= set(STATUSES):
        raise UsageError(f"--status takes all, or some of: {', '.join(STATUSES)}; not {text!r}.")
    return wanted


def _save_hot_list(engine: "Engine", query: str, path: Path) -> None:
    from evio2arrow.engine.output import FORMATS, save_query
    from evio2arrow.store.outputs import replacing

    if path.suffix.lower() in set(FORMATS) - {".csv"}:
        raise UsageError(f"{path}: the list of hot channels is CSV. For the whole table, use --table.")
    with replacing(path) as draft:
        count = save_query(engine, query, as_csv := draft.with_suffix(".csv"))
        as_csv.replace(draft)
    say(f"Saved {count:,} hot channel(s) to {path}")


def _headline(engine: "Engine", is_comparison: bool) -> str:
    from evio2arrow.analysis.channels import STATUSES

    counts = dict(engine.rows("SELECT status, count(*) FROM judged GROUP BY status"))
    parts = [f"{counts[status]:,} {status}" for status in STATUSES if status in counts]
    changed = f"; {engine.rows('SELECT count(*) FROM changed')[0][0]:,} changed" if is_comparison else ""
    return f"{sum(counts.values()):,} channels: {', '.join(parts) or 'the run has no fADC250'}{changed}"


def _show_rows(engine: "Engine", query: str) -> None:
    """A board that has 16 channels with one status and no hit takes one line."""
    from evio2arrow.report.terminal import columns

    rows = engine.table(f"""
        SELECT * REPLACE (if(is_whole, 'all', channel::VARCHAR) AS channel)
        FROM (SELECT *, count(*) FILTER (n_hits = 0) OVER (PARTITION BY roc, port, status) = 16 AS is_whole {query}) own
        WHERE NOT (is_whole AND own.channel > 0) ORDER BY roc, port, own.channel""")
    hidden = ["times_median", "mean_charge", "overflow_share"] if "reference_rate_hz" in rows.column_names else []
    rows = rows.drop_columns(["run", "live_time_s", "is_whole", *hidden])
    if cells := [[_cell(*pair) for pair in row.items()] for row in rows.to_pylist()]:
        show(columns([HEADINGS.get(name, name.replace("_", "\n")) for name in rows.column_names], cells))


def _cell(name: str, value: object) -> object:
    from evio2arrow.report.terminal import scaled

    if not isinstance(value, float):
        return value
    if name.endswith("rate_hz"):
        return scaled(value, "Hz")
    return f"{value:.1%}" if name == "overflow_share" else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
