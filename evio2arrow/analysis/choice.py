"""What a histogram or chart is about: the whole run, a ROC, a port of that, or a channel of that."""

from functools import cache
from typing import NamedTuple

from evio2arrow.analysis.stats import Summary
from evio2arrow.engine.connection import Engine
from evio2arrow.engine.text import literal
from evio2arrow.errors import NotInDataError, UsageError, is_number
from evio2arrow.store.catalog import list_briefly


class Choice(NamedTuple):
    roc: int | None = None
    port: int | None = None
    channel: int | None = None

    @property
    def parts(self) -> dict[str, int]:
        return {name: int(value) for name, value in self._asdict().items() if value is not None}

    @property
    def key(self) -> str:
        """7/3/12, and empty for the run."""
        return "/".join(map(str, self.parts.values()))

    @property
    def condition(self) -> str:
        return " AND ".join(f"{name} = {literal(value)}" for name, value in self.parts.items()) or "true"

    @property
    def slot(self) -> int | None:
        return None if self.port is None else _slots().get(self.port)

    def title(self, run: int) -> str:
        """Run 791, ROC 7, port 3 (slot 9), channel 12."""
        slot = "" if self.slot is None else f" (slot {self.slot})"
        names = {"roc": f"ROC {self.roc}", "port": f"port {self.port}{slot}", "channel": f"channel {self.channel}"}
        return ", ".join([f"Run {run}", *(names[part] for part in self.parts)])


WHOLE_RUN = Choice()


def choose(
    summary: Summary,
    roc: int | None = None,
    port: int | None = None,
    channel: int | None = None,
    slot: int | None = None,
) -> Choice:
    """Raises unless the run has it. A board goes by its port or by its slot."""
    choice = Choice(roc, port if slot is None else _port_in(summary, roc, port, slot), channel)
    summary.require(*choice)
    return choice


def _port_in(summary: Summary, roc: int | None, port: int | None, slot: int) -> int:
    if roc is None or port is not None:
        raise UsageError("A slot needs its ROC, and stands in the place of a port.")
    summary.require(roc)
    held = {row["port"] for row in summary["per_port"].to_pylist() if row["roc"] == roc}
    ports = {slot: port for port, slot in _slots().items() if port in held}
    if not is_number(slot, 0) or slot not in ports:
        raise NotInDataError(f"ROC {roc} has no slot {slot!r}. It has: {list_briefly(sorted(ports))}.")
    return ports[slot]


@cache
def _slots() -> dict[int, int]:
    """By port."""
    return dict(Engine(threads=1).rows("SELECT range, slot(range) AS slot FROM range(256) WHERE slot IS NOT NULL"))
