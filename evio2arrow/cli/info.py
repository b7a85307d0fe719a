"""`evio2arrow info`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from evio2arrow.cli import options
from evio2arrow.cli.console import HAS_ERRORS, progress, show

if TYPE_CHECKING:
    from evio2arrow.store.manifest import Manifest


def info(
    file: Annotated[str, Argument(metavar="FILE", help="An EVIO file.")],
    records: options.Records = None,
    workers: options.Workers = None,
) -> int:
    """Describe an EVIO file, without converting it."""
    from rich.console import Group

    from evio2arrow.analysis.check import check_source
    from evio2arrow.errors import UsageError
    from evio2arrow.parallel.workers import count_workers
    from evio2arrow.pipeline.evio_input import EvioInput
    from evio2arrow.report import terminal
    from evio2arrow.source.door import raw_inputs
    from evio2arrow.source.raw import RawSource
    from evio2arrow.store.location import locate

    place = locate(file)
    if (entry := place.entry()) and entry.is_folder:
        raise UsageError(f"{place} is a folder, and `info` describes one EVIO file. Try `evio2arrow check`.")
    (found,) = raw_inputs([place], records)
    assert isinstance(found, EvioInput)
    found.needs_frames = False
    with progress("Reading") as advance:
        source = RawSource(file, [found], count_workers(workers), progress=advance)
        findings = [row for row in check_source(source).findings if row["name"] != "absent_stripes"]
    frames = source.engine.rows("SELECT n_frames, first_frame, last_frame, stride FROM frame_checks()")
    rows = [
        *_describe(source.manifests[0]),
        ("Frames", "{:,}, from {} to {}, stride {}".format(*frames[0]) if frames else "none"),
    ]
    show(Group(terminal.key_values(rows), terminal.findings([row | {"file": None} for row in findings])))
    return HAS_ERRORS if any(row["severity"] == "error" for row in findings) else 0


def _describe(manifest: "Manifest") -> Iterator[tuple[str, str]]:
    from evio2arrow.evio.words import CONTROL_TAGS, FRAME, MISSING_FRAME

    counts = manifest.counts
    yield "File", f"{manifest.name}, {manifest.source_bytes:,} bytes, run {manifest.run}"
    if counts["file_headers"]:
        yield (
            "Layout",
            f"{counts['file_headers']:,} file header(s), records, {counts['trailers']:,} trailer(s)",
        )
    else:
        yield (
            "Layout",
            "records with no file header" if counts["version 6"] else "8-word block headers, no file header",
        )
    yield "Version", ", ".join(_with_prefix(counts, "version "))
    yield "Byte order", ", ".join(order for order in ("little-endian", "big-endian") if counts[order])
    yield "Compression", ", ".join(_with_prefix(counts, "compression ")) or "none"
    yield "Records", f"{counts['records']:,}"
    yield "Events", f"{counts['events']:,}"
    names = {
        f"0x{tag:04X}": name
        for tag, name in (CONTROL_TAGS | dict.fromkeys(range(FRAME, MISSING_FRAME + 1), "frames")).items()
    }
    for tag, n_events in _with_prefix(counts, "tag ").items():
        yield f"  tag {tag}", f"{n_events:,} {names.get(tag, '')}"


def _with_prefix(counts: Counter[str], prefix: str) -> dict[str, int]:
    return {key.removeprefix(prefix): counts[key] for key in sorted(counts) if key.startswith(prefix)}
