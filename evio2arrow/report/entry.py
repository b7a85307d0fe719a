"""The top of a page, which is its logbook entry: the state, the reasons, the worst crates, and what it covers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from evio2arrow.analysis.check import SEVERITIES, Row, Verdict
from evio2arrow.report.overview import describe_place, plural
from evio2arrow.source.source import Source
from evio2arrow.store.catalog import list_briefly


class State(NamedTuple):
    style: str
    words: str
    reasons: str = ""


def state(ok: bool, headline: str) -> State:
    """Any reason in the headline is a warning, even one that only says that the run was not read whole."""
    words, _, reasons = headline.partition(" (")
    style = "error" if not ok else "warning" if reasons else "ok"
    return State(style, "OK, with warnings" if reasons and words == "OK" else words, reasons.removesuffix(")"))


def scope(source: Source, left_out: frozenset[tuple[int, str]] = frozenset()) -> Iterator[str]:
    """Whatever makes the figures not those of whole runs."""
    if source.selection:
        yield f"This page shows only a selection: {source.selection}."
    skims = [manifest.skim for manifest in source.manifests if manifest.skim]
    if any(skim.get("is_triggered") for skim in skims):
        yield "This is a skim of the frames that had an event, so its rates are biased."
    elif skims:
        yield "This is a skim, which holds only a part of what was taken."
    if left_out:
        names = list_briefly(sorted(name for _, name in left_out), 4)
        yield f"The figures leave out {names}, as files of the dataset are gone or altered."


def kinds(verdict: Verdict) -> list[dict[str, Any]]:
    """The findings by kind, worst first. A kind that is not routine has a `reason`."""
    by_kind = defaultdict[tuple[str, str], list[Row]](list)
    for row in verdict.findings:
        by_kind[row["severity"], row["name"]].append(row)
    return [_kind(severity, name, Verdict(rows)) for (severity, name), rows in by_kind.items()]


def _kind(severity: str, name: str, own: Verdict) -> dict[str, Any]:
    times = [row["time_s"] for row in own.findings if row["time_s"] is not None]
    return {
        **{"severity": severity, "name": name, "n_findings": own.count(severity), "reason": "".join(own.reasons)},
        "when": f"{'first at' if len(set(times)) > 1 else 'at'} {min(times):.6g} s" if times else "",
        "rows": [(", ".join(describe_place(row)), row["message"]) for row in own.findings],
    }


def worst_crates(verdict: Verdict, channels: list[Row]) -> list[tuple[int, str]]:
    """Each with what is wrong. Errors weigh most, then warnings, then hot and dead channels."""
    findings, statuses = defaultdict[int, list[Row]](list), defaultdict[int, Counter[str]](Counter)
    for row in (row for row in verdict.concerns if row["roc"] is not None):
        findings[row["roc"]].append(row)
    for row in channels:
        statuses[row["roc"]][row["status"]] += 1
    crates = sorted(_crate(roc, Verdict(findings[roc]), statuses[roc]) for roc in {*findings, *statuses})
    return [(roc, words) for _, roc, words in crates if words]


def _crate(roc: int, own: Verdict, statuses: Counter[str]) -> tuple[list[int], int, str]:
    is_dead = set(statuses) == {"silent board"}
    words = ["no hit at all"] if is_dead else [reason.removeprefix(f"ROC {roc} ") for reason in own.reasons]
    words += [plural(statuses[status], f"{status} channel") for status in ("hot", "dead") if statuses[status]]
    n_struck = [sum(row["count"] for row in own.findings if row["severity"] == severity) for severity in SEVERITIES]
    return [-n for n in (is_dead, *n_struck, statuses["hot"] + statuses["dead"])], roc, "; ".join(words)
