"""`evio2arrow simulate`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def simulate(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to write the files.")],
    frames: Annotated[int, Option(min=1, metavar="N", help="Complete frames in all; each takes 178 kB.")] = 400,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same files.")] = 0,
    run: Annotated[int, Option(min=0, metavar="N", help="The run number in the names.")] = 791,
    stripes: Annotated[int, Option(min=1, metavar="N", help="Files over which the frames are dealt.")] = 4,
) -> None:
    """Write a simulated run, shaped like run 791."""
    from evio2arrow.simulate import Scenario, write_run

    paths = write_run(folder, Scenario(n_frames=frames, seed=seed, run=run, n_stripes=stripes))
    n_bytes = sum(path.stat().st_size for path in paths)
    print(f"{folder}: {frames:,} simulated frames in {len(paths)} file(s), {n_bytes / 1e6:,.1f} MB")
    print(f"Next: evio2arrow convert {shlex.quote(str(folder))}")
