"""`evio2arrow export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import saving


def export(
    datasets: options.Datasets,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.root", help="The file to write.")],
    per: Annotated[str, Option(metavar="LEVEL", help="Histograms down to each run, roc, port or channel.")] = "roc",
    frames: Annotated[str | None, Option(metavar="LIST", help="Add these frames' hits, such as 8,100-120.")] = None,
    run: options.Run = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    rate_bins: Annotated[int, Option(metavar="N", help="Bins of the time axis.")] = 256,
    charge_bin_width: Annotated[int, Option(metavar="N", help="In ADC counts. Multiples of 64 are quick.")] = 64,
    time_bin_width: Annotated[int, Option(metavar="NS", help="In ns. Multiples of 1024 are quick.")] = 1024,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """Write a run's histograms, and chosen frames' hits, to a ROOT file."""
    from evio2arrow import api

    with saving(output) as sizes:
        data = api.open(datasets, run, workers=workers).select(time=time, rocs=rocs, tick_ns=tick_ns)
        bins = {"rate_bins": rate_bins, "charge_bin_width": charge_bin_width, "time_bin_width": time_bin_width}
        n_histograms, n_hits = data.export(output, per=per, frames=frames, tick_ns=tick_ns, **bins)
        sizes[output] = f"{n_histograms:,} histograms{'' if frames is None else f' and {n_hits:,} hits'}"
