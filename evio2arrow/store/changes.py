"""Several inputs added or removed as one.

A change first writes a file that names its inputs, and deletes it at the end. While the file is there,
readers do not see those inputs, and call them unfinished. If the change is killed, the next command that
concerns one of them takes them all out. That completes a removal, and undoes a merge.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from evio2arrow.errors import DatasetError
from evio2arrow.store import disk, layout
from evio2arrow.store.disk import Steps
from evio2arrow.store.folder_staging import FolderStaging
from evio2arrow.store.layout import InputKey
from evio2arrow.store.location import Local, Location
from evio2arrow.store.object_staging import ObjectStaging
from evio2arrow.store.staging import BATCH_INPUTS, Staging, mark_as_dataset, run_together


def staging_for(root: Location, run: int, name: str) -> Staging:
    return (FolderStaging if isinstance(root, Local) else ObjectStaging)(root, run, name)


@contextmanager
def changing(root: Location, inputs: Iterable[InputKey]) -> Iterator[None]:
    """In a folder, one change at a time. Call it while holding no input, as a change waits for those it needs."""
    mark_as_dataset(root)
    with ExitStack() as stack:
        if isinstance(root, Local) and (lock := disk.lock((root / layout.LOCKS / "changes").path, True)) is not None:
            stack.callback(disk.unlock, lock)
            for draft in (root / layout.WORK).path.glob(".*.tmp"):
                draft.unlink()
        concerned = set(inputs)
        for file, hidden in layout.list_changes(root).items():
            if hidden & concerned or not hidden:
                take_out(root, hidden, root / layout.WORK / file)
        yield


def settle_changes(root: Location, inputs: Collection[InputKey]) -> None:
    """Waits for a change that concerns these inputs, or ends it if it was killed."""
    if not layout.list_hidden(root).isdisjoint(inputs):
        with changing(root, inputs):
            pass


@contextmanager
def adding(root: Location, inputs: Collection[InputKey]) -> Iterator[list[InputKey]]:
    """These inputs appear together at the end. After a failure, those that the caller has listed are taken out."""
    change, begun = _hide(root, inputs), list[InputKey]()
    try:
        yield begun
        if change.entry() is None:  # an object store has no lock
            raise DatasetError(f"Another process took over these inputs of {root}. Run the command again.")
    except BaseException:
        with suppress(OSError, DatasetError):  # they stay hidden
            take_out(root, begun, change)
        raise
    _end(change)


def take_out(root: Location, inputs: Collection[InputKey], in_place_of: Location | None = None) -> None:
    change = _hide(root, inputs)
    if in_place_of:
        in_place_of.remove()
    commit_each(root, inputs, lambda staging: staging.commit(None))
    if isinstance(root, Local):
        _remove_empty_folders(root, {run for run, _ in inputs})
    _end(change)


def commit_each(root: Location, inputs: Collection[InputKey], commit: Callable[[Staging], Steps]) -> None:
    """Waits for any conversion of these inputs, which cannot be waiting for us: it waits only while it holds none."""
    ordered = sorted(inputs)
    for start in range(0, len(ordered), BATCH_INPUTS):
        stagings = [staging_for(root, *key) for key in ordered[start : start + BATCH_INPUTS]]
        with ExitStack() as stack:
            for staging in stagings:
                stack.callback(staging.release, discard=True)
            root.each(lambda staging: staging.acquire(wait=True), stagings)
            run_together(root, map(commit, stagings))


def _hide(root: Location, inputs: Collection[InputKey]) -> Location:
    change = root / layout.WORK / f"{layout.CHANGE}{os.urandom(8).hex()}"
    change.write(json.dumps(sorted(inputs)).encode())
    if isinstance(root, Local):
        disk.sync([change.address, change.parent.address])
    return change


def _end(change: Location) -> None:
    change.remove()
    if isinstance(change, Local):
        disk.sync([change.parent.address])


def _remove_empty_folders(root: Local, runs: set[int]) -> None:
    for folder in (root / f"{top}/run={run}" for top in (layout.MANIFESTS, *layout.TABLES) for run in runs):
        with suppress(OSError):  # there is none, or a conversion has just put something into it
            for name in filter(layout.is_litter, folder.names()):
                (folder / name).remove()
            folder.path.rmdir()
