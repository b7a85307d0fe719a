"""What the first dump of a series says of the run that it came from, so that the series gets that run's verdict."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from evio2arrow.bits import Bits
from evio2arrow.decode.dumps.metadata import is_of_type
from evio2arrow.dumps import Dump
from evio2arrow.errors import InputError, is_number
from evio2arrow.findings import Finding
from evio2arrow.schema import QUANTITY

ENTRY = "origin"  # JSON text
MOST_STRIPES, MOST_TICKS = 1 << 20, 1 << 40
PORT_KEY = Bits(35, 0)  # a stream's code, and 16 bits for the port


class Origin(NamedTuple):
    n_stripes: int = 0  # 0 where the dumps alone must tell
    frame_period_ticks: float = 0.0
    has_split_frames: bool = False
    is_skim: bool = False  # frames were left out on purpose
    is_triggered: bool = False
    fadc_ports: Sequence[int] = ()  # with those that have no hit
    findings: Sequence[Finding] = ()  # those that the dumps cannot show

    def as_entry(self) -> dict[str, str]:
        return {ENTRY: json.dumps(self._asdict() | {"findings": [each._asdict() for each in self.findings]})}

    @property
    def notes(self) -> dict[str, Any]:
        """For the manifest."""
        notes: dict[str, Any] = {name: value for name, value in zip(self._fields[:3], self, strict=False) if value}
        return notes | ({"skim": {"is_triggered": self.is_triggered}} if self.is_skim else {})


def origin_of(dump: Dump) -> Origin:
    """Metadata has no checksum."""
    try:
        origin = Origin(**json.loads(dump.metadata.get(ENTRY, "{}")))
        origin = origin._replace(findings=[Finding(**each) for each in origin.findings])  # type: ignore[arg-type]
        if _is_sound(origin):
            return origin
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{dump.path}: its entry '{ENTRY}' is damaged")


def _is_sound(origin: Origin) -> bool:
    return (
        is_number(origin.n_stripes, 0, MOST_STRIPES, whole=True)
        and is_number(origin.frame_period_ticks, 0, MOST_TICKS)
        and all(isinstance(flag, bool) for flag in (origin.has_split_frames, origin.is_skim, origin.is_triggered))
        and all(is_number(key, 0, PORT_KEY.max, whole=True) for key in origin.fadc_ports)
        and all(map(_is_finding, origin.findings))
    )


def _is_finding(finding: Finding) -> bool:
    has_texts = isinstance(finding.name, str) and isinstance(finding.message, str)
    has_numbers = all(value is None or is_of_type(value, QUANTITY) for value in finding[3:])
    return has_texts and has_numbers and finding.severity in ("info", "warning", "error") and finding.times is not None
