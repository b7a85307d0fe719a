"""`evio2arrow convert`."""

import shlex
import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evio2arrow.cli import options
from evio2arrow.cli.console import FAILED, HAS_ERRORS, progress, say

if TYPE_CHECKING:
    from evio2arrow.api import Conversion


def convert(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="EVIO files or frame dumps, or folders of them.")],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="DATASET", help="Default: named after the folder or the run."),
    ] = None,
    workers: options.Workers = None,
    run: Annotated[int | None, Option(min=0, metavar="N", help="Default: from the name, prestart or folder.")] = None,
    records: options.Records = None,
    dcrb: Annotated[
        bool | None, Option("--dcrb/--no-dcrb", help="Decode the drift chambers into dcrb_hits, or drop that table.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace what the dataset has of these inputs.")] = False,
    long_frames: Annotated[
        bool, Option("--long-frames", help="Take hits from frames too long for an fADC250.")
    ] = False,
    scheduler: options.Scheduler = None,
) -> int:
    """Convert raw files to a Parquet dataset. What is done already is skipped."""
    started = time.perf_counter()
    from evio2arrow import api

    what = {"run": run, "records": records, "dcrb": dcrb, "overwrite": overwrite, "long_frames": long_frames}
    with progress("Converting") as advance:
        conversion = api.convert_all(inputs, output, workers=workers, executor=scheduler, progress=advance, **what)  # type: ignore[arg-type]
    if conversion.outcomes:
        _print_summary(conversion, time.perf_counter() - started)
    for remark in conversion.remarks:
        say(f"warning: {remark}")
    for problem in conversion.problems:
        say(f"error: {problem}")
    return FAILED if conversion.problems else HAS_ERRORS if conversion.total("error_findings") else 0


def _print_summary(conversion: "Conversion", seconds: float) -> None:
    """No count of frames: several events, or several files, may hold parts of one."""
    width = max(len(outcome.manifest.name) for outcome in conversion.outcomes)
    for status, manifest in conversion.outcomes:
        counts = manifest.counts
        notes = [
            status,
            *(["cut tail"] if counts["cut_bytes"] else []),
            *([] if counts["frames"] else ["no frames"]),
        ]
        notes += [f"{n:,} {kind}(s)" for kind in ("error", "warning") if (n := counts[f"{kind}_findings"])]
        amounts = f"{manifest.source_bytes / 1e6:,.1f} MB, {counts['hits']:,} hits"
        print(f"{manifest.name:{width}}  run {manifest.run}  {amounts}  {', '.join(notes)}")
    n_bytes = sum(file.n_bytes for outcome in conversion.outcomes for file in outcome.manifest.files)
    print(f"{conversion.root}: {conversion.total('hits'):,} hits in {n_bytes / 1e6:,.1f} MB, after {seconds:.1f} s")
    runs = sorted({outcome.manifest.run for outcome in conversion.outcomes})
    command = "stats" if conversion.total("hits") else "sql"
    print(f"Next: evio2arrow {command} {shlex.quote(str(conversion.root))}" + (f" --run {runs[0]}" if runs[1:] else ""))
