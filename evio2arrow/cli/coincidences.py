"""`evio2arrow coincidences`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import progress, saving, say, show

SHOWN_COLUMNS = ("event", "frame", "time_ns", "duration_ns", "n_hits", "n_channels", "charge", "energy")


def coincidences(
    datasets: options.Datasets,
    window_ns: Annotated[int, Option(min=1, metavar="NS", help="The hits must span less than this.")] = 32,
    min_hits: Annotated[int, Option(min=1, metavar="N", help="Hits that make a coincidence.")] = 6,
    min_channels: Annotated[int, Option(min=1, metavar="N", help="Keep the events with so many channels.")] = 1,
    fixed_bins: Annotated[bool, Option("--fixed-bins", help="Count in fixed bins, as jana4ml4fpga does.")] = False,
    rocs: Annotated[str | None, Option(metavar="LIST", help="Such as 7,25 or ecal,pcal. Default: all.")] = None,
    min_charge: options.MinCharge = 0,
    min_energy: Annotated[float | None, Option(metavar="E", help="Leave out hits with less charge times gain.")] = None,
    exclude: options.Exclude = None,
    calibration: Annotated[Path | None, Option(metavar="FILE", help="Apply these time offsets and gains.")] = None,
    dcrb_window: Annotated[
        str | None, Option(metavar="FROM:TO", help="Add the drift-chamber hits of these ns from each event's start.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save as .parquet, .csv, .json or .root.")
    ] = None,
    hits: Annotated[Path | None, Option(metavar="FILE", help="Save the events' hits too.")] = None,
    cabling: options.Cabling = None,
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """Find hits that coincide in time, over a whole run."""
    from evio2arrow import api

    rule: dict[str, Any] = {"window_ns": window_ns, "min_hits": min_hits, "min_channels": min_channels}
    rule |= {"fixed_bins": fixed_bins, "rocs": rocs, "min_charge": min_charge, "min_energy": min_energy}
    rule |= {"exclude": exclude, "calibration": calibration, "cabling": cabling, "dcrb_window": dcrb_window}
    pipe = None if output or sys.stdout.isatty() else sys.stdout.buffer
    inputs = [Path(exclude) if exclude else None, calibration, cabling]
    with saving(output, hits, reading=inputs), progress("Searching", in_bytes=False) as advance:
        data = api.open(datasets, run, workers=workers).select(frames=frames, time=time, tick_ns=tick_ns)
        tally = data.search(output=output or pipe, hits=hits, progress=advance, tick_ns=tick_ns, **rule)
    share = (
        f"{tally.n_event_frames:,} of {tally.n_frames:,} frames ({tally.n_event_frames / max(tally.n_frames, 1):.1%})"
    )
    tell = say if pipe else print
    tell(f"{tally.n_events:,} events with {tally.n_hits:,} hits start in {share}")
    if tally.n_events:
        tell(f"About {tally.n_chance:,.0f} of them are chance ({tally.n_chance / tally.n_events:.0%})")
    if tally.first and sys.stdout.isatty():
        _show_first(tally.first, tally.n_events)


def _show_first(events: list[dict[str, Any]], n_events: int) -> None:
    from evio2arrow.report.terminal import columns

    names = [name for name in SHOWN_COLUMNS if name in events[0]]
    print(f"{'The first of them' if n_events > len(events) else 'They are'} (a pipe or -o gets every column):")
    show(columns(names, [[f"{event[n]:.6g}" if n == "energy" else str(event[n]) for n in names] for event in events]))
