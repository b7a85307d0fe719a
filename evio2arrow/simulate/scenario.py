"""What to simulate. The defaults are the crates, rates and files of run 791."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from evio2arrow.errors import UsageError
from evio2arrow.schema import DCRB, FADC250

FRAME_NS = 65536
RUN_791_HITS, RUN_791_DCRB_WORDS = 8800, 35000  # per frame

LayoutName = Literal[
    "stripes", "capture", "bare_banks", "split_frames", "builder_counter", "offset_counters", "live_files"
]
Flaw = Literal["mid_block", "slip", "uneven", "cut"]
FaultKind = Literal[
    "silent", "hot", "trip", "stop", "lost", "missing", "damage", "restart", "clock_restart", "stuck_clock",
    "odd_frame", "odd_timestamp",
]  # fmt: skip


class Crate(NamedTuple):
    roc: int
    streams: tuple[tuple[int, ...], ...]  # the ports of each
    module: int = FADC250
    uncabled: tuple[int, ...] = ()  # ports that are mapped and never carry a hit


class Fault(NamedTuple):
    """`start` and `stop` count frames from the run's first, whatever their numbers. `stop` is not included."""

    kind: FaultKind
    start: int = 0
    stop: int | None = None  # by default one frame is lost, missing, damaged or odd, and all else lasts
    roc: int | None = None  # for silent, hot and stop
    port: int | None = None  # for silent and hot, as is the channel
    channel: int | None = None
    stream: int | None = None  # for stop
    factor: float | None = None  # on the rates, for hot and trip


ODD_AND_EVEN = (tuple(range(1, 17, 2)), tuple(range(2, 17, 2)))
TWELVE_PORTS = ((5, 7, 9, 11, 13, 15), (1, 2, 3, 4, 6, 8))
SIXTEEN_PORTS = ((5, 7, 9, 11, 13, 15), (1, 2, 3, 4, 6, 8, 10, 12, 14, 16))
DCRB_PORTS = (tuple(range(3, 17, 2)), tuple(range(4, 17, 2)))

RUN_791_CRATES = (
    Crate(7, ODD_AND_EVEN, uncabled=(14, 16)),
    Crate(9, SIXTEEN_PORTS),
    Crate(25, ODD_AND_EVEN, uncabled=(14, 16)),
    Crate(27, SIXTEEN_PORTS),
    Crate(29, TWELVE_PORTS),
    *(Crate(roc, DCRB_PORTS, DCRB) for roc in (44, 45, 46, 53, 54, 55)),
    Crate(84, TWELVE_PORTS),
)


@dataclass(frozen=True)
class Scenario:
    n_frames: int = 400  # complete ones, over all stripes
    seed: int = 0
    run: int = 791
    crates: tuple[Crate, ...] = RUN_791_CRATES
    hits_per_frame: float = RUN_791_HITS
    dcrb_words_per_frame: float = RUN_791_DCRB_WORDS
    # By (roc, port, channel): its rate over that of an average channel. 0 is dead, 100 is hot.
    planted_rates: Mapping[tuple[int, int, int], float] = field(default_factory=dict)
    coincidences_per_frame: float = 0  # each has 8 hits within 16 ns, in the first fADC250 crate
    first_frame: int = 0
    frame_ticks: int = FRAME_NS
    n_stripes: int = 4
    frames_per_record: int = 11
    cut_tails: bool = True  # all stripes but the last of several end in the middle of a further frame
    container: Literal["sro", "v6", "lz4", "gzip"] = "sro"
    byte_order: Literal["<", ">"] = "<"

    real_rates: bool = False  # crates and channels share the hits as in run 791; implies real charges
    real_charges: bool = False  # they peak just above the threshold
    showers_per_frame: float = 0
    shower_channels: int = 12
    shower_rocs: tuple[int, ...] = ()  # a shower spreads over all of them; by default the first fADC250 crate
    max_delay_ns: float = 0  # each channel is late by up to this
    gain_spread: float = 0  # the standard deviation of the gains' logarithm

    layout: LayoutName = "stripes"  # only stripes heed n_stripes, cut_tails and container
    flaws: tuple[Flaw, ...] = ()  # of a capture
    frames_per_window: int = 100  # of live files
    faults: tuple[Fault, ...] = ()

    def __post_init__(self) -> None:
        _require_among("layout", [self.layout], LayoutName)
        _require_among("flaw", self.flaws, Flaw)
        _require_among("fault", [fault.kind for fault in self.faults], FaultKind)
        if self.flaws and self.layout != "capture":
            raise UsageError(f"Only the layout capture has flaws; this one is {self.layout}.")

    @property
    def has_dead_time(self) -> bool:
        """Whether a channel cannot fire twice at one time. Plain noise does, rarely."""
        physics = self.real_rates, self.real_charges, self.showers_per_frame, self.max_delay_ns, self.gain_spread
        return any((*physics, self.faults))

    def file_name(self, stripe: int) -> str:
        return f"sro_{self.run:06d}.evio.{stripe:05d}"

    def frames_of(self, stripe: int) -> range:
        return range(self.first_frame + stripe, self.first_frame + self.n_frames, self.n_stripes)


def _require_among(what: str, names: Iterable[str], choices: object) -> None:
    for name in names:
        if name not in get_args(choices):
            raise UsageError(f"There is no {what} {name!r}. Choose from: {', '.join(get_args(choices))}.")
