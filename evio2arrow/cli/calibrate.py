"""`evio2arrow calibrate`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import give_rows, progress, saving, say, show

SHOWN_GROUPS = 10


def calibrate(
    datasets: options.Datasets,
    output: options.ResultFile = None,
    exclude: options.Exclude = None,
    min_charge: options.MinCharge = 0,
    window_ns: Annotated[int, Option(metavar="NS", help="How far apart two channels may be.")] = 200,
    precision_ns: Annotated[float, Option(metavar="NS", help="Stop reading at this uncertainty.")] = 0.25,
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """Find each channel's time offset from the data alone, for `coincidences --calibration`."""
    from evio2arrow import api
    from evio2arrow.report import terminal

    how: dict[str, Any] = {"min_charge": min_charge, "window_ns": window_ns, "precision_ns": precision_ns}
    with saving(output, reading=[Path(exclude) if exclude else None], are_tables=True) as sizes:
        data = api.open(datasets, run, workers=workers).select(frames=frames, time=time, rocs=rocs, tick_ns=tick_ns)
        with progress("Calibrating", in_bytes=False) as advance:
            offsets = data.find_offsets(exclude=exclude, progress=advance, **how)
        give_rows(offsets.rows(), output, sizes)
        tell = print if output else say
        tell(f"Read {offsets.n_read_hits:,} hits, in {offsets.n_read_frames:,} of {offsets.n_frames:,} frames")
        tell(f"{offsets.n_found:,} of {len(offsets.table):,} channels have a peak, and so an offset")
        if not offsets.n_found:
            tell("More frames, or fewer chance pairs, may show one: see --rocs, --exclude and --min-charge")
        elif output:
            show(terminal.rows(offsets.groups().to_arrow(SHOWN_GROUPS), SHOWN_GROUPS))
        sys.stdout.flush()
