"""Files that hold nothing but what another starts with. Two files are read only for as long as they agree."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest

from evio2arrow.errors import InputError
from evio2arrow.evio import names
from evio2arrow.evio.identify import HEAD_BYTES
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.store.location import Local

MAX_STEP_BYTES = 4 << 20


def find_copies(files: list[EvioInput], is_one_run: bool) -> dict[str, EvioInput]:
    """The original of each copy, by the copy's address. Files whose names give two runs are never each other's."""
    by_run = defaultdict(list)
    for file in files:
        by_run[None if is_one_run or names.suggests_copy(file.name) else names.run_in_name(file.name)].append(file)
    unnamed = {file.location.address for file in by_run.pop(None, ())}
    originals = {address: first for group in by_run.values() for address, first in _originals(group).items()}
    if unnamed:
        rest = _originals([file for file in files if file.location.address not in originals])
        originals |= {address: first for address, first in rest.items() if unnamed & {address, first.location.address}}
    return originals


def _originals(files: list[EvioInput]) -> dict[str, EvioInput]:
    """Of equal files, the one with the best name is the original."""
    originals: dict[str, EvioInput] = {}
    inodes: dict[str, EvioInput] = {}
    for file in sorted(files, key=_doubts):
        identity = file.stamp if isinstance(file.location, Local) else file.location.address
        if (first := inodes.setdefault(identity, file)) is not file:
            originals[file.location.address] = first
    originals |= {copy.location.address: original for copy, original in _compare(list(inodes.values()))}
    for address in originals:
        while further := originals.get(originals[address].location.address):
            originals[address] = further
    return originals


def _doubts(file: EvioInput) -> tuple[bool, ...]:
    is_link = isinstance(file.location, Local) and file.location.path.is_symlink()
    name = file.name
    return not names.is_evio_name(name), names.suggests_copy(name), names.run_in_name(name) is None, is_link


def _compare(files: list[EvioInput]) -> Iterator[tuple[EvioInput, EvioInput]]:
    """Copies, each with a file that holds all of it. Groups that agree so far are split by their next bytes."""
    groups = [(files, 0)]
    while groups:
        group, start = groups.pop()
        stop = start + min(start or HEAD_BYTES, MAX_STEP_BYTES)
        by_bytes = _by_bytes(group, start, stop)
        ordered = sorted(by_bytes)  # bytes stand just before those that start with them
        for data, following in zip_longest(ordered, ordered[1:]):
            same = by_bytes[data]
            if len(data) < stop - start:
                original = by_bytes[following][0] if following and following.startswith(data) else same[0]
                yield from ((file, original) for file in same if file is not original)
            elif len(same) > 1:
                groups.append((same, stop))


def _by_bytes(files: list[EvioInput], start: int, stop: int) -> dict[bytes, list[EvioInput]]:
    by_bytes = defaultdict(list)
    for file in files if len(files) > 1 else ():
        with suppress(InputError):  # its conversion will say so
            by_bytes[bytes(file.read_bytes(start, min(stop, file.n_bytes)))].append(file)
    return by_bytes
