"""`evio2arrow channels`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import give_rows, saving, say, show


def channels(
    datasets: options.Datasets,
    cabling: options.Cabling = None,
    against: Annotated[str | None, Option(metavar="DATASET", help="List what changed since this reference.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save the hot or chosen channels, for --exclude.")
    ] = None,
    table: Annotated[Path | None, Option(metavar="FILE", help="Save all rows as .parquet, .csv or .json.")] = None,
    status: Annotated[str | None, Option(metavar="LIST", help="Only these, such as hot,dead; or all.")] = None,
    hot_factor: Annotated[float, Option(metavar="X", help="Hot is above X times the crate's median rate.")] = 10,
    hot_above: Annotated[float | None, Option(metavar="X", help="Hot is instead above X hits per frame.")] = None,
    min_ratio: Annotated[float, Option(metavar="X", help="A change is at least X-fold, up or down.")] = 2,
    min_sigma: Annotated[float, Option(metavar="X", help="A change is at least so significant.")] = 5,
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    against_run: Annotated[int | None, Option(min=0, metavar="N", help="The reference's run.")] = None,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """Judge every fADC250 channel. A terminal gets those that are not ok, and a pipe gets all as CSV."""
    from evio2arrow import api

    with saving(output, table, reading=[cabling]) as sizes:
        data = api.open(datasets, run, workers=workers).select(frames=frames, time=time, rocs=rocs, tick_ns=tick_ns)
        limits: dict[str, Any] = {
            "hot_factor": hot_factor,
            "hot_above": hot_above,
            "min_ratio": min_ratio,
            "min_sigma": min_sigma,
        }
        judged = data.judge_channels(
            cabling=cabling, against=against, against_run=against_run, status=status, tick_ns=tick_ns, **limits
        )
        if output:
            sizes[output] = f"{judged.save_list(output):,} {status or 'hot'} channel(s)"
        if table or not sys.stdout.isatty():
            give_rows(judged.rows(), table, sizes)
        else:
            from evio2arrow.report import terminal

            show(terminal.channels(judged.notable().to_arrow()))
        sys.stdout.flush()
    say(judged.headline)
