"""Joins datasets. Their files are linked or copied, and never decoded."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evio2arrow.errors import DatasetError
from evio2arrow.pipeline.held_copies import describe_copy, drop_superseded, gives_way, rank, starts_with
from evio2arrow.pipeline.job import Outcome
from evio2arrow.store import changes, layout
from evio2arrow.store.catalog import Catalog, list_briefly
from evio2arrow.store.destination import writing_to
from evio2arrow.store.disk import Steps
from evio2arrow.store.heads import Heads, start_of
from evio2arrow.store.layout import InputKey
from evio2arrow.store.location import Location, PathLike, locate
from evio2arrow.store.manifest import Manifest, StoredFile, read_manifest
from evio2arrow.store.staging import Staging


class _Offer(NamedTuple):
    root: Location
    manifest: Manifest


def merge_datasets(sources: Iterable[Location | PathLike], root: Location | PathLike) -> list[Outcome]:
    """An outcome for each input: merged, already done, or left out as a copy. Remarks are warnings."""
    target = locate(root)
    with writing_to(target):
        offers = _gather([Catalog(locate(source)) for source in sources])
        _compare_with_held(target, offers)  # before anything is made, even a lock
        with changes.changing(target, offers):
            outcomes = _compare_with_held(target, offers)
            outcomes |= _find_copies(target, [offer for key, offer in offers.items() if key not in outcomes])
            outcomes |= _add(target, {key: offer for key, offer in offers.items() if key not in outcomes})
        _, remarks = drop_superseded(target, [manifest for status, manifest in outcomes.values() if status != "copy"])
    for remark in remarks:
        _say(remark)
    return [outcomes[key] for key in sorted(outcomes)]


def _gather(catalogs: list[Catalog]) -> dict[InputKey, _Offer]:
    """Of one input in several datasets, the fullest conversion."""
    offers: dict[InputKey, _Offer] = {}
    for offer in (offer for catalog in catalogs for offer in _offers_of(catalog)):
        first = offers.setdefault(offer.manifest.key, offer)
        _refuse_if_different(first, offer)
        offers[offer.manifest.key] = max(first, offer, key=lambda each: _fullness(each.manifest))
    return offers


def _fullness(manifest: Manifest) -> tuple[bool, int]:
    return "dcrb_hits" in manifest.tables, manifest.format_version


def _offers_of(catalog: Catalog) -> Iterator[_Offer]:
    manifests = catalog.manifests(catalog.runs)
    lacking = {*layout.list_unfinished(catalog.root), *((run, name) for run, name, _ in catalog.orphans(None))}
    if names := sorted(name for _, name in lacking - {manifest.key for manifest in manifests}):
        _say(f"Unfinished or with no manifest in {catalog.root}, and so not merged: {list_briefly(names)}.")
    files = [(manifest, file) for manifest in manifests for file in manifest.files]
    for finding in filter(None, catalog.root.each(lambda pair: catalog.verify(*pair, read_it=False), files)):
        raise DatasetError(f"{finding.message}. Nothing was changed.")
    return (_Offer(catalog.root, manifest) for manifest in manifests)


def _refuse_if_different(first: _Offer, second: _Offer) -> None:
    if _identity(first.manifest) != _identity(second.manifest):
        run, name = first.manifest.key
        raise DatasetError(
            f"{first.root} and {second.root} hold different inputs named {name} in run {run}, of "
            f"{first.manifest.counts['hits']:,} and {second.manifest.counts['hits']:,} hits. Nothing was changed. "
            "Take one out with `evio2arrow remove`."
        )


def _identity(manifest: Manifest) -> object:
    """What was read, and not how it was converted."""
    parts = [(part.begin, part.end, part.digest or [file.digest for file in part.files]) for part in manifest.parts]
    return manifest.kind, manifest.notes, parts


def _compare_with_held(root: Location, offers: dict[InputKey, _Offer]) -> dict[InputKey, Outcome]:
    keys = sorted(set(offers) - layout.list_hidden(root))
    found = root.each(lambda key: read_manifest(layout.manifest_file(root, *key)), keys)
    return {held.key: _already_done(_Offer(root, held), offers[held.key]) for held in found if held}


def _already_done(held: _Offer, offer: _Offer) -> Outcome:
    _refuse_if_different(held, offer)
    if "dcrb_hits" in offer.manifest.tables - held.manifest.tables:
        _say(f"{held.root} has {held.manifest.name} already, without the dcrb_hits of {offer.root}. It stays so.")
    return Outcome("already done", held.manifest)


def _find_copies(root: Location, offers: list[_Offer]) -> dict[InputKey, Outcome]:
    heads, taken, copies = Heads(root), dict[InputKey, _Offer](), {}
    for offer in sorted(offers, key=lambda offer: rank(offer.manifest), reverse=True):
        new, alike = offer.manifest, heads.alike(start_of(offer.manifest), offer.manifest.run)
        held = [_Offer(root, manifest) for manifest in heads.read(key for key in alike if key not in taken)]
        others = [*held, *(taken[key] for key in alike if key in taken)]
        if original := next((o for o in others if gives_way(new, o.manifest) and starts_with(o, offer)), None):
            _say(f"{describe_copy(new, original.manifest)}, and was left out.")
            copies[new.key] = Outcome("copy", new)
        else:
            heads.add(new.key, start_of(new))
            taken[new.key] = offer
    return copies


def _add(root: Location, offers: dict[InputKey, _Offer]) -> dict[InputKey, Outcome]:
    outcomes: dict[InputKey, Outcome] = {}

    def add(staging: Staging, offer: _Offer) -> Steps:
        key = offer.manifest.key
        if held := read_manifest(staging.manifest_file):  # a conversion has brought it meanwhile
            outcomes[key] = _already_done(_Offer(root, held), offer)
        else:
            begun.append(key)
            outcomes[key] = Outcome("merged", _bring_files(staging, offer))
            yield from staging.commit(outcomes[key].manifest)

    with changes.adding(root, offers) as begun:
        changes.commit_each(root, offers, lambda staging: add(staging, offers[staging.run, staging.name]))
    return outcomes


def _bring_files(staging: Staging, offer: _Offer) -> Manifest:
    """Those of format 1 get their digests into their names."""

    def bring(file: StoredFile) -> StoredFile:
        named = file._replace(name=layout.part_name("-".join(Path(file.name).stem.split("-")[:2]), file.digest))
        source = offer.root / layout.partition(file.table, *offer.manifest.key) / file.name
        (staging.waiting(file.table) / named.name).copy_from(source)
        return named

    parts = [replace(part, files=staging.root.each(bring, part.files)) for part in offer.manifest.parts]
    return replace(offer.manifest, parts=parts, own_files=staging.root.each(bring, offer.manifest.own_files))


def _say(remark: str) -> None:
    warnings.warn(remark, stacklevel=1)
