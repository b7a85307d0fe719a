"""`evio2arrow runs`."""

import sys

from evio2arrow.cli import options
from evio2arrow.cli.console import give_rows, saving, show


def runs(
    datasets: options.Datasets,
    output: options.ResultFile = None,
    tick_ns: options.TickNs = 1.0,
    workers: options.Workers = None,
) -> None:
    """List the runs, each with its verdict, size, live time, rate, and hot and dead channels."""
    from evio2arrow import api

    with saving(output, are_tables=True) as sizes:
        result = api.open(datasets, workers=workers).compare_runs(tick_ns=tick_ns)
        if output or not sys.stdout.isatty():
            give_rows(result, output, sizes)
        else:
            from evio2arrow.report.run_list import run_list

            show(run_list(result.to_arrow()))
