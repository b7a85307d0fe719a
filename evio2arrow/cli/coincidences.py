"""`evio2arrow coincidences`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import progress, saving, show


def coincidences(
    datasets: options.Datasets,
    window_ns: Annotated[int, Option(min=1, metavar="NS", help="The hits must span less than this.")] = 32,
    min_hits: Annotated[int, Option(min=1, metavar="N", help="Hits that make a coincidence.")] = 6,
    fixed_bins: Annotated[bool, Option("--fixed-bins", help="Count in fixed bins, as jana4ml4fpga does.")] = False,
    rocs: Annotated[str | None, Option(metavar="LIST", help="Such as 7,25 or ecal,pcal. Default: all.")] = None,
    min_charge: Annotated[int, Option(min=0, metavar="ADC", help="Leave out hits with less charge.")] = 0,
    exclude: Annotated[Path | None, Option(metavar="FILE", help="Leave out the channels of this list.")] = None,
    output: options.ResultFile = None,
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
    from evio2arrow.report.terminal import columns

    rule: dict[str, Any] = {"window_ns": window_ns, "min_hits": min_hits, "fixed_bins": fixed_bins, "rocs": rocs}
    rule |= {"min_charge": min_charge, "exclude": exclude, "tick_ns": tick_ns}
    with saving(output, hits, reading=[exclude, cabling]), progress("Searching", in_bytes=False) as advance:
        data = api.open(datasets, run, workers=workers).select(frames=frames, time=time, tick_ns=tick_ns)
        tally = data.search(output=output, hits=hits, cabling=cabling, progress=advance, **rule)
    share = f"{len(tally.frames):,} of {tally.n_frames:,} frames ({len(tally.frames) / max(tally.n_frames, 1):.1%})"
    print(f"{tally.n_events:,} events with {tally.n_hits:,} hits start in {share}")
    if tally.first:
        print("The first of them:" if tally.n_events > len(tally.first) else "")
        show(columns(list(tally.first[0]), [list(map(str, event.values())) for event in tally.first]))
