"""`evio2arrow demo`."""

import contextlib
import shlex
import tempfile
from collections.abc import Callable

from evio2arrow.cli.convert import convert
from evio2arrow.cli.simulate import simulate
from evio2arrow.cli.sql import sql
from evio2arrow.cli.stats import stats

DATASET = "run791.parquet"
QUERY = "FROM occupancy() ORDER BY n_hits DESC, roc, port, channel LIMIT 5"


def demo() -> None:
    """Simulate a small run, convert it and query it."""
    from pathlib import Path

    steps: list[tuple[list[str], Callable[[], object]]] = [
        (["simulate", "run791"], lambda: simulate(Path("run791"))),
        (["convert", "run791"], lambda: convert(["run791"])),
        (["stats", DATASET], lambda: stats([DATASET])),
        (["sql", DATASET, QUERY], lambda: sql(DATASET, QUERY)),
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for words, step in steps:
            print(f"\n$ evio2arrow {shlex.join(words)}", flush=True)
            step()
