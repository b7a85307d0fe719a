"""`evio2arrow demo`."""

import contextlib
import shlex
import tempfile

SEARCH = "coincidences run791.parquet --min-hits 10 --exclude hot"
STEPS = {
    "Noise, about 2,000 showers, and channels that are up to 80 ns late": (
        "simulate run791 --frames 1000 --rocs 7,9 --hits 400 --real-charges --showers 2 --shower-rocs 7,9 "
        "--delays 80 --dead 9:5:2 --hot 7:3:12"
    ),
    "Convert once; all else is a query": "convert run791",
    "What the run holds": "stats run791.parquet",
    "The hot and the dead channel are found": "channels run791.parquet --status hot,dead",
    "On raw times, a search misses most showers": f"{SEARCH} -o raw.parquet",
    "The delays follow from the data alone": "calibrate run791.parquet -o offsets.csv",
    "With them, the search finds the showers": f"{SEARCH} --calibration offsets.csv -o events.parquet",
}


def demo() -> int:
    """Simulate a small run, convert it, and find what was planted in it."""
    from evio2arrow.cli import app

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for remark, step in STEPS.items():
            print(f"\n# {remark}\n$ evio2arrow {step}", flush=True)
            if status := app(shlex.split(step), prog_name="evio2arrow", standalone_mode=False):
                return int(status)
    return 0
