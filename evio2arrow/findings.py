"""Findings, the rows of `checks`, and a collector that keeps their number bounded."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

Severity = Literal["info", "warning", "error"]

# Per kind and part: this many rows of their own, this many more for an address each, one for the rest.
MAX_SINGLE_ROWS = 16
MAX_ADDRESS_ROWS = 16


class Finding(NamedTuple):
    name: str
    severity: Severity
    message: str
    byte_offset: int | None = None
    n_bytes: int | None = None
    frame: int | None = None
    roc: int | None = None
    stream: int | None = None
    port: int | None = None
    times: int = 1  # the column `count`

    def columns(self) -> dict[str, Any]:
        """As the table `checks` names them."""
        columns = self._asdict()
        columns["count"] = columns.pop("times")
        return columns


class Findings:
    """Collects findings. Repeats are folded into one row, whose counts and bytes still add up."""

    def __init__(self) -> None:
        self._single: list[Finding] = []
        self._folded: dict[tuple[object, ...], Finding] = {}
        self._n_rows: Counter[tuple[str, str]] = Counter()

    def add(self, finding: Finding) -> None:
        kind = (finding.name, finding.severity)
        if self._n_rows[kind] < MAX_SINGLE_ROWS:
            self._n_rows[kind] += 1
            self._single.append(finding)
            return
        key = (*kind, finding.roc, finding.stream, finding.port)
        if key not in self._folded and self._n_rows[kind] >= MAX_SINGLE_ROWS + MAX_ADDRESS_ROWS:
            key, finding = (*kind, None, None, None), finding._replace(roc=None, stream=None, port=None)
        if first := self._folded.get(key):
            n_bytes = first.n_bytes if finding.n_bytes is None else (first.n_bytes or 0) + finding.n_bytes
            self._folded[key] = first._replace(times=first.times + finding.times, n_bytes=n_bytes)
        else:
            self._n_rows[kind] += 1
            self._folded[key] = finding._replace(message=f"{finding.message} (first of this count)")

    def extend(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.add(finding)

    def __iter__(self) -> Iterator[Finding]:
        return iter([*self._single, *self._folded.values()])
