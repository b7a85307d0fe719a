"""`evio2arrow stats`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, saving, say, show


def stats(
    sources: options.Sources,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.npz", help="Save all histograms, as pyevio does.")
    ] = None,
    as_json: options.AsJson = False,
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    file: Annotated[str | None, Option(metavar="NAME", help="Only this file of the run.")] = None,
    rate_bins: Annotated[int, Option(metavar="N", help="Bins of the time axis.")] = 256,
    tick_ns: options.TickNs = 1.0,
    records: options.Records = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Print a run's statistics, and save its histograms."""
    from evio2arrow import api
    from evio2arrow.report import terminal

    with saving(out):
        with progress("Reading") as advance:
            data = api.scan(
                sources, run, file=file, records=records, workers=workers, executor=scheduler, progress=advance
            )
            chosen = data.select(frames=frames, time=time, rocs=rocs, tick_ns=tick_ns)
            result = chosen.stats(rate_bins=rate_bins, tick_ns=tick_ns, histograms=out is not None)
        if out:
            result.save(out)
        if not result.n_frames and any(manifest.kind == "dumps" for manifest in result.summary.source.manifests):
            say("warning: these dumps hold no fADC250 frames. `evio2arrow sql` lists their tables, once converted.")
        if as_json:
            print(json.dumps(result.as_json(), indent=2))
        else:
            show(terminal.statistics(result.summary))
    return HAS_ERRORS if result.errors else 0
