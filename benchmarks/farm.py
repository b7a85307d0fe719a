"""What a cluster and a crowded dataset cost, as paired ratios.

    python benchmarks/farm.py STRIPE SCRATCH [PAIRS]

STRIPE is a raw file of about 2 GB. SCRATCH needs room for a fifth of that; what is put there is removed.

1. The stripe's conversion on two Dask workers, against two of our own. Both have started and warmed up.
2. `evio2arrow stats --run N` as a whole process, among 1,000 small simulated runs, against that run alone.
3. `evio2arrow runs` on those runs, against a `check` command for each.
"""

import logging
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

import evio2arrow
from evio2arrow.simulate import Scenario, write_run

N_RUNS, ASKED_RUN = 1000, 500
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def compare(label, measured, reference, target, n_pairs):
    """Each side gives its seconds. They take turns to go first, after one pair that is not counted."""
    pairs = []
    for index in range(n_pairs + 1):
        step = 1 if index % 2 else -1
        pairs.append([side() for side in (measured, reference)[::step]][::step])
    ratios = [a / b for a, b in pairs[1:]]
    a, b = (statistics.median(side) for side in zip(*pairs[1:], strict=True))
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"{label}: {statistics.median(ratios):.3g} ({spread}; {a:.2f} s against {b:.2f} s; target at most {target})")


def dask_against_own(stripe, scratch, n_pairs):
    def convert(**how):
        shutil.rmtree(scratch / "stripe", ignore_errors=True)
        return seconds(lambda: evio2arrow.convert(stripe, scratch / "stripe", **how))

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=logging.ERROR, **LOOPBACK)
    with cluster, Client(cluster) as client:
        sides = lambda: convert(executor=client), lambda: convert(workers=2)
        compare("two Dask workers / two of our own", *sides, 1.25, n_pairs)


def crowded_against_alone(scratch, n_pairs):
    def timed(*words):
        command = [sys.executable, "-m", "evio2arrow", *map(str, words)]
        return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))

    def stats(dataset):
        return timed("stats", dataset, "--run", ASKED_RUN)

    raw = scratch / "raw"
    for run in range(1, N_RUNS + 1):
        small = Scenario(n_frames=11, n_stripes=1, hits_per_frame=300, dcrb_words_per_frame=300, run=run, seed=run)
        (file,) = write_run(raw, small)
    took = seconds(lambda: evio2arrow.convert(raw, scratch / "crowded"))
    print(f"converting {N_RUNS:,} files of {file.stat().st_size / 1e3:.0f} kB: {took:.1f} s")
    evio2arrow.convert(raw / f"sro_{ASKED_RUN:06d}.evio.00000", scratch / "alone")
    sides = lambda: stats(scratch / "crowded"), lambda: stats(scratch / "alone")
    compare(f"stats --run among {N_RUNS:,} runs / alone", *sides, 2, n_pairs)
    crowded = scratch / "crowded"
    sides = lambda: timed("runs", crowded), lambda: N_RUNS * timed("check", crowded, "--run", ASKED_RUN)
    compare("runs / a check for each", *sides, 0.05, 2)


def main(stripe, scratch, n_pairs=5):
    Path(scratch).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        dask_against_own(stripe, Path(folder), int(n_pairs))
        crowded_against_alone(Path(folder), int(n_pairs))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
