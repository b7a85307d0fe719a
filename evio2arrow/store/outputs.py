"""A file that a user asks for. It appears whole or not at all, and never in the place of data."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evio2arrow import drafts
from evio2arrow.dumps.names import parse_name
from evio2arrow.errors import UsageError
from evio2arrow.evio.headers import BYTE_ORDERS
from evio2arrow.evio.identify import HEAD_BYTES
from evio2arrow.evio.names import is_evio_name
from evio2arrow.store.destination import dataset_around
from evio2arrow.store.location import Local, PathLike, describe, printable


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A name to write to, which becomes `path` if all goes well."""
    refuse_output(path)
    target = Local(path).as_given
    with _writing(target), drafts.replacing(target, target.suffix) as draft:
        draft.touch()
        yield draft


def refuse_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raises if `path` cannot or must not be written. Call it before long work, with the files that the work reads."""
    target = Local(path).as_given
    if printable(str(target)) != str(target):
        raise UsageError(f"{printable(str(target))} cannot be written: its path is not UTF-8.")
    with _writing(target):
        if target.is_dir():
            raise UsageError(f"{target} is a folder; name a file.")
        if what := _kind_of_data(target, inputs):
            raise UsageError(f"{target} is {what}, which is never overwritten. Save under another name.")
        with drafts.draft_in(target.parent) as trial:
            trial.touch()


def _kind_of_data(target: Path, inputs: Iterable[PathLike]) -> str | None:
    """Links are followed: in the folders above, and also in the last name."""
    places = [Path(os.path.realpath(target.parent), target.name), Path(os.path.realpath(target))]
    for place in places:
        if root := dataset_around(place):
            return f"part of the dataset {root}"
        if any((dump := parse_name(folder.name)) and dump.format == "zarr" for folder in place.parents):
            return "part of a frame dump"
    if Local(target).entry() is None:
        return None
    head = bytes(Local(target).read(0, HEAD_BYTES))
    if any(magic in head for magic in BYTE_ORDERS) or any(is_evio_name(place.name) for place in places):
        return "raw data"  # a capture may start inside a block
    if head.startswith(b"#ASDF") or any(parse_name(place.name) for place in places):
        return "a frame dump"
    return "an input" if any(Path(os.path.realpath(Local(file).path)) == places[1] for file in inputs) else None


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{target} cannot be written: {describe(error)}.") from None
