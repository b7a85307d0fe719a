"""`evio2arrow info`."""

from typing import Annotated

from typer import Argument

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, show


def info(
    file: Annotated[str, Argument(metavar="FILE", help="An EVIO file.")],
    records: options.Records = None,
    workers: options.Workers = None,
) -> int:
    """Describe an EVIO file, without converting it."""
    from evio2arrow import api
    from evio2arrow.report import terminal

    with progress("Reading") as advance:
        facts, verdict = api.info(file, records=records, workers=workers, progress=advance)
    show(terminal.key_values(facts))
    show(terminal.findings(verdict))
    return 0 if verdict.ok else HAS_ERRORS
