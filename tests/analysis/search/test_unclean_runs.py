import random
import warnings
from dataclasses import replace

import polars as pl
import pytest

import evio2arrow
from evio2arrow.analysis.search import time_order
from evio2arrow.simulate import Crate, Fault, Scenario, true_hits, write_run
from tests.analysis.search.plain_loop import FRAME_NS, Hit, assert_as_plain_loop
from tests.build import COLUMNS, DATA, frame, random_streams, sro_bytes, write

pytestmark = pytest.mark.filterwarnings("ignore:Most events are chance", "ignore::evio2arrow.DataWarning")

CRATES = (Crate(7, ((1, 3), (2,))), Crate(9, ((1,),)), Crate(25, ((4,),)))
SMALL = Scenario(n_frames=120, crates=CRATES, hits_per_frame=24, dcrb_words_per_frame=0, frames_per_record=3)
RULE = {"window_ns": 6000, "min_hits": 4}  # so many events cross the frames' edges


def placed_hits(scenario):
    """Within an epoch, the clock should have gone on from its first frame."""
    first = pl.col("elapsed_frames").arg_min()
    start = (pl.col("timestamp") - pl.col("elapsed_frames") * FRAME_NS).get(first).over("epoch")
    truth = pl.DataFrame(true_hits(scenario, epochs=True))
    tick = (start + pl.col("elapsed_frames") * FRAME_NS).alias("tick")
    return [Hit(*row) for row in truth.select("epoch", "elapsed_frames", tick, *COLUMNS).rows()]


def converted(folder, scenario):
    write_run(folder / "raw", scenario)
    return evio2arrow.convert(folder / "raw", folder / "data")


@pytest.mark.parametrize("seed", range(12))
def test_restarts_overlaps_dropouts_and_stripes_give_the_true_events(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(time_order, "SPAN_HITS", dice.choice([30, 1000]))
    faults = [
        Fault(dice.choice(["restart", "clock_restart"]), dice.randrange(50, 70)),
        Fault("stop", dice.randrange(40), dice.randrange(41, 120), roc=9),
        Fault(dice.choice(["lost", "missing"]), 30, dice.randrange(31, 36)),
        Fault(dice.choice(["odd_frame", "odd_timestamp"]), dice.randrange(90, 100)),
    ]
    scenario = replace(SMALL, seed=seed, n_stripes=dice.choice([1, 2, 4]), faults=tuple(dice.sample(faults, 3)))
    paths = write_run(tmp_path / "raw", scenario)
    blocks = paths[0].read_bytes()
    if seed % 2:  # a further file has all but the first block again
        write(tmp_path / "raw" / scenario.file_name(9), blocks[4 * int.from_bytes(blocks[:4], "little") :])
    data = evio2arrow.convert(tmp_path / "raw", tmp_path / "data")
    assert assert_as_plain_loop(data, placed_hits(scenario), **RULE, fixed_bins=seed % 3 == 0)


def test_a_stuck_clock_piles_nothing_up(tmp_path):
    scenario = replace(SMALL, faults=(Fault("stuck_clock", 40),))
    assert assert_as_plain_loop(converted(tmp_path, scenario), placed_hits(scenario), **RULE)


@pytest.mark.parametrize("layout", ["capture", "bare_banks", "split_frames", "live_files"])
def test_a_frame_is_all_its_slices(tmp_path, layout):
    scenario = replace(SMALL, layout=layout, frames_per_window=50)
    data = converted(tmp_path, scenario)
    events = assert_as_plain_loop(data, placed_hits(scenario), **RULE)
    tally = data.search(**RULE)
    assert (tally.n_frames, tally.n_event_frames) == (120, len({event[0][1].frame for event in events}))


@pytest.mark.parametrize("seed", range(5))
def test_a_selection_gives_the_events_of_a_conversion_of_only_that(tmp_path, seed):
    dice = random.Random(seed)
    frames = {number: random_streams(dice) for number in range(40)}
    numbers, rocs = sorted({*range(10, 20), *dice.sample(range(40), 15)}), dice.choice([[7], [300], [7, 300]])
    only = {number: [stream for stream in frames[number] if stream.roc in rocs] for number in numbers}
    for name, held in (("all", frames), ("only", only)):
        write(tmp_path / name / "sro_000005.evio.00000", sro_bytes([frame(*pair) for pair in held.items()]))
    whole, part = (evio2arrow.convert(tmp_path / name, tmp_path / f"{name}.parquet") for name in ("all", "only"))
    for hits in (False, True):
        found = whole.select(frames=numbers, rocs=rocs).coincidences(**RULE, hits=hits)
        assert found.height
        assert sorted(found.rows()) == sorted(part.coincidences(**RULE, hits=hits).rows())


def test_a_search_across_crates_says_when_their_clocks_differ(tmp_path):
    data = evio2arrow.convert(DATA / "streams/offset_counters", tmp_path / "data")
    rocs = data.checks.filter(name="roc_clock_offset").collect()["roc"]
    with pytest.warns(UserWarning, match=f"the clock of ROC .*{rocs[0]}.* differs"):
        data.search()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*clock")
        data.search(rocs=rocs[0])
