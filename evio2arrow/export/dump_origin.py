"""What a series of dumps must be told of its source, as its frames cannot show it."""

from collections.abc import Iterator

from evio2arrow import schema
from evio2arrow.analysis.check import NOT_ROUTINE
from evio2arrow.decode.dumps.origin import Origin
from evio2arrow.findings import Finding
from evio2arrow.source.chosen import chosen_findings
from evio2arrow.source.lacks import unfinished
from evio2arrow.source.source import Source
from evio2arrow.source.timeline.run import COPY

LOST_BY_SORTING = ("out_of_order", "roc_clock_offset")
NOT_SOUGHT_IN_SKIMS = ("missing_frames", "absent_stripes")


def origin_of_source(source: Source, n_frames: int) -> Origin:
    timeline = source.timeline(source.runs[0])
    skims = [manifest.skim for manifest in source.manifests if manifest.skim]
    has_holes = bool(skims) or len(source.selection.frames or ()) > 1
    is_skim = has_holes or (source.selection.cuts_frames and n_frames < timeline.n_stripes)
    findings = [*_of_files(source), *_of_sequence(source, LOST_BY_SORTING + NOT_SOUGHT_IN_SKIMS * is_skim)]
    return Origin(
        timeline.n_stripes,
        timeline.pace.period,
        timeline.has_split_frames,
        is_skim,
        any(skim.get("is_triggered") for skim in skims),
        sorted(set(_fadc_ports(source))),
        [each for each in findings if each.severity != "info" or each.name in NOT_ROUTINE],
    )


def _fadc_ports(source: Source) -> Iterator[int]:
    rocs = source.selection.rocs
    for held in source.inputs:
        with held.small_file("ports") as file:
            for row in file.read(["roc", "stream", "port", "module_id"], use_threads=False).to_pylist():
                if row["module_id"] == schema.FADC250 and (rocs is None or row["roc"] in rocs):
                    yield (row["roc"] * schema.STREAMS_PER_ROC + row["stream"]) << 16 | row["port"]


def _of_files(source: Source) -> Iterator[Finding]:
    timeline = source.timeline(source.runs[0])
    for file, held in enumerate(timeline.inputs):
        for finding in chosen_findings(timeline, file):
            place = held.name if finding.byte_offset is None else f"{held.name}, byte {finding.byte_offset:,}"
            yield finding._replace(message=f"in {place}: {finding.message}", byte_offset=None)
    for _, name in unfinished(source):
        yield Finding("unfinished_input", "error", f"{name} was unfinished when the run was dumped")


def _of_sequence(source: Source, names: tuple[str, ...]) -> Iterator[Finding]:
    for row in (row for row in source.tally(source.runs[0]).findings if row["name"] in names):
        place = {name: row.get(name) for name in ("frame", "roc")}
        yield Finding(row["name"], row["severity"], row["message"], **place, times=row["count"])
    stretches = [each for own in source.timeline(source.runs[0]).stretches for each in own if each.is_chosen]
    if n_copies := sum(each.span.stop - each.span.start for each in stretches if each.state == COPY):
        message = f"{n_copies:,} frame(s) were in the source twice, and were dumped once"
        yield Finding("duplicate_frames", "error", message, times=n_copies)
