"""`evio2arrow export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import say


def export(
    dataset: options.DatasetPath,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.root", help="The file to write.")],
    per: Annotated[str, Option(metavar="LEVEL", help="Histograms down to each run, roc, port or channel.")] = "roc",
    frames: Annotated[str | None, Option(metavar="LIST", help="Add these frames' hits, such as 8,100-120.")] = None,
    run: options.Run = None,
    rate_bins: Annotated[int, Option(metavar="N", help="Bins of the time axis.")] = 256,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """Write a run's histograms, and chosen frames' hits, to a ROOT file."""
    from evio2arrow.export.root_file import export_root
    from evio2arrow.source.door import open_dataset, warn_of_unfinished

    source = open_dataset(dataset, run, one_run=True, workers=workers)
    warn_of_unfinished(source.catalog, run)
    n_histograms, n_hits = export_root(source, output, per, frames, rate_bins, tick_ns)
    say(f"Saved {n_histograms:,} histograms{'' if frames is None else f' and {n_hits:,} hits'} to {output}")
