"""A report from start to end: the page, the pictures, or both."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from evio2arrow.analysis.check import Verdict, check_source
from evio2arrow.analysis.stats import Summary
from evio2arrow.errors import UsageError
from evio2arrow.report.choice import WHOLE_RUN, Choice
from evio2arrow.report.vega import bundling
from evio2arrow.source.source import Source
from evio2arrow.store.location import PathLike


class Written(NamedTuple):
    run: int
    verdict: Verdict
    paths: list[Path]


def write_report(
    open_source: Callable[[], Source],
    path: PathLike | None = None,
    *,
    png: PathLike | None = None,
    roc: int | None = None,
    port: int | None = None,
    channel: int | None = None,
    rate_bins: int = 256,
    tick_ns: float = 1.0,
) -> Written:
    """The source is opened here, so that Vega's script is bundled meanwhile."""
    if png is None and Choice(roc, port, channel) != WHOLE_RUN:
        raise UsageError("--roc, --port and --channel choose what --png draws. The page has every channel.")
    with ExitStack() as stack:
        vega = stack.enter_context(bundling()) if path or not png else None

        from evio2arrow.report.figures import save_pngs
        from evio2arrow.report.numbers import Numbers
        from evio2arrow.report.page import check_name, write_page

        if path:
            check_name(path)
        source = open_source()
        verdict = check_source(source, read_hits=False, tick_ns=tick_ns)
        numbers = Numbers(Summary(source, rate_bins, tick_ns))
        saved = save_pngs(numbers, png, Choice(roc, port, channel)) if png else []
        return Written(numbers.run, verdict, saved + ([write_page(path, numbers, verdict, vega)] if vega else []))
