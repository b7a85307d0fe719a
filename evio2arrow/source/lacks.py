"""What a source lacks, in one line. The manifests tell most of it, so asking costs next to nothing."""

from collections.abc import Iterator

from evio2arrow.source.source import Source
from evio2arrow.store import kept, layout
from evio2arrow.store.catalog import list_briefly

MOST_NAMES = 3


def unfinished(source: Source) -> list[tuple[int, str]]:
    roots = [catalog.root for catalog in source.catalogs]
    found = (key for root in roots for key in layout.list_unfinished(root) if not kept.is_followed(root, key))
    return [(run, name) for run, name in found if source.only_run in (None, run)]


def describe_lacks(source: Source, with_sequence: bool = False) -> str | None:
    """`with_sequence` also reads the frames, to tell of those that are lost or repeated."""
    lacks = [*_of_conversion(source), *(_of_sequence(source) if with_sequence else ())]
    return f"{source.name}: {'; '.join(lacks)}. See `evio2arrow check`." if lacks else None


def _of_conversion(source: Source) -> Iterator[str]:
    counted = [(manifest, manifest.counts) for manifest in source.manifests]

    def names(chosen: list[str]) -> str:
        return list_briefly(chosen, MOST_NAMES)

    if damaged := [(manifest.name, counts) for manifest, counts in counted if counts["error_findings"]]:
        n_places, n_bytes = (sum(counts[key] for _, counts in damaged) for key in ("error_findings", "skipped_bytes"))
        skipped = f"{n_bytes:,} bytes were skipped" if n_bytes else "some data was skipped"
        yield f"{names([name for name, _ in damaged])} is damaged in {n_places:,} place(s), and {skipped}"
    if waiting := unfinished(source):
        yield f"it has unfinished inputs: {names([name for _, name in waiting])}"
    if lost := [name for catalog in source.catalogs for _, name, _ in catalog.orphans(source.only_run)]:
        yield f"it has lost the manifest of {names(lost)}"
    if cut := [held.name for held in source.inputs if held.is_cut_short]:
        yield f"only the first records of {names(cut)} were read (--records)"
    evio = [held for held in source.inputs if held.manifest.kind == "evio"]
    if 0 < len(without := [held.name for held in evio if "dcrb_hits" not in held.tables]) < len(evio):
        yield f"dcrb_hits lacks {names(without)}, converted without --dcrb"
    uncounted = [held.name for held in evio if "scalers" not in held.tables and held.manifest.counts["non_fadc_words"]]
    if uncounted and source.selection:
        yield f"{names(uncounted)} has format 1, so a selection has only its hits, and no other modules' words"
    if any(manifest.skim.get("is_triggered") for manifest, _ in counted):
        yield "it is a skim of the frames that had an event, so its rates are biased"


def _of_sequence(source: Source) -> Iterator[str]:
    for name, words in (("missing_frames", "are missing"), ("duplicate_frames", "occur again")):
        if n_frames := sum(source.tally(run).counts[name] for run in source.runs):
            yield f"{n_frames:,} frame(s) {words}"
