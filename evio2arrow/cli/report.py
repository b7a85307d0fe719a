"""`evio2arrow report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, say


def report(
    sources: options.Sources,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.html", help="Default: runN.html, or no page with --png.")
    ] = None,
    png: Annotated[Path | None, Option(metavar="FOLDER", help="Save five charts as pictures.")] = None,
    roc: Annotated[int | None, Option(metavar="N", help="With --png: only this ROC.")] = None,
    port: Annotated[int | None, Option(metavar="N", help="With --roc: only this port.")] = None,
    slot: Annotated[int | None, Option(metavar="N", help="With --roc: only the board in this slot.")] = None,
    channel: Annotated[int | None, Option(metavar="N", help="With a board: only this channel.")] = None,
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    tick_ns: options.TickNs = 1.0,
    records: options.Records = None,
    workers: options.Workers = None,
) -> int:
    """Write one HTML page on a run or the trends of several, or save PNGs."""
    from evio2arrow import api

    with progress("Reading") as advance:
        data = api.scan(sources, run, records=records, workers=workers, progress=advance)
        data = data.select(frames=frames, time=time, rocs=rocs, tick_ns=tick_ns)
        written = data.write_report(output, png=png, roc=roc, port=port, slot=slot, channel=channel, tick_ns=tick_ns)
    say(written.headline)
    for path in written.paths:
        say(f"Saved {path}{', replacing the earlier file' * (path in written.replaced)}")
    return 0 if written.ok else HAS_ERRORS
