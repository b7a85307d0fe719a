"""A whole simulated run of run 791's size through each command, with its files dropped from the page cache.

    python -m benchmarks.full_size SCRATCH [FRAMES]

The default of 347,200 frames needs 75 GB, which are deleted afterwards. One stripe is timed alone too.
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.jobs import Job, ours
from benchmarks.timing import run


def drop_from_cache(folder):
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def report(name, command, folder):
    drop_from_cache(folder)
    seconds, peak = run(Job([command], fresh=()), folder)
    print(f"| {name} | {seconds:.1f} | {peak:.0f} |", flush=True)


def read_alone(path):
    drop_from_cache(path.parent)
    started, buffer = time.perf_counter(), bytearray(16 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    print(f"| reading one stripe, and nothing else | {time.perf_counter() - started:.1f} | |", flush=True)


with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
    folder = Path(scratch)
    run(
        Job(
            [
                ours(
                    "simulate",
                    "raw",
                    "--real-rates",
                    "--showers",
                    0.3,
                    "--delays",
                    80,
                    "--frames",
                    sys.argv[2] if sys.argv[2:] else 347_200,
                )
            ]
        ),
        folder,
    )
    stripe = min((folder / "raw").iterdir())
    print(f"Four stripes of {stripe.stat().st_size / 1e9:.1f} GB\n\n| job | seconds | peak MB |\n|---|--:|--:|")
    read_alone(stripe)
    report("convert, one stripe", ours("convert", stripe, "-o", "one"), folder)
    report("stats, one stripe", ours("stats", "one", "--out", "out.npz"), folder)
    shutil.rmtree(folder / "one")
    report("convert", ours("convert", "raw", "-o", "data"), folder)
    shutil.rmtree(folder / "raw")
    for words in (
        ["check"],
        ["stats", "--out", "out.npz"],
        ["channels"],
        ["coincidences", "--rocs", "ecal", "-o", "out.parquet"],
        ["coincidences", "-o", "out.parquet"],
        ["calibrate", "--rocs", "ecal"],
        ["report"],
        ["export", "-o", "out.root"],
        ["runs"],
        ["skim", "--time", "5-6", "-o", "skim"],
        ["dump", "--format", "asdf", "--base-dir", "dumps", "--max-frames", "100"],
        ["merge", "-o", "merged"],
    ):
        report(" ".join(words), ours(*words, "data"), folder)
