"""A report from start to end: the page, the pictures, or both."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from evio2arrow.errors import NotInDataError, UsageError, is_number
from evio2arrow.report.vega import bundling
from evio2arrow.source.selection import check_tick
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.location import PathLike, describe
from evio2arrow.store.outputs import refuse_output, replacing

DAY_SECONDS = 86_400


class Written(NamedTuple):
    headline: str
    ok: bool
    paths: list[Path]
    replaced: set[Path]


def write_report(
    open_source: Callable[[], Source],
    path: PathLike | None = None,
    *,
    png: PathLike | None = None,
    roc: int | None = None,
    port: int | None = None,
    channel: int | None = None,
    slot: int | None = None,
    rate_bins: int = 256,
    tick_ns: float = 1.0,
    refresh_s: float | None = None,
) -> Written:
    """The source is opened here, so that Vega's script is bundled meanwhile. With `refresh_s`, the page reloads."""
    _check_request(path, png, (roc, port, channel, slot), refresh_s)
    with bundling() if path or not png else nullcontext() as vega:
        from evio2arrow.report.html import render

        source = open_source()
        report = _report_of(source, bool(png), rate_bins, check_tick(tick_ns))
        files = report.pictures(png, roc, port, channel, slot) if png else {}
        if vega:
            common: dict[str, Any] = {"source": source.name, "selection": source.selection, "refresh_s": refresh_s}
            files[Path(path or f"{report.name}.html")] = render(**report.page(), **common, vega=vega())
    return Written(report.headline, report.ok, list(files), _save(files, png))


def _report_of(source: Source, has_pictures: bool, rate_bins: int, tick_ns: float) -> Any:
    from evio2arrow.report.page import RunReport
    from evio2arrow.report.trends import TrendReport

    if not source.inputs:
        raise NotInDataError(f"{source.name} holds no finished input.")
    if len(source.runs) == 1:
        return RunReport(source, rate_bins, tick_ns)
    if has_pictures:
        raise UsageError(f"--png draws one run. Choose it with --run: {list_briefly(source.runs)}.")
    return TrendReport(source, tick_ns)


def _check_request(path: PathLike | None, png: PathLike | None, address: tuple[Any, ...], refresh_s: object) -> None:
    if png is None and any(part is not None for part in address):
        raise UsageError("--roc, --port, --slot and --channel choose what --png draws. The page has every channel.")
    if refresh_s is not None and not is_number(refresh_s, 0.1, DAY_SECONDS):
        raise UsageError(f"A page reloads every 0.1 to {DAY_SECONDS:,} seconds, not {refresh_s!r}.")
    if path and Path(path).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path}: the name of the page must end in .html.")
    if path:
        refuse_output(path)


def _save(files: dict[Path, bytes], new_folder: PathLike | None) -> set[Path]:
    """Says which were there before."""
    try:
        Path(new_folder or "").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{new_folder} cannot be made a folder: {describe(error)}.") from None
    replaced = set(filter(os.path.lexists, files))
    for path, content in files.items():
        with replacing(path) as draft:
            draft.write_bytes(content)
    return replaced
