"""A selection, or its frames that have an event, as a dataset of its own or as an EVIO file."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from evio2arrow.errors import DatasetError, NotInDataError, UsageError
from evio2arrow.evio.names import is_evio_name
from evio2arrow.export.chosen import Share, Trigger, chosen_events
from evio2arrow.export.frame_order import windows
from evio2arrow.export.skim_input import SkimInput
from evio2arrow.export.skim_raw import note_raw
from evio2arrow.parallel.workers import Progress, executor_for
from evio2arrow.pipeline.job import RESUME, Job
from evio2arrow.pipeline.runner import Runner, releasing
from evio2arrow.source.source import Source
from evio2arrow.source.timeline.recorded import record_of_file, record_of_run
from evio2arrow.store import changes, layout
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.destination import writing_to
from evio2arrow.store.location import Local, Location, PathLike, locate, printable
from evio2arrow.store.manifest import Manifest, read_manifest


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
    place = locate(output)
    is_evio = is_evio_name(place.name) and not place.name.endswith(".parquet")
    if not source.catalogs:
        raise UsageError(f"{source.name} is raw data, and a skim is taken from a dataset. Convert it first.")
    if raw is not None and not is_evio:
        raise UsageError(f"--raw is for a skim into FILE.evio, and {place} would be a dataset.")
    shares = list(_shares(source, events))
    if not any(share.events for share in shares):
        lack = "EVIO frames" if events is None else f"frame that an event of {events} touches"
        raise NotInDataError(f"{source.name} has no {lack}{f' in {source.selection}' * bool(source.selection)}.")
    n_errors = sum(each.times for share in shares for each in share.findings() if each.severity == "error")
    if is_evio:
        from evio2arrow.export.skim_evio import write_evio

        return Skim(True, _count_frames(shares), write_evio(shares, place, raw, progress), n_errors)
    how = {"source": source.name, "selection": str(source.selection), "events": events and printable(str(events))}
    manifests = _commit(source, [_as_input(share, how) for share in shares], place, progress)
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


def _as_input(share: Share, how: dict[str, Any]) -> SkimInput:
    timeline, earlier = share.timeline, share.held.manifest.notes.get("skim", {})
    skim = how | {
        "is_triggered": bool(how["events"] or earlier.get("is_triggered")),
        "rocs": None if share.rocs is None else sorted(share.rocs),
        "raw": note_raw(share.held.manifest),
        "earlier": [*earlier.get("earlier", []), *([{name: earlier.get(name) for name in how}] if earlier else [])],
    }
    notes = {
        "skim": skim,
        "frame_period_ticks": timeline.pace.period,
        "n_stripes": timeline.n_stripes,
        "has_split_frames": timeline.has_split_frames,
        "timeline": {"run": record_of_run(timeline), **record_of_file(timeline, share.file, share.gaps)},
    }
    return SkimInput(share.held, share.events, share.rocs, share.findings(), notes)


def _commit(source: Source, inputs: list[SkimInput], root: Location, progress: Progress | None) -> list[Manifest]:
    """All appear together, as a skim that lacked an input would not show it."""
    has_dcrb = {(held.run, held.name) for held in source.inputs if "dcrb_hits" in held.tables}
    keys = [(each.run, each.name) for each in inputs]
    jobs = [Job(each, root, key in has_dcrb, overwrite=False) for each, key in zip(inputs, keys, strict=True)]
    if any(_is_same(root, catalog.root) for catalog in source.catalogs):
        raise UsageError(f"{root} is what the skim is taken from. Choose another with -o.")
    with writing_to(root), changes.changing(root, keys):
        _refuse_held(root, keys)
        with changes.adding(root, keys) as begun:
            try:
                with releasing(jobs), executor_for(None, source.workers) as pool:
                    Runner(pool, source.workers, progress).run(jobs)
            finally:
                begun += (key for key in keys if _is_ours(read_manifest(layout.manifest_file(root, *key))))
            if problems := [job.problem.removesuffix(RESUME).strip() for job in jobs if job.problem]:
                raise DatasetError("\n".join(dict.fromkeys(problems)))
    return [job.outcome.manifest for job in jobs if job.outcome]


def _is_ours(manifest: Manifest | None) -> bool:
    """A conversion that began before us may have taken the name."""
    return manifest is None or "skim" in manifest.notes


def _is_same(one: Location, other: Location) -> bool:
    if isinstance(one, Local) and isinstance(other, Local):
        return Path(one.address).resolve() == Path(other.address).resolve()
    return one.address == other.address


def _refuse_held(root: Location, keys: list[layout.InputKey]) -> None:
    unfinished = layout.list_unfinished(root)
    if held := [key for key in keys if key in unfinished or layout.manifest_file(root, *key).entry()]:
        raise DatasetError(
            f"{root} already holds {list_briefly([name for _, name in held], 3)}. Nothing was changed. Skim into "
            f"another dataset, or first take that out with `evio2arrow remove --run {held[0][0]}`."
        )
