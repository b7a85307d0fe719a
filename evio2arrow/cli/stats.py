"""`evio2arrow stats`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, say, show


def stats(
    sources: options.Sources,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.npz", help="Save all histograms, as pyevio does.")
    ] = None,
    as_json: options.AsJson = False,
    run: options.Run = None,
    file: Annotated[str | None, Option(metavar="NAME", help="Only this file of the run.")] = None,
    rate_bins: Annotated[int, Option(metavar="N", help="Bins of the time axis.")] = 256,
    tick_ns: options.TickNs = 1.0,
    records: options.Records = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Print a run's statistics, and save its histograms."""
    from evio2arrow.analysis.stats import summarize
    from evio2arrow.export.stream_stats import StreamStats
    from evio2arrow.parallel.cluster import connect
    from evio2arrow.report import terminal
    from evio2arrow.source.door import open_source

    with connect(scheduler) as executor, progress("Reading") as advance:
        source = open_source(
            sources,
            run,
            one_run=True,
            file=file,
            n_records=records,
            workers=workers,
            executor=executor,
            progress=advance,
        )
        summary = summarize(source, rate_bins, tick_ns)
    result = StreamStats(summary)
    if not result.n_frames and any(manifest.kind == "dumps" for manifest in source.manifests):
        say("warning: these dumps hold no fADC250 frames. `evio2arrow sql` lists their tables, once converted.")
    if as_json:
        tables = {name: summary.tables[name].drop_columns("run").to_pylist() for name in ("module_words", "per_roc")}
        stripes = {name: summary.row("checks")[name] for name in ("n_stripes", "n_stripes_present")}
        print(
            json.dumps(
                summary.row("live_time") | summary.row("totals") | result.scalars() | stripes | tables,
                indent=2,
            )
        )
    else:
        show(terminal.statistics(summary))
    if out:
        result.save(out)
        say(f"Saved {out}")
    return HAS_ERRORS if result.errors else 0
