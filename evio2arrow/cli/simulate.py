"""`evio2arrow simulate`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evio2arrow.errors import UsageError

ADDRESS = "ROC:PORT:CHANNEL"
HOT_FACTOR = 100
MAX_PER_FRAME = 1_000_000


def simulate(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write the files.")],
    frames: Annotated[int, Option(min=1, metavar="N", help="Complete frames in all; each takes 178 kB.")] = 400,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same files.")] = 0,
    run: Annotated[int, Option(min=0, metavar="N", help="The run number in the names.")] = 791,
    stripes: Annotated[int, Option(min=1, metavar="N", help="Files over which the frames are dealt.")] = 4,
    hits: Annotated[int, Option(min=1, max=MAX_PER_FRAME, metavar="N", help="Random hits per frame.")] = 8800,
    dead: Annotated[list[str] | None, Option(metavar=ADDRESS, help="Silence a channel. May be repeated.")] = None,
    hot: Annotated[
        list[str] | None, Option(metavar=ADDRESS, help=f"Give it {HOT_FACTOR} times the mean rate. May be repeated.")
    ] = None,
    coincidences: Annotated[
        float, Option(metavar="X", help="Events per frame, each of 8 hits within 16 ns in ROC 7.")
    ] = 0,
) -> None:
    """Write a simulated run, shaped like run 791."""
    from evio2arrow.simulate import Scenario, write_run

    if not 0 <= coincidences <= MAX_PER_FRAME:
        raise UsageError(f"--coincidences must be from 0 to {MAX_PER_FRAME:,}, not {coincidences}.")
    scenario = Scenario(
        n_frames=frames,
        seed=seed,
        run=run,
        n_stripes=stripes,
        hits_per_frame=hits,
        planted_rates=_planted_rates(dead or [], hot or []),
        coincidences_per_frame=coincidences,
    )
    paths = write_run(folder, scenario)
    n_bytes = sum(path.stat().st_size for path in paths)
    print(f"{folder}: {frames:,} simulated frames in {len(paths)} file(s), {n_bytes / 1e6:,.1f} MB")
    print(f"Next: evio2arrow convert {shlex.quote(str(folder))}")


def _planted_rates(dead: list[str], hot: list[str]) -> dict[tuple[int, int, int], float]:
    rates: dict[tuple[int, int, int], float] = {}
    for factor, texts in ((0, dead), (HOT_FACTOR, hot)):
        for text in texts:
            if not (match := re.fullmatch(r"([0-9]{1,5}):([0-9]{1,5}):([0-9]{1,5})", text)):
                raise UsageError(f"A channel is {ADDRESS}, such as 7:3:12; not {text!r}.")
            if rates.setdefault((int(match[1]), int(match[2]), int(match[3])), factor) != factor:
                raise UsageError(f"Channel {text} cannot be both dead and hot.")
    return rates
