"""What one EVIO file is, whether or not it holds streaming frames."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from evio2arrow.analysis.check import Verdict
from evio2arrow.evio.words import CONTROL_TAGS, FRAME, MISSING_FRAME
from evio2arrow.source.source import Source
from evio2arrow.store.manifest import Manifest

TAG_NAMES = CONTROL_TAGS | dict.fromkeys(range(FRAME, MISSING_FRAME + 1), "frames")


class Info(NamedTuple):
    facts: list[tuple[str, str]]
    verdict: Verdict


def describe_file(source: Source) -> Info:
    """The findings are those about the file. `check` also judges the run and the detector."""
    of_file = "FROM findings() WHERE name <> 'absent_stripes' AND NOT starts_with(name, 'silent_')"
    findings = [row | {"file": None} for row in source.engine.table(of_file).to_pylist()]
    frames = source.engine.rows("SELECT n_frames, first_frame, last_frame, stride FROM frame_checks()")
    held = "{:,}, from {} to {}, stride {}".format(*frames[0]) if frames else "none"
    return Info([*_container(source.manifests[0]), ("Frames", held)], Verdict(findings, source.name))


def _container(manifest: Manifest) -> Iterator[tuple[str, str]]:
    counts = manifest.counts
    layout = "records with no file header" if counts["version 6"] else "8-word block headers, no file header"
    if counts["file_headers"]:
        layout = f"{counts['file_headers']:,} file header(s), records, {counts['trailers']:,} trailer(s)"
    yield "File", f"{manifest.name}, {manifest.source_bytes:,} bytes, run {manifest.run}"
    yield "Layout", layout
    yield "Version", ", ".join(_with_prefix(counts, "version "))
    yield "Byte order", ", ".join(order for order in ("little-endian", "big-endian") if counts[order])
    yield "Compression", ", ".join(_with_prefix(counts, "compression ")) or "none"
    yield "Records", f"{counts['records']:,}"
    yield "Events", f"{counts['events']:,}"
    names = {f"0x{tag:04X}": name for tag, name in TAG_NAMES.items()}
    for tag, n_events in _with_prefix(counts, "tag ").items():
        yield f"  tag {tag}", f"{n_events:,} {names.get(tag, '')}"


def _with_prefix(counts: Counter[str], prefix: str) -> dict[str, int]:
    return {key.removeprefix(prefix): counts[key] for key in sorted(counts) if key.startswith(prefix)}
