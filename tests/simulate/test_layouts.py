import hashlib
import struct
from dataclasses import replace
from itertools import pairwise

import polars as pl
import pytest

from evio2arrow.simulate import Crate, Fault, Scenario, true_hits, true_slices, write_run
from evio2arrow.simulate.files import LAYOUTS, Speed
from tests.build import rows_of
from tests.simulate.walker import hits_of, slices_of

CRATES = (Crate(7, ((1, 3), (2,))), Crate(44, ((3,),), module=1), Crate(9, ((5,), (6, 8))))
SMALL = Scenario(n_frames=40, crates=CRATES, hits_per_frame=30, dcrb_words_per_frame=8, frames_per_window=10)
FAULTS = (
    Fault("lost", 3, 5),
    Fault("missing", 7),
    Fault("damage", 9, 11),
    Fault("stop", 12, 20, roc=7, stream=2),
    Fault("silent", 5, 30, roc=9, port=5),
    Fault("restart", 22),
    Fault("stuck_clock", 25, 28),
    Fault("odd_frame", 30),
    Fault("odd_timestamp", 31),
    Fault("lost", 38, 45),
)
FLAWS = ("mid_block", "slip", "uneven", "cut")
CASES = {name: {"layout": name} for name in LAYOUTS} | {
    "flawed capture": {"layout": "capture", "flaws": FLAWS},
    "big-endian capture": {"layout": "capture", "flaws": FLAWS, "byte_order": ">"},
}


@pytest.fixture(autouse=True)
def _several_chunks(monkeypatch):
    monkeypatch.setattr("evio2arrow.simulate.layouts.CHUNK_WORDS", 1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("faults", [(), FAULTS], ids=["clean", "faulty"])
@pytest.mark.parametrize("case", CASES)
def test_the_files_hold_the_true_hits_and_slices(tmp_path, case, faults):
    scenario = replace(SMALL, faults=faults, **CASES[case])
    paths = write_run(tmp_path, scenario)
    assert hits_of(paths, rocs=(7, 9)) == rows_of(true_hits(scenario))
    slices = [(frame, timestamp, bank[1] >> 16, bank[1] & 15) for frame, timestamp, bank in slices_of(paths)]
    assert sorted(slices) == sorted(pl.DataFrame(true_slices(scenario))[:, :4].rows())
    assert len(slices) > 130


@pytest.mark.parametrize("layout", ["capture", "bare_banks", "split_frames", "live_files"])
def test_a_layout_has_the_hits_of_one_stripe(layout):
    assert true_hits(replace(SMALL, layout=layout)) == true_hits(replace(SMALL, n_stripes=1, cut_tails=False))


@pytest.mark.parametrize("layout", ["bare_banks", "split_frames", "live_files"])
def test_some_slices_come_late(tmp_path, layout):
    frames = [frame for frame, _, _ in slices_of(write_run(tmp_path, replace(SMALL, layout=layout)))]
    assert sum(after < before for before, after in pairwise(frames)) >= 3


@pytest.mark.parametrize(
    ("layout", "offsets"),
    [("builder_counter", {7: 668_876, 9: 668_876, 44: 668_876}), ("offset_counters", {7: 0, 9: 2203, 44: 4406})],
)
def test_the_rocs_count_otherwise_than_the_builder(tmp_path, layout, offsets):
    slices = slices_of(write_run(tmp_path, replace(SMALL, layout=layout)))
    assert {(bank[1] >> 16, bank[5] - frame) for frame, _, bank in slices} == set(offsets.items())


def test_a_capture_has_control_blocks_and_framing_words(tmp_path):
    data = write_run(tmp_path, replace(SMALL, layout="capture", run=501))[0].read_bytes()
    header = (13, 0xFFFFFFFF, 8, 1, 7, 0x1604, 0, 0xC0DA0100, 4)
    assert struct.unpack_from("<15I", data) == (*header, 0xFFD10100, 1200, 501, 0, 1, 52)
    assert struct.unpack("<15I", data[-60:]) == (3, 52, *header, 0xFFD40100, 1200, 501, 40)


def test_windows_have_side_files_and_an_empty_one_has_no_file(tmp_path):
    paths = write_run(tmp_path, replace(SMALL, layout="live_files", faults=(Fault("lost", 7, 20),)))
    assert [int(path.stem[-10:]) - int(paths[0].stem[-10:]) for path in paths] == [0, 10, 15]
    (manifest,) = tmp_path.glob("*_manifest.txt")
    assert manifest.read_text().split()[::2] == [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".dat"] * 3 + [".idx"] * 3 + [".txt"] * 2


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_live_run_has_the_bytes_of_a_plain_one(tmp_path, monkeypatch, layout):
    sizes = set()
    monkeypatch.setattr("time.sleep", lambda _: sizes.add(sum(map(len, contents(tmp_path / "live").values()))))
    scenario = replace(SMALL, layout=layout, faults=FAULTS)
    write_run(tmp_path / "plain", scenario)
    write_run(tmp_path / "live", scenario, speed=Speed(data_s=0.001))
    assert contents(tmp_path / "live") == contents(tmp_path / "plain")
    assert len(sizes) > 20


def test_an_interrupted_run_ends_with_whole_records(tmp_path, monkeypatch):
    def interrupt(_):
        if any(contents(tmp_path / "live").values()):
            raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", interrupt)
    scenario = replace(SMALL, n_stripes=1)
    whole = write_run(tmp_path / "plain", scenario)[0].read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_run(tmp_path / "live", scenario, speed=Speed(data_s=0.001))
    assert list(contents(tmp_path / "live").values()) == [whole[: 4 * struct.unpack_from("<I", whole)[0]]]
