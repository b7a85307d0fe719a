"""The simulated inputs. The settings of the decoder, writer and queries are tuned to the first two alone."""

import random
from dataclasses import replace
from pathlib import Path

from evio2arrow.simulate import Crate, Scenario, write_run

PORTS = (tuple(range(1, 17, 2)), tuple(range(2, 17, 2)))
STRIPE = Scenario(n_frames=4 * 11_100)
HALF_GB = replace(STRIPE, n_frames=4 * 2_800)
FADC_CRATES = tuple(crate for crate in STRIPE.crates if crate.module == 0)
TINY = Scenario(crates=(Crate(2, ((15,),)),), hits_per_frame=3, dcrb_words_per_frame=0, cut_tails=False)

SHAPES = {
    "real rates": replace(STRIPE, real_rates=True, showers_per_frame=0.3, max_delay_ns=80),  # 2 GB
    "stripe": STRIPE,  # 2 GB, with one rate for all channels
    "small": replace(STRIPE, n_frames=4 * 28),  # 5 MB
    "few hits": replace(STRIPE, n_frames=4 * 40_000, hits_per_frame=30, dcrb_words_per_frame=100),
    "no DCRB": replace(STRIPE, n_frames=4 * 8_000, crates=FADC_CRATES, dcrb_words_per_frame=0),
    "hot channel": replace(STRIPE, n_frames=4 * 5_600, hits_per_frame=4400, planted_rates={(7, 1, 0): 1344}),
    "60 crates": replace(
        STRIPE, n_frames=4 * 4_000, crates=tuple(Crate(roc, PORTS) for roc in range(1, 61)), dcrb_words_per_frame=0
    ),
    "clustered": replace(STRIPE, n_frames=4 * 5_600, hits_per_frame=800, coincidences_per_frame=1000),
    "300 files": replace(STRIPE, n_frames=300 * 6, n_stripes=300),
    "big-endian": replace(STRIPE, container="v6", byte_order=">"),
    "LZ4": replace(HALF_GB, container="lz4"),
    "gzip": replace(HALF_GB, container="gzip"),
    "tiny frames": replace(TINY, n_frames=4 * 100_000, frames_per_record=100_000),
    "3 million frames": replace(TINY, n_frames=3_000_000, n_stripes=1, frames_per_record=1_000),
    "capture": replace(STRIPE, n_frames=11_100, layout="capture"),  # as many frames and hits as `stripe`
    "100 MB frame": replace(STRIPE, n_frames=1, hits_per_frame=5e6, dcrb_words_per_frame=2e7, cut_tails=False),
    "100 holes": STRIPE,
    "1,000 frames": replace(STRIPE, n_frames=4 * 1_000, hits_per_frame=1000, dcrb_words_per_frame=0),  # for dumps
}


def make(name: str, folder: Path) -> Path:
    """The shape's file, or its folder if it has many."""
    if name in ("300 files", "capture"):
        write_run(folder, SHAPES[name])
        return folder
    (path,) = write_run(folder, SHAPES[name], stripes=[0])
    if name == "100 holes":
        generator = random.Random(0)
        with path.open("r+b") as file:
            for hole in range(100):
                size = generator.randrange(1, 1 << 20)
                file.seek(generator.randrange(path.stat().st_size - size))
                file.write(generator.randbytes(size) if hole % 2 else bytes(size))
    return path


def write_offsets(path: Path) -> None:
    """A calibration with an arbitrary offset for each fADC250 channel."""
    boards = [(crate.roc, port) for crate in FADC_CRATES for ports in crate.streams for port in ports]
    rows = [
        f"{roc},{port},{channel},{(roc + 7 * port + 13 * channel) % 80}"
        for roc, port in boards
        for channel in range(16)
    ]
    path.write_text("\n".join(["roc,port,channel,t_offset_ns", *rows]))
