import dataclasses

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyevio.stream_stats import FRAME_SCAN_DTYPE, frame_checks

from evio2arrow.engine.connection import Engine

NO_FAULTS = {"missing_frames": 0, "duplicate_frames": 0, "out_of_order": 0, "dts_outliers": 0}
WRAP = 2**32
ENGINE = Engine(threads=1)


def check_frames(*files, timestamps=None, query="FROM frame_checks()"):
    rows = [
        {"run": 1, "file": f"f{index}", "event_index": event, "byte_offset": 100 * event, "frame": number % WRAP}
        | {"timestamp": timestamps[event] if timestamps else number * 65536}
        for index, numbers in enumerate(files)
        for event, number in enumerate(numbers)
    ]
    ENGINE.register("frames", pa.Table.from_pylist(rows))
    return ENGINE.table(query).to_pylist()


@pytest.mark.parametrize(
    ("files", "faults"),
    [
        pytest.param([[1, 5, 9, 13]], {}, id="one stripe of four has no gaps"),
        pytest.param([[0, 4, 12, 16]], {"missing_frames": 1}, id="dropped"),
        pytest.param([[0, 4, 4, 8]], {"duplicate_frames": 1}, id="repeated"),
        pytest.param([[0, 4, 8, 16, 12, 20, 24]], {"out_of_order": 1}, id="swapped"),
        pytest.param([[0, 4, 8, 9, 12, 16]], {}, id="a stray frame is not minus one missing"),
        pytest.param([[0, 4, 8, 9, 16, 20]], {"missing_frames": 1}, id="a stray frame hides no lost one"),
        pytest.param([[3, 4, 8, 12, 16]], {}, id="a stray first frame"),
        pytest.param([range(WRAP - 8, WRAP + 12, 4)], {}, id="the counter wraps"),
        pytest.param([[WRAP - 8, WRAP - 4, WRAP + 4, WRAP + 8]], {"missing_frames": 1}, id="lost at the wrap"),
        pytest.param([range(WRAP - 5, WRAP), range(WRAP, WRAP + 5)], {}, id="it wraps between splits"),
        pytest.param([range(0, 400, 4), range(1, 400, 4)], {}, id="two stripes of four"),
        pytest.param([range(0, 400, 2), range(1, 380, 2)], {}, id="stripes end a few frames apart"),
        pytest.param([range(0, 400, 2), range(1, 200, 2)], {"missing_frames": 99}, id="a stripe ends halfway"),
        pytest.param([range(0, 400, 2), range(201, 400, 2)], {"missing_frames": 100}, id="a stripe starts halfway"),
        pytest.param([range(10), range(20, 30)], {"missing_frames": 10}, id="a split is absent"),
        pytest.param([range(10), range(8, 20)], {"duplicate_frames": 2}, id="splits overlap"),
        pytest.param([[0], [4], [8], [16]], {"missing_frames": 1}, id="a frame to a file"),
    ],
)
def test_each_fault_is_counted_once_under_its_own_name(files, faults):
    (checks,) = check_frames(*files)
    assert {name: checks[name] for name in NO_FAULTS} == NO_FAULTS | faults


def test_files_can_be_checked_one_by_one():
    rows = check_frames(
        [0, 2, 6, 8], [1, 3, 5], query="SELECT file, stride, missing_frames FROM frame_checks(by_file := true)"
    )
    assert [tuple(row.values()) for row in rows] == [("f0", 2, 1), ("f1", 2, 0)]


def test_a_reset_and_an_outlier_are_told_apart():
    ticks = [0, 100, 200, 350, 450, 0, 100, 200]
    rows = check_frames(range(8), timestamps=ticks, query="SELECT name, frame FROM sequence_findings() ORDER BY frame")
    assert [tuple(row.values()) for row in rows] == [("timestamp_outlier", 3), ("timestamp_reset", 5)]


@settings(max_examples=120)
@given(
    first=st.integers(0, 10**6),
    stride=st.integers(1, 5),
    steps=st.lists(
        st.tuples(st.sampled_from([1, 1, 1, 1, 0, 2, 5, -1, -3]), st.sampled_from([0, 0, 3, 700, -9000])), max_size=30
    ),
)
def test_random_sequences_agree_with_pyevio(first, stride, steps):
    numbers = (1000 + first + stride * np.cumsum([0, *(step for step, _ in steps)])).tolist()
    ticks = [number * 65536 + jitter for number, (_, jitter) in zip(numbers, [(0, 0), *steps], strict=True)]
    scan = np.array([(0, 0, *pair) for pair in zip(numbers, ticks, strict=True)], FRAME_SCAN_DTYPE)
    expected = dataclasses.asdict(frame_checks(scan))
    if expected["stride"] and len({number % expected["stride"] for number in numbers}) > 1:
        del expected["missing_frames"]  # with stray frames, pyevio's formula is wrong
    (ours,) = check_frames(numbers, timestamps=ticks)
    assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-14)
