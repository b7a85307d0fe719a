"""Small inputs with known hits, ways to harm a dataset, and ways to look at one."""

import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from evio2arrow.pipeline import evio_input
from evio2arrow.store.catalog import Catalog
from evio2arrow.store.location import locate
from tests.build import frame, random_streams, rows_of, sro_bytes, true_rows, write

NAME = "sro_000007.evio.00000"
TABLES = ("hits", "frames", "ports", "checks")
PART_BYTES = 8192
COMMAND = f"""
import evio2arrow.pipeline.evio_input, evio2arrow.cli
evio2arrow.pipeline.evio_input.MIN_PART_BYTES = {PART_BYTES}
evio2arrow.cli.main()
"""


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(evio_input, "MIN_PART_BYTES", PART_BYTES)


def stripe(n_frames=60, seed=0):
    """The bytes of a file, and its hits. A shorter one of the same seed is the start of a longer."""
    generator = random.Random(seed)
    frames = [(number, random_streams(generator)) for number in range(n_frames)]
    return sro_bytes([frame(*each) for each in frames]), sorted(row for each in frames for row in true_rows(*each))


def write_stripe(folder, n_frames=60, seed=0, name=NAME):
    data, hits = stripe(n_frames, seed)
    return write(folder / name, data), hits


def globbed(root, table):
    """What a plain glob sees of a table, or None."""
    files = sorted((root / table).glob("*/*/*.parquet"))
    return pl.read_parquet(files, glob=False, hive_partitioning=False) if files else None


def globbed_hits(root):
    return [] if (hits := globbed(root, "hits")) is None else rows_of(hits)


def tables_of(root):
    return {table: globbed(root, table).rows() for table in TABLES}


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def start(*words, before="", launcher=()):
    """The command as a process of its own, with small parts. `before` is Python code that runs first."""
    command = [*launcher, sys.executable, "-c", before + COMMAND, *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    """The exit status, and all that was printed."""
    try:
        printed = "".join(process.communicate(timeout=120))
    finally:
        process.kill()
    assert "Traceback" not in printed, printed
    return process.returncode, printed


def signal_after_parts(n_parts, number=signal.SIGKILL):
    """Code for `start`."""
    return f"""
import os, signal
from evio2arrow.pipeline.job import Job
signal.signal(signal.SIGINT, signal.default_int_handler)
def accept(job, receipt, accept=Job.accept):
    accept(job, receipt)
    if len(job.receipts) == {n_parts}:
        os.kill(os.getpid(), {int(number)})
Job.accept = accept
"""


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


class CountingThreads(ThreadPoolExecutor):
    """Notes which parts were converted."""

    def __init__(self):
        super().__init__(2)
        self.parts = []

    def submit(self, work, *arguments):
        self.parts += [part.index for part in arguments if hasattr(part, "tables")]
        return super().submit(work, *arguments)


def litter(root):
    """What a Mac leaves on a foreign file system."""
    for path in list(root.rglob("[!.]*")):
        write(path.with_name(f"._{path.name}"), b"\0\5\26\7")
        write(path.with_name(".DS_Store"), b"\0\0\0\1Bud1")


# Runs a statement on copy N of a dataset, and is killed just before its Nth change of a name, until N is too large.
KILL_AT_EACH_STEP = f"""
import itertools, os, shutil, signal, sys
import evio2arrow.api, evio2arrow.pipeline.convert, evio2arrow.pipeline.evio_input
from evio2arrow.pipeline.merge import merge_datasets
from evio2arrow.pipeline.remove import remove_inputs
evio2arrow.pipeline.evio_input.MIN_PART_BYTES = {PART_BYTES}
original, copies, statement = sys.argv[1:]
def hook(event, arguments):
    is_change = event in ("os.rename", "shutil.rmtree") or (event == "os.remove" and "change-" in str(arguments[0]))
    if is_change and next(steps) == last:
        os.kill(os.getpid(), 9)
for last in itertools.count():
    root = shutil.copytree(original, f"{{copies}}/{{last}}")
    if not os.fork():
        steps = itertools.count()
        sys.addaudithook(hook)
        exec(statement)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
        sys.exit(status)
"""


def killed_at_each_step(original, statement):
    """Copies of a dataset, as the statement left them. It knows each as `root`."""
    copies = original.with_name("killed")
    subprocess.run([sys.executable, "-c", KILL_AT_EACH_STEP, original, copies, statement], check=True, timeout=300)
    roots = list(copies.iterdir())
    assert len(roots) > 12
    return roots


def listed(root):
    """The names of the inputs that readers are shown."""
    catalog = Catalog(locate(root))
    return [manifest.name for manifest in catalog.manifests(catalog.runs)]
