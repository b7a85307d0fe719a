"""A selection, or its frames that have an event, as a dataset of its own or as an EVIO file."""

import os
from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any, NamedTuple

from evio2arrow.errors import NotInDataError, UsageError
from evio2arrow.evio.names import is_evio_name
from evio2arrow.export.frame_order import windows
from evio2arrow.export.skim_commit import commit_skim
from evio2arrow.export.skim_input import SkimInput
from evio2arrow.export.skim_raw import note_raw
from evio2arrow.parallel.workers import Progress
from evio2arrow.source.chosen import Share, Trigger, chosen_events
from evio2arrow.source.source import Source
from evio2arrow.source.timeline.recorded import Record, record_of_file, record_of_run
from evio2arrow.store.location import PathLike, locate, printable


class Skim(NamedTuple):
    is_evio: bool
    n_frames: int
    n_bytes: int
    n_errors: int  # places in it where the raw data was damaged


def write_skim(
    source: Source,
    output: PathLike,
    *,
    events: PathLike | None = None,
    raw: PathLike | None = None,
    progress: Progress | None = None,
) -> Skim:
    """`events` is a file of `coincidences`. `raw` is the folder that has the raw files now."""
    if wrong := [each for each in (output, events or "", raw or "") if not isinstance(each, str | os.PathLike)]:
        raise UsageError(f"A skim's output, events and raw folder are paths, not {wrong[0]!r}.")
    place = locate(output)
    is_evio = is_evio_name(place.name)
    if not source.catalogs:
        raise UsageError(f"{source.name} is raw data, and a skim is taken from a dataset. Convert it first.")
    if raw is not None and not is_evio:
        raise UsageError(f"--raw is for a skim into FILE.evio, and {place} would be a dataset.")
    shares = list(_shares(source, events))
    if not any(share.events for share in shares):
        lack = "EVIO frames" if events is None else f"frame that an event of {events} touches"
        raise NotInDataError(f"{source.name} has no {lack}{f' in {source.selection}' * bool(source.selection)}.")
    findings = [share.findings() for share in shares]
    n_errors = sum(each.times for each in chain.from_iterable(findings) if each.severity == "error")
    if is_evio:
        from evio2arrow.export.skim_evio import write_evio

        return Skim(True, *write_evio(shares, place, raw, progress), n_errors)
    how = {"source": source.name, "selection": str(source.selection), "events": events and printable(str(events))}
    records = {timeline: record_of_run(timeline) for timeline in {share.timeline for share in shares}}
    inputs = [
        SkimInput(share, its_findings, _notes(share, how, records[share.timeline]))
        for share, its_findings in zip(shares, findings, strict=True)
    ]
    manifests = commit_skim(source, inputs, place, progress)
    n_bytes = sum(file.n_bytes for manifest in manifests for file in manifest.files)
    return Skim(False, _count_frames(shares), n_bytes, n_errors)


def _count_frames(shares: list[Share]) -> int:
    by_run = groupby(shares, lambda share: share.timeline)
    return sum(each.n_frames for timeline, own in by_run for each in windows(timeline, {s.file: s.events for s in own}))


def _shares(source: Source, events: PathLike | None) -> Iterator[Share]:
    triggers = _triggers(source.runs, events)
    for run in source.runs:
        timeline = source.timeline(run)
        gaps = timeline.gaps if events is None else timeline.gaps[:0]
        shares = [
            Share(timeline, at, chosen_events(timeline, at, triggers[run]), gaps) for at in range(len(timeline.inputs))
        ]
        if any(share.events for share in shares):
            yield from (share for share in shares if share.events or share.file in gaps["file"])


def _triggers(runs: list[int], events: PathLike | None) -> dict[int, Trigger | None]:
    if events is None:
        return dict.fromkeys(runs)
    from evio2arrow.export.skim_events import EventFrames

    frames = EventFrames(events)
    return {run: frames.of_run(run) for run in runs}


def _notes(share: Share, how: dict[str, Any], record: Record) -> dict[str, Any]:
    timeline, earlier = share.timeline, share.held.manifest.skim
    skim = how | {
        "is_triggered": bool(how["events"] or earlier.get("is_triggered")),
        "rocs": None if share.rocs is None else sorted(share.rocs),
        "raw": note_raw(share.held.manifest),
        "earlier": [*earlier.get("earlier", []), *([{name: earlier.get(name) for name in how}] if earlier else [])],
    }
    return {
        "skim": skim,
        "frame_period_ticks": timeline.pace.period,
        "n_stripes": timeline.n_stripes,
        "has_split_frames": timeline.has_split_frames,
        "timeline": {"run": record, **record_of_file(timeline, share.file, share.gaps)},
    }
