"""`evio2arrow coincidences`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import progress, say, show
from evio2arrow.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa

SHOWN_EVENTS = 10
CABLED_HITS = "FROM with_cabling('cabling', source := 'saved')"


def coincidences(
    dataset: options.DatasetPath,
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
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """Find hits that coincide in time, over a whole run."""
    from evio2arrow.analysis.channels import read_cabling
    from evio2arrow.analysis.coincidences import EVENT_HITS, EVENTS, Trigger, find_coincidences
    from evio2arrow.engine.batch_output import saving
    from evio2arrow.source.door import open_dataset, warn_of_unfinished

    if cabling and not hits:
        raise UsageError("--cabling adds columns to the saved hits, so it needs --hits FILE.")
    options.refuse_overwriting([output, hits], [exclude, cabling])
    trigger = Trigger(window_ns, min_hits, fixed_bins, rocs, min_charge, exclude, tick_ns)
    source = open_dataset(dataset, run, one_run=True, workers=workers)
    warn_of_unfinished(source.catalog, run)
    if cabling:
        source.engine.register("cabling", read_cabling(cabling, source.engine))
    tally = _Tally()
    with (
        saving(source.engine, output, EVENTS) as save_events,
        saving(source.engine, hits, EVENT_HITS, CABLED_HITS if cabling else None) as save_hits,
        progress("Searching", in_bytes=False) as advance,
    ):
        for found in find_coincidences(source, trigger, hits is not None, advance):
            save_events(found.events)
            save_hits(found.hits)
            tally.add(found.events)
    tally.show(source.engine.rows("SELECT count(DISTINCT frame) FROM frames")[0][0])
    for path in filter(None, (output, hits)):
        say(f"Saved {path}")


class _Tally:
    def __init__(self) -> None:
        self._n_events = self._n_hits = 0
        self._frames: set[int] = set()
        self._first: list[dict[str, Any]] = []

    def add(self, events: "pa.RecordBatch") -> None:
        from evio2arrow.arrays import run_starts, to_numpy

        frame = to_numpy(events["frame"])
        self._frames.update(frame[run_starts(frame)].tolist())
        self._n_events += events.num_rows
        self._n_hits += int(to_numpy(events["n_hits"]).sum())
        self._first += events.slice(0, SHOWN_EVENTS - len(self._first)).to_pylist()

    def show(self, n_frames: int) -> None:
        from evio2arrow.report.terminal import columns

        frames = f"{len(self._frames):,} of {n_frames:,} frames ({len(self._frames) / max(n_frames, 1):.1%})"
        print(f"{self._n_events:,} events with {self._n_hits:,} hits start in {frames}")
        if self._first:
            print("The first of them:" if self._n_events > SHOWN_EVENTS else "")
            show(columns(list(self._first[0]), [list(map(str, event.values())) for event in self._first]))
