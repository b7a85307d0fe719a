"""`evio2arrow simulate`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

ADDRESS = "ROC:PORT:CHANNEL"
LAYOUTS = "stripes, capture, bare_banks, split_frames, builder_counter, offset_counters or live_files."
FAULTS = (
    "Such as silent:7@1.5-3, in seconds, or lost@100f-110f, in frames. May be repeated. The kinds: silent, hot, stop, "
    "trip, lost, missing, damage, restart, clock_restart, stuck_clock, odd_frame, odd_timestamp."
)


def simulate(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write the files.")],
    frames: Annotated[int | None, Option(metavar="N", help="Frames in all; each takes 178 kB. Default: 400.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="The length in seconds of data instead.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same files.")] = 0,
    run: Annotated[int | None, Option(metavar="N", help="Default: 792 for the folder run792, else 791.")] = None,
    rocs: Annotated[str, Option(metavar="LIST", help="Only these crates, such as 7,25.")] = "",
    hits: Annotated[int, Option(metavar="N", help="Random hits per frame.")] = 8800,
    dcrb_words: Annotated[int, Option(metavar="N", help="Drift-chamber words per frame.")] = 35000,
    real_rates: Annotated[bool, Option("--real-rates", help="Run 791's rates per crate, and real charges.")] = False,
    real_charges: Annotated[bool, Option("--real-charges", help="Charges that peak near the threshold.")] = False,
    dead: Annotated[list[str] | None, Option(metavar=ADDRESS, help="Silence a channel. May be repeated.")] = None,
    hot: Annotated[list[str] | None, Option(metavar=ADDRESS, help="Give it 100 times the mean rate. Likewise.")] = None,
    coincidences: Annotated[float, Option(metavar="X", help="Events per frame, of 8 hits in 16 ns in ROC 7.")] = 0,
    showers: Annotated[float, Option(metavar="X", help="Showers per frame.")] = 0,
    shower_channels: Annotated[int, Option(metavar="N", help="The distinct channels of each.")] = 12,
    shower_rocs: Annotated[str, Option(metavar="LIST", help="The crates they spread over. Default: the first.")] = "",
    delays: Annotated[float, Option(metavar="NS", help="Make each channel late by up to this.")] = 0,
    gains: Annotated[float, Option(metavar="X", help="The spread of the channels' gains, such as 0.2.")] = 0,
    layout: Annotated[str, Option(metavar="NAME", help=LAYOUTS)] = "stripes",
    stripes: Annotated[int, Option(metavar="N", help="Files over which stripes deal the frames.")] = 4,
    big_endian: Annotated[bool, Option("--big-endian", help="For stripes, a capture or bare banks.")] = False,
    flaw: Annotated[
        list[str] | None, Option(metavar="NAME", help="Of a capture: mid_block, slip, uneven, cut.")
    ] = None,
    window_frames: Annotated[int, Option(metavar="N", help="Frames in each of the live files.")] = 100,
    fault: Annotated[list[str] | None, Option(metavar="KIND:WHERE@FROM-TO", help=FAULTS)] = None,
    live: Annotated[bool, Option("--live", help="Write over time: in real time, but at most 20 MB/s.")] = False,
    speed: Annotated[str | None, Option(metavar="X", help="Seconds of data per second, or such as 50MB/s.")] = None,
    truth: Annotated[Path | None, Option(metavar="FOLDER", help="Save what the run truly holds, as Parquet.")] = None,
) -> None:
    """Write a simulated run, shaped like run 791."""
    options: dict[str, Any] = dict(locals(), dead=dead or [], hot=hot or [])
    options |= {"flaws": options.pop("flaw") or [], "faults": options.pop("fault") or []}
    from evio2arrow import api

    quoted = shlex.quote(str(folder))
    if live:
        print(f"Ctrl-C stops the run. In another terminal: evio2arrow watch {quoted}", flush=True)
    scenario, paths, n_bytes = api.simulate(**options)
    print(f"{folder}: {scenario.n_frames:,} simulated frames in {len(paths)} file(s), {n_bytes / 1e6:,.1f} MB")
    print(f"Next: evio2arrow convert {quoted}")
