"""`evio2arrow report`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, say
from evio2arrow.errors import UsageError


def report(
    sources: options.Sources,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.html", help="Default: runN.html, or no page with --png.")
    ] = None,
    png: Annotated[Path | None, Option(metavar="FOLDER", help="Save five charts as pictures.")] = None,
    roc: Annotated[int | None, Option(metavar="N", help="With --png: only this ROC.")] = None,
    port: Annotated[int | None, Option(metavar="N", help="With --roc: only this port.")] = None,
    channel: Annotated[int | None, Option(metavar="N", help="With --port: only this channel.")] = None,
    run: options.Run = None,
    tick_ns: options.TickNs = 1.0,
    records: options.Records = None,
    workers: options.Workers = None,
) -> int:
    """Write a run's report as one HTML page, or its charts as PNGs."""
    from evio2arrow.report.vega import bundling

    if png is None and (roc, port, channel) != (None, None, None):
        raise UsageError("--roc, --port and --channel choose what --png draws. The page has every channel.")
    with ExitStack() as stack:
        vega = stack.enter_context(bundling()) if output or not png else None

        from evio2arrow.analysis.check import check_source
        from evio2arrow.analysis.stats import summarize
        from evio2arrow.report.choice import Choice
        from evio2arrow.report.figures import save_pngs
        from evio2arrow.report.numbers import Numbers
        from evio2arrow.report.page import check_name, write_page
        from evio2arrow.source.door import open_source

        if output:
            check_name(output)
        with progress("Reading") as advance:
            source = open_source(sources, run, one_run=True, n_records=records, workers=workers, progress=advance)
            numbers, verdict = Numbers(summarize(source, tick_ns=tick_ns)), check_source(source, read_files=False)
            saved = save_pngs(numbers, png, Choice(roc, port, channel)) if png else []
        if vega:
            saved.append(write_page(output, numbers, verdict, vega))
    say("\n".join([f"Run {numbers.run}: {verdict.headline}", *(f"Saved {path}" for path in saved)]))
    return 0 if verdict.ok else HAS_ERRORS
