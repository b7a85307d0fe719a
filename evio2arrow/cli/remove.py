"""`evio2arrow remove`."""

import sys
from typing import Annotated

from typer import Argument, Option

from evio2arrow.cli.console import FAILED, say

SHOWN_NAMES = 8


def remove(
    dataset: Annotated[str, Argument(metavar="DATASET", help="A converted dataset.")],
    run: Annotated[int, Option(min=0, metavar="N", help="The run to take out.")],
    file: Annotated[str | None, Option(metavar="NAME", help="Only this input of the run.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> int:
    """Take a run, or one input, out of a dataset. Raw files stay."""
    from evio2arrow import api

    def ask(names: list[str]) -> bool:
        more = [f"and {len(names) - SHOWN_NAMES:,} more"] * (len(names) > SHOWN_NAMES)
        say("\n  ".join([f"{dataset} has in run {run}:", *names[:SHOWN_NAMES], *more]))
        print(f"Remove {len(names):,} input(s)? [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    if not (names := api.remove(dataset, run, file, confirm=None if yes else ask)):
        say("Nothing was removed. --yes removes without asking.")
        return FAILED
    print(f"{dataset}: removed {len(names):,} input(s) of run {run}")
    return 0
