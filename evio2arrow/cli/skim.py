"""`evio2arrow skim`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, say


def skim(
    datasets: options.Datasets,
    output: Annotated[str, Option("--output", "-o", metavar="DATASET|FILE.evio", help="What to write.")],
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    events: Annotated[
        Path | None, Option(metavar="FILE", help="Only frames with an event of `coincidences -o`.")
    ] = None,
    raw: Annotated[str | None, Option(metavar="FOLDER", help="Where the raw files are now, for FILE.evio.")] = None,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> int:
    """Write a selection as a dataset of its own, or copy its frames into an EVIO file."""
    from evio2arrow import api

    data = api.open(datasets, run, workers=workers).select(frames=frames, time=time, rocs=rocs, tick_ns=tick_ns)
    with progress("Skimming", in_bytes=False) as advance:
        written = data.write_skim(output, events=events, raw=raw, progress=lambda n, of: advance(100 * n // of, 100))
    print(f"{output}: {written.n_frames:,} frames, {written.n_bytes / 1e6:,.1f} MB")
    if written.n_errors:
        say(f"warning: the data is damaged in {written.n_errors:,} place(s) among these frames.")
    return HAS_ERRORS if written.n_errors else 0
