"""`evio2arrow merge`."""

from collections import Counter
from typing import Annotated

from typer import Option

from evio2arrow.cli import options


def merge(
    datasets: options.Datasets,
    output: Annotated[str, Option("--output", "-o", metavar="DATASET", help="A new dataset, or one to add to.")],
) -> None:
    """Join datasets without decoding them, by links where it can."""
    from evio2arrow import api

    outcomes = api.merge(datasets, output)
    counts = ", ".join(f"{n:,} {status}" for status, n in Counter(each.status for each in outcomes).items())
    print(f"{output}: {len(outcomes):,} input(s) of {len({each.manifest.run for each in outcomes}):,} run(s): {counts}")
