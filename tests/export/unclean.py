"""Small simulated runs with what can go wrong, and what is asked of them."""

import random

import polars as pl
from polars.testing import assert_frame_equal

import evio2arrow
from evio2arrow.schema import DCRB
from evio2arrow.simulate import Crate, Fault, Scenario, write_run

CRATES = (Crate(7, ((1, 3), (2,))), Crate(44, ((3, 4),), DCRB), Crate(300, ((5, 6, 9),), uncabled=(9,)))
SHAPES = {
    "clean": {},
    "one stripe": {"n_stripes": 1, "container": "lz4", "byte_order": ">"},
    "restart": {"faults": (Fault("restart", 40), Fault("stop", 10, 20, roc=300))},
    "clock restart": {"n_stripes": 2, "faults": (Fault("clock_restart", 50), Fault("missing", 20, 26))},
    "lost and damaged": {"faults": (Fault("lost", 30, 36), Fault("damage", 60), Fault("silent", 0, roc=300))},
    "odd": {"faults": (Fault("odd_frame", 30), Fault("odd_timestamp", 45), Fault("stuck_clock", 60, 80))},
    "capture": {"layout": "capture", "flaws": ("uneven",)},
    "bare banks": {"layout": "bare_banks"},
    "split frames": {"layout": "split_frames"},
    "live files": {"layout": "live_files", "frames_per_window": 30},
}


def scenario(shape, **changes):
    usual = {"n_frames": 96, "crates": CRATES, "hits_per_frame": 30, "dcrb_words_per_frame": 8, "frames_per_record": 3}
    return Scenario(**usual | SHAPES[shape] | changes)


def converted(folder, shape, **changes):
    write_run(folder / "run791", scenario(shape, **changes))
    return evio2arrow.convert(folder / "run791", folder / "whole", dcrb=True)


def random_selection(seed):
    draw = random.Random(seed)
    first, last = draw.randrange(25), draw.randrange(35, 96)
    frames = [{"frames": f"{first}-{first + 9},{last - 1}-{last + 9}"}, {"time": (first * 65e-6, last * 65e-6)}]
    return draw.choice(frames) | draw.choice([{}, {"rocs": "7"}, {"rocs": "44,300"}])


def assert_same(one, other, *queries):
    for query in queries:
        assert_frame_equal(*(data.sql(f"FROM ({query}) ORDER BY ALL") for data in (one, other)))


def concerns(data):
    rows = pl.DataFrame(data.check().concerns, {"name": str, "severity": str, "count": int})
    return sorted(rows.group_by("name", "severity").sum().rows())
