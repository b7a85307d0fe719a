"""Inputs that repeat what a dataset holds under another name. Of two, the longer stays, then the better named.

Only an input of the same run, or of no known run, can be a copy: simulated runs may well have the same bytes.
Digests cover whole parts. Where a copy was cut within one, its frames are compared: their numbers,
timestamps, places in the file and numbers of hits.
"""

from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np
import pyarrow as pa

from evio2arrow.arrays import to_numpy
from evio2arrow.errors import InputError
from evio2arrow.evio import names
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.part import Input, new_receipt, read_part
from evio2arrow.pipeline.resume import Stretches
from evio2arrow.store import changes, layout
from evio2arrow.store.catalog import read_small_tables
from evio2arrow.store.heads import Heads, head_digest, start_of
from evio2arrow.store.location import Location
from evio2arrow.store.manifest import Manifest, read_manifest
from evio2arrow.store.staging import SmallTables

Stored = tuple[Location, Manifest]  # with the root of its dataset


def find_original(root: Location, heads: Heads, source: Input, executor: Executor) -> Manifest | None:
    """The input of the dataset for whose sake this one is left out."""
    if isinstance(source, EvioInput) and (source.run, source.name) not in heads:
        for held in heads.read(heads.alike((head_digest(source.head), source.extent), _own_run(source))):
            with suppress(InputError):  # its conversion will say so
                if gives_way(source, held) and _starts_with_raw((root, held), source, executor):
                    return held
    return None


def drop_superseded(root: Location, fresh: list[Manifest]) -> tuple[list[Manifest], list[str]]:
    """Takes out copies that came before their originals, or at the same time. Returns them, and what to say."""
    heads, dropped, remarks = Heads(root, fresh), list[Manifest](), list[str]()
    heads.save()
    for manifest in fresh:
        for other in heads.read(set(heads.alike(start_of(manifest), manifest.run)) - {manifest.key}):
            copy, original = sorted([manifest, other], key=lambda each: (rank(each), -len(each.name), each.key))
            if copy.run not in (0, original.run) or not starts_with((root, original), (root, copy)):
                continue
            if "dcrb_hits" in copy.tables - original.tables:
                remarks.append(
                    f"{describe_copy(copy, original)}. It stays in {root}, as only it has dcrb_hits. "
                    f"Convert {original.name} with --dcrb, or remove the copy."
                )
            elif _drop(root, copy, original):
                dropped.append(copy)
                remarks.append(f"{describe_copy(copy, original)}, and was taken out of {root}.")
    return dropped, list(dict.fromkeys(remarks))


def _drop(root: Location, copy: Manifest, original: Manifest) -> bool:
    with changes.changing(root, [copy.key, original.key]):
        if any(read_manifest(layout.manifest_file(root, *each.key)) != each for each in (copy, original)):
            return False
        changes.take_out(root, [copy.key])
    return True


def describe_copy(copy: Input | Manifest, original: Manifest) -> str:
    what = "a copy of" if copy.extent == original.extent else "a copy of the start of"
    return f"{copy.name} of run {copy.run} is {what} {original.name} of run {original.run}"


def rank(each: Input | Manifest) -> tuple[int, ...]:
    return each.extent, each.run != 0, names.is_evio_name(each.name), not names.suggests_copy(each.name)


def _own_run(each: Input | Manifest) -> int:
    """0 if it has none, or only that of the folder into which it has strayed."""
    if isinstance(each, EvioInput) and names.run_in_name(each.name) is None:
        return 0 if each.run == names.run_in_folder_name(each.location.parent.name) else each.run
    return each.run


def gives_way(new: Input | Manifest, held: Manifest) -> bool:
    """Whether the held one stays alone, should the two turn out to be copies."""
    is_better = rank(new) > rank(held) and "dcrb_hits" not in held.tables
    return _own_run(new) in (0, held.run) and new.extent <= held.extent and not is_better


def starts_with(whole: Stored, start: Stored) -> bool:
    digests = {(part.begin, part.end): part.digest for part in whole[1].parts}
    pairs = [(part, digests.get((part.begin, part.end))) for part in start[1].parts]
    if start[1].extent > whole[1].extent or any(digest not in (None, part.digest) for part, digest in pairs):
        return False
    rest = [part.begin for part, digest in pairs if digest is None]
    return not rest or _has_frames(whole, read_small_tables(*start), rest[0], start[1].extent)


def _starts_with_raw(whole: Stored, source: EvioInput, executor: Executor) -> bool:
    covered = [part for part in whole[1].parts if part.end <= source.extent]
    if Stretches(source).changed(covered, executor):
        return False
    if (begin := covered[-1].end if covered else 0) == source.extent:
        return True
    rest, tables = replace(source.plan(frozenset())[0], begin=begin, end=source.extent), SmallTables()
    list(read_part(rest, new_receipt(rest), tables))
    return _has_frames(whole, tables, begin, source.extent)


def _has_frames(whole: Stored, tables: SmallTables, begin: int, end: int) -> bool:
    """The cut may have cost the last frame some hits."""
    if not tables or not (held_tables := read_small_tables(*whole)):
        return False
    held, rows = (_frame_rows(each["frames"], begin, end) for each in (held_tables, tables))
    if not rows or len(rows) > len(held):
        return not rows
    *last_frame, n_hits = rows.pop()
    return rows == held[: len(rows)] and last_frame == held[len(rows)][:-1] and n_hits <= held[len(rows)][-1]


def _frame_rows(frames: pa.Table, begin: int, end: int) -> list[list[int]]:
    rows = np.column_stack([to_numpy(frames[name]) for name in ("byte_offset", "frame", "timestamp", "n_hits")])
    return cast(list[list[int]], rows[(begin <= rows[:, 0]) & (rows[:, 0] < end)].tolist())
