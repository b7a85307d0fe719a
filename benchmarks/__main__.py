"""Times every feature beside its peer, and prints a Markdown table.

    python -m benchmarks [--shapes "stripe|small"] [--jobs convert] [--rounds 3] [--scratch FOLDER]

Every figure is the wall time of whole processes, with the input in the page cache. In each round all
jobs and peers of an input run once, and a ratio is the median of the rounds' ratios.
"""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import evio2arrow
from benchmarks import jobs, shapes
from benchmarks.timing import run
from evio2arrow.parallel.workers import count_workers


def measure(shape, folder, wanted, n_rounds):
    raw = make_input(shape, folder / "raw")
    every = jobs.jobs(shape, raw)
    ours = {name: job for name, job in every.items() if re.search(wanted, name)}
    peers = jobs.peers(raw, count_workers(None)) | every
    shapes.write_offsets(folder / "offsets.csv")
    run(jobs.Job([jobs.ours("convert", raw, "-o", "data")]), folder)
    os.sync()
    timings = {}
    for _ in range(n_rounds):
        done = set()
        for name, job in ours.items():
            for each, its_job in [(name, job), *((peer, peers[peer]) for peer in job.peers if peer not in done)]:
                timings.setdefault(each, []).append(run(its_job, folder))
                done.add(each)
    for name, job in ours.items():
        seconds, peaks = zip(*timings[name], strict=True)
        ratios = {
            peer: [theirs / mine for (theirs, _), mine in zip(timings[peer], seconds, strict=True)]
            for peer in job.peers
        }
        against = "; ".join(f"**{median(each):.2f}** × {peer}" for peer, each in ratios.items())  # noqa: RUF001
        print(f"| {shape} | {name} | {median(seconds):.2f} | {max(peaks):.0f} | {against} |", flush=True)


def make_input(shape, folder):
    """In another process, as a child's peak memory starts at its parent's."""
    code = f"from benchmarks.shapes import *; print(make({shape!r}, Path({str(folder)!r})))"
    return Path(subprocess.check_output([sys.executable, "-c", code], text=True).strip())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shapes", default="", help=f"a pattern for some of: {', '.join(shapes.SHAPES)}")
    parser.add_argument("--jobs", default="", help="a pattern for the jobs' names")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scratch", help="needs 6 GB; the default is the temporary folder")
    arguments = parser.parse_args()
    compileall.compile_dir(Path(evio2arrow.__file__).parent, quiet=1)  # as pip does for the peers
    chosen = [shape for shape in shapes.SHAPES if re.search(arguments.shapes, shape)]
    print("| input | job | seconds | peak MB | speed against peers |\n|---|---|--:|--:|---|")
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        for shape in chosen:
            folder = Path(scratch, shape).absolute()
            if shape in ("100 holes", "capture"):
                make_input("stripe", folder / "clean")
            measure(shape, folder, arguments.jobs, arguments.rounds)
            shutil.rmtree(folder)


main()
