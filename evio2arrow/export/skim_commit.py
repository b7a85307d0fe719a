"""A skim's inputs into a dataset, through the converter's own jobs."""

from pathlib import Path

from evio2arrow.errors import DatasetError, UsageError
from evio2arrow.export.skim_input import SkimInput
from evio2arrow.parallel.workers import Progress, executor_for
from evio2arrow.pipeline.job import RESUME, Job
from evio2arrow.pipeline.runner import Runner, releasing
from evio2arrow.source.source import Source
from evio2arrow.store import changes, layout
from evio2arrow.store.catalog import list_briefly
from evio2arrow.store.destination import writing_to
from evio2arrow.store.location import Local, Location
from evio2arrow.store.manifest import Manifest, read_manifest


def commit_skim(source: Source, inputs: list[SkimInput], root: Location, progress: Progress | None) -> list[Manifest]:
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
    return manifest is None or bool(manifest.skim)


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
