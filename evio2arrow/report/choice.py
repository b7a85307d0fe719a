"""What a chart is about: the whole run, a ROC, a port of that, or a channel of that."""

from typing import NamedTuple

from evio2arrow.engine.text import literal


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


WHOLE_RUN = Choice()
