"""What to simulate. The defaults are the crates, rates and files of run 791."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evio2arrow.schema import DCRB, FADC250


class Crate(NamedTuple):
    roc: int
    streams: tuple[tuple[int, ...], ...]  # the ports of each
    module: int = FADC250
    uncabled: tuple[int, ...] = ()  # ports that are mapped and never carry a hit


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
    hits_per_frame: float = 8800
    dcrb_words_per_frame: float = 35000
    # By (roc, port, channel): its rate over that of an average channel. 0 is dead, 100 is hot.
    planted_rates: Mapping[tuple[int, int, int], float] = field(default_factory=dict)
    coincidences_per_frame: float = 0  # each has 8 hits within 16 ns, in the first fADC250 crate
    first_frame: int = 0
    frame_ticks: int = 65536
    n_stripes: int = 4
    frames_per_record: int = 11
    cut_tails: bool = True  # all stripes but the last of several end in the middle of a further frame
    container: Literal["sro", "v6", "lz4", "gzip"] = "sro"
    byte_order: Literal["<", ">"] = "<"

    def file_name(self, stripe: int) -> str:
        return f"sro_{self.run:06d}.evio.{stripe:05d}"

    def frames_of(self, stripe: int) -> range:
        return range(self.first_frame + stripe, self.first_frame + self.n_frames, self.n_stripes)
