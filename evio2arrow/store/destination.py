"""Where a dataset may be written, and what belongs to one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evio2arrow.errors import DatasetError
from evio2arrow.store import layout
from evio2arrow.store.catalog import Catalog, is_dataset, refuse_unfit
from evio2arrow.store.location import Local, Location, describe

BOOKKEEPING = {layout.MANIFESTS, layout.WORK, layout.LOCKS, layout.TRASH, layout.KEPT}


@contextmanager
def writing_to(root: Location) -> Iterator[None]:
    """A folder that we made and put nothing into is removed again."""
    try:
        _refuse_foreign(root)
        is_new = root.entry() is None
        try:
            yield
        finally:
            if isinstance(root, Local):
                _tidy(root, is_new)
    except OSError as error:
        raise DatasetError(f"{root} cannot be used: {describe(error)}.") from None


def _refuse_foreign(root: Location) -> None:
    """We write only into a new folder, an empty one or a dataset that we can read."""
    refuse_unfit(root)
    if isinstance(root, Local) and (around := dataset_around(Path(os.path.realpath(root.address)))):
        raise DatasetError(f"{root} is part of the dataset {around}. Nothing was changed. Choose another with -o.")
    entry, names = root.entry(), {name for name in root.names() if not name.startswith(".")}
    if (entry and not entry.is_folder) or (names - BOOKKEEPING - {"lost+found"} and layout.MANIFESTS not in names):
        raise DatasetError(
            f"{root} exists and is not an evio2arrow dataset. Nothing was changed. Choose another with -o."
        )
    if layout.MANIFESTS in names:
        Catalog(root)


def _tidy(root: Local, is_new: bool) -> None:
    for name in (root / layout.TRASH).names():
        with suppress(OSError):  # it is still open
            (root / layout.TRASH / name).remove()
    if is_new and set(root.names()) <= {*BOOKKEEPING, layout.HINT}:
        with suppress(OSError):  # another job is using it
            (root / layout.WORK).path.rmdir()
            (root / layout.MANIFESTS).path.rmdir()
            shutil.rmtree((root / layout.LOCKS).path)
            (root / layout.HINT).remove()
            root.path.rmdir()


def dataset_around(place: Path) -> Local | None:
    """The dataset that has this among its own folders and files, or below one of them."""
    for inner in (place, *place.parents):
        if inner.name and is_dataset(root := Local(inner.parent)) and _is_ours(root, inner.name):
            return root
    return None


def _is_ours(root: Local, name: str) -> bool:
    if name in (*layout.TABLES, *BOOKKEEPING, layout.HINT):
        return True
    runs = set(layout.list_runs(root, name))
    catalog = Catalog(root) if runs else None
    return catalog is not None and any(name in held.tables for held in catalog.manifests(runs & set(catalog.runs)))
