"""`evio2arrow check`."""

import json

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, show


def check(
    sources: options.Sources,
    as_json: options.AsJson = False,
    run: options.Run = None,
    records: options.Records = None,
    workers: options.Workers = None,
) -> int:
    """Say whether a run is whole, and list the findings, worst first."""
    from evio2arrow import api
    from evio2arrow.report import terminal

    with progress("Reading") as advance:
        verdict = api.scan(sources, run, records=records, workers=workers, progress=advance).check()
    if as_json:
        print(json.dumps({"ok": verdict.ok, "findings": verdict.findings}, indent=2))
    else:
        show(terminal.verdict(verdict))
    return 0 if verdict.ok else HAS_ERRORS
