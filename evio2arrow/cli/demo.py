"""`evio2arrow demo`."""

import contextlib
import shlex
import tempfile

STEPS = (
    "simulate run791 --dead 9:5:2 --hot 7:3:12 --coincidences 0.1",
    "convert run791",
    "stats run791.parquet",
    "sql run791.parquet 'FROM occupancy() ORDER BY n_hits DESC, roc, port, channel LIMIT 5'",
    "channels run791.parquet --status hot,dead -o hot.csv",
    "coincidences run791.parquet --rocs 7 --min-hits 8 --window-ns 16 --exclude hot.csv",
)


def demo() -> int:
    """Simulate a small run, convert it, and find what was planted in it."""
    from evio2arrow.cli import app

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for step in STEPS:
            print(f"\n$ evio2arrow {step}", flush=True)
            if status := app(shlex.split(step), prog_name="evio2arrow", standalone_mode=False):
                return int(status)
    return 0
