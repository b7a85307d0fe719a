"""What `watch` yields."""

import json
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderResult


@dataclass(frozen=True)
class Alarm:
    name: str
    message: str
    roc: int | None = None
    port: int | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Update:
    """The state of the newest run. rich prints it as the screen of the command."""

    folder: str
    dataset: str
    run: int | None = None  # None until the first file has come
    n_frames: int = 0
    n_hits: int = 0
    n_lost_frames: int = 0
    last_s: float = 0.0  # the seconds of data that the rates and `lost_share` cover
    lost_share: float = 0.0
    rates_hz: dict[int, float] = field(default_factory=dict)  # of fADC250 hits, by ROC
    word_rates_hz: dict[int, float] = field(default_factory=dict)  # of the crates with other modules
    courses_hz: dict[int, list[float]] = field(default_factory=dict)  # of hits and words, oldest first
    unread_bytes: int = 0
    dataset_age_s: float = 0.0  # for how long it has lacked data that is on the disk
    alarms: list[Alarm] = field(default_factory=list)
    is_final: bool = False

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if name != "courses_hz"})

    def __rich_console__(self, console: "Console", options: "ConsoleOptions") -> "RenderResult":
        from evio2arrow.shift.screen import lines

        return lines(self, options.max_width, options.size.height)
