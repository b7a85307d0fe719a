"""`evio2arrow dump`."""

from collections import deque
from enum import StrEnum
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

from typer import Option

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, say


class Format(StrEnum):
    ASDF = "asdf"
    ZARR = "zarr"


def dump(
    sources: options.Sources,
    format: Annotated[Format, Option(help="An ASDF file or a Zarr store per frame.")],
    base_dir: Annotated[Path, Option(metavar="FOLDER", help="Where to write; made if it is missing.")],
    file_name: Annotated[str | None, Option(metavar="NAME", help="Default: run and its number.")] = None,
    prefix_hostname: Annotated[bool, Option(help="Begin each name with this machine's.")] = True,
    first_frame: Annotated[int | None, Option(min=0, metavar="N", help="Leave out lower frame numbers.")] = None,
    last_frame: Annotated[int | None, Option(min=0, metavar="N", help="Leave out higher frame numbers.")] = None,
    max_frames: Annotated[int, Option(min=-1, metavar="N", help="Stop after so many; -1 is no limit.")] = -1,
    skip_writing: Annotated[bool, Option("--skip-writing", help="Read the frames and write nothing.")] = False,
    level: Annotated[int, Option(min=0, max=9, metavar="N", help="Of compression; lower is faster.")] = 9,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace dumps of the same name.")] = False,
    run: options.Run = None,
    frames: options.Frames = None,
    time: options.Time = None,
    rocs: options.Rocs = None,
    records: options.Records = None,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> int:
    """Write each frame as a dump in kotekan's formats, in frame order."""
    started = perf_counter()
    from evio2arrow import api

    how: dict[str, Any] = {
        "file_name": file_name,
        "prefix_hostname": prefix_hostname,
        "level": level,
        "overwrite": overwrite,
    }
    how |= {
        "first_frame": first_frame,
        "last_frame": last_frame,
        "max_frames": max_frames,
        "skip_writing": skip_writing,
    }
    with progress("Finding the frames") as advance:
        data = api.scan(sources, run, records=records, workers=workers, progress=advance)
        series = data.select(frames=frames, time=time, rocs=rocs, tick_ns=tick_ns).plan_dumps(
            base_dir, format.value, **how
        )
    files = f"{series.n_frames:,} {'ASDF file(s)' if format is Format.ASDF else 'Zarr store(s)'}"
    say(f"Skipping the writing of {files}." if skip_writing else f"Writing {files} to {base_dir}.")
    with progress("Dumping", in_bytes=False) as advance:
        paths = series.write(advance)
        first, last = next(paths, None), deque(paths, maxlen=1)
    where = f"{first} to {(last.pop() if last else first).name}" if first else "Nothing written"
    print(f"{where}: {series.n_hits:,} hits in {series.n_frames:,} frames, in {perf_counter() - started:.1f} s")
    return HAS_ERRORS if series.has_errors else 0
