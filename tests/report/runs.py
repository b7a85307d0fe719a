"""Small runs from literal words, and what the simulated one has planted."""

import evio2arrow
from tests.build import Stream, frame, hit, sro_bytes, write

HOT, DEAD = (7, 3, 12), (9, 5, 2)
PERIOD_S = 65536e-9
ONE_HIT = Stream(7, {1: [hit(0, 8, 100)]})


def convert_frames(folder, frames, name="run5.evio.0"):
    return evio2arrow.convert(write(folder / name, sro_bytes(frames)), folder / "run5.parquet")


def steady(numbers):
    return [frame(number, [ONE_HIT]) for number in numbers]


def columns_of(chart):
    spec = chart.to_dict(validate=False)
    return spec["datasets"][spec["data"]["name"]][0]
