import random

import polars as pl
import pytest

import evio2arrow
from evio2arrow.analysis.search import hit_groups, time_order
from evio2arrow.decode import payloads
from tests.analysis.search.plain_loop import Hit, assert_as_plain_loop, plain_loop
from tests.build import Stream, frame, hit, sro_bytes, true_rows, write

pytestmark = pytest.mark.filterwarnings("ignore:Most events are chance", "ignore::evio2arrow.DataWarning")

EXCLUDED = {(7, 1, 0), (9, 2, 1)}


def convert(folder, frames, n_stripes=1):
    """`frames` has each frame's number, timestamp and streams. The hits are placed as in a clean run."""
    for stripe in range(n_stripes):
        events = [frame(number, streams, tick) for number, tick, streams in frames[stripe::n_stripes]]
        write(folder / f"raw/sro_000005.evio.{stripe:05d}", sro_bytes(events, per_block=1))
    hits = [
        Hit(0, at, tick, *row) for at, (n, tick, streams) in enumerate(frames) for row in true_rows(n, streams, tick)
    ]
    return evio2arrow.convert(folder / "raw", folder / "out"), hits


def crowded_edges(dice):
    """Most hits are near the frame's ends, so events cross them, and many times are equal."""

    def words():
        times = [dice.choice([0, 65512, 65512, 0, 30000]) + 4 * dice.randrange(6) for _ in range(dice.randrange(4))]
        return [hit(dice.randrange(3), t_ns, dice.randrange(1, 200)) for t_ns in times]

    return [Stream(roc, {1: words(), 2: words()}) for roc in (7, 9, 25)]


CLOCKS = {
    "steady": lambda index: (index, index * 65536),
    "late, beyond exact doubles": lambda index: (index + 10, (1 << 60) + 1 + index * 65536),
    "overlapping": lambda index: (index, index * 30000),
    "wrapping": lambda index: ((index - 9) % 2**32, index * 65536),
    "one stray": lambda index: (index, (1 << 60) if index == 5 else index * 65536),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("n_stripes", [1, 4])
def test_random_runs_equal_a_plain_loop(tmp_path, monkeypatch, clock, n_stripes):
    dice = random.Random(f"{clock} {n_stripes}")
    monkeypatch.setattr(payloads, "MIN_GROUP_ROWS", dice.choice([1, 1000]))
    monkeypatch.setattr(hit_groups, "CHUNK_ITEMS", 17)
    data, hits = convert(tmp_path, [(*CLOCKS[clock](index), crowded_edges(dice)) for index in range(30)], n_stripes)
    if clock == "one stray":
        hits = [one._replace(tick=one.place * 65536) for one in hits]
    exclude = write(tmp_path / "hot.csv", b"rocid,slot,channel\n7,10,0\n9,13,1\n")
    for fixed_bins in (False, True):
        monkeypatch.setattr(time_order, "SPAN_HITS", dice.choice([1, 50]))
        assert assert_as_plain_loop(data, hits, fixed_bins=fixed_bins)
    choices = {
        "window_ns": [1, 8, 20, 33, 100_000],
        "min_hits": [1, 2, 3, 9, 40],
        "min_channels": [1, 1, 3, 8],
        "fixed_bins": [False, False, True],
        "rocs": [None, [7, 25], [9]],
        "min_charge": [0, 100],
        "exclude": [None, exclude],
        "tick_ns": [1, 4],
    }
    for _ in range(2):
        settings = {name: dice.choice(values) for name, values in choices.items()}
        assert_as_plain_loop(data, hits, excluded=EXCLUDED, **settings)


@pytest.mark.parametrize("seed", range(8))
def test_calibrated_runs_equal_a_plain_loop(tmp_path, monkeypatch, seed):
    """Offsets move hits across the edges of frames, some by more than a frame. Gains are exact in binary."""
    dice = random.Random(seed)
    monkeypatch.setattr(time_order, "SPAN_HITS", dice.choice([1, 50, 1000]))
    data, hits = convert(tmp_path, [(n, n * 65536, crowded_edges(dice)) for n in range(20)], dice.choice([1, 4]))
    known = sorted({one.address for one in hits})[1:]
    offsets = {key: dice.randrange(-60, 60) / 4 + dice.choice([0, 0, 0, 65536, -131072]) for key in known}
    gains = {key: dice.randrange(1, 9) / 4 for key in known}
    lines = [f"{roc},{port},{ch},{offsets[roc, port, ch]},{gains[roc, port, ch]}\n" for roc, port, ch in known]
    table = write(tmp_path / "c.csv", "".join(["roc,port,channel,t_offset_ns,gain\n", *lines]).encode())
    settings = {"fixed_bins": seed % 2 == 1, "window_ns": dice.choice([20, 32]), "min_energy": dice.choice([None, 40])}
    with pytest.warns(UserWarning, match="no t_offset_ns for 79 of the 96 channels searched.*no gain for 79"):
        assert assert_as_plain_loop(data, hits, offsets, gains, calibration=table, min_hits=4, **settings)


def test_a_frame_that_comes_again_with_other_hits_coincides_with_no_other(tmp_path):
    def ends(charge):
        return [Stream(7, {1: [hit(n, t_ns, charge) for t_ns in (0, 65532) for n in range(3)]})]

    frames = [(n, n * 65536, ends(1)) for n in range(12)]
    data, _ = convert(tmp_path, [*frames[:6], (5, 5 * 65536, ends(100)), *frames[6:]])
    assert data.coincidences().select("frame", "charge").rows() == [(n, 6) for n in range(11)]
    apart = data.coincidences(min_hits=3).filter(pl.col("charge") > 6)
    assert apart.select("frame", "time_ns", "charge").rows() == [(5, 5 * 65536, 300), (5, 5 * 65536 + 65532, 300)]


def test_frames_whose_counter_and_clock_both_stand_still_do_not_pile_up(tmp_path):
    dice = random.Random(0)
    data, hits = convert(tmp_path, [(min(n, 19), min(n, 19) * 65536, crowded_edges(dice)) for n in range(30)])
    expected = plain_loop([one._replace(epoch=max(one.place, 19)) for one in hits], {}, {}, (), min_hits=3)
    found = data.coincidences(min_hits=3).select("time_ns", "n_hits")
    assert found.rows() == [(event[0][0], len(event)) for event in expected]


def test_events_cross_frames_parts_and_stripes(tmp_path, monkeypatch):
    for name in ("MIN_PART_BYTES", "MAX_PART_BYTES"):
        monkeypatch.setattr(f"evio2arrow.pipeline.evio_input.{name}", 512)
    monkeypatch.setattr(time_order, "SPAN_HITS", 1)
    ends = [Stream(7, {1: [hit(0, 0, 1)] * 3 + [hit(0, 65532, 10)] * 3})]
    for n_stripes in (1, 2):
        data, _ = convert(tmp_path / str(n_stripes), [(n, n * 65536, ends) for n in range(24)], n_stripes)
        assert len(list(tmp_path.glob(f"{n_stripes}/out/hits/*/*/*.parquet"))) > 2 * n_stripes
        assert data.coincidences().rows() == [(5, n, n * 65536 + 65532, 4, 6, 33, n, 1, 0, n + 1) for n in range(23)]
    assert data.coincidences(fixed_bins=True).is_empty()
    assert data.coincidences(window_ns=10**6).rows() == [(5, 0, 0, 24 * 65536 - 4, 144, 24 * 33, 0, 1, 0, 23)]


@pytest.mark.parametrize(
    ("times", "events"),
    [
        pytest.param([0, 4, 28], [(0, 28, 3)], id="inside the window"),
        pytest.param([0, 4, 32], [], id="the window's length is too long"),
        pytest.param([0, 0, 28, 56, 56], [(0, 56, 5)], id="groups that share one hit"),
        pytest.param([0, 0, 0, 32, 32, 32], [(0, 0, 3), (32, 0, 3)], id="groups that only touch"),
        pytest.param([], [], id="no hits"),
    ],
)
def test_the_rule(tmp_path, times, events):
    data, _ = convert(tmp_path, [(0, 0, [Stream(7, {1: [hit(0, time, 1) for time in times]})])])
    found = data.coincidences(min_hits=3)
    assert found.columns == "run frame time_ns duration_ns n_hits charge event n_channels epoch last_frame".split()  # noqa: SIM905
    assert found.select("time_ns", "duration_ns", "n_hits").rows() == events


def test_crates_go_by_name_and_absent_ones_are_pointed_out(run791):
    ecal = run791.coincidences(rocs=[7, 25], min_hits=2)
    assert ecal.height
    assert run791.coincidences(rocs="ECAL", min_hits=2).equals(ecal)
    with pytest.warns(UserWarning, match="no fADC250 in ROC 1, 44"):
        assert run791.coincidences(rocs="1,7,25,44", min_hits=2).equals(ecal)


def test_slots_and_absolute_times(run791):
    slots = run791.sql("SELECT slot(range) FROM range(18)").to_series().to_list()
    assert slots == [None, 10, 13, 9, 14, 8, 15, 7, 16, 6, 17, 5, 18, 4, 19, 3, 20, None]
    times = run791.sql(f"SELECT absolute_ns({2**60 + 1}, 8, tick_ns := 4.0), absolute_ns(10, 4, tick_ns := 2.5)")
    assert (times.row(0), times.dtypes) == ((2**62 + 12, 29), [pl.Int64] * 2)


def test_a_timestamp_beyond_int64_names_its_frame(tmp_path):
    data, _ = convert(tmp_path, [(3, 1 << 62, [Stream(7, {1: [hit(0, 0, 1)]})])])
    with pytest.raises(evio2arrow.Evio2ArrowError, match="frame 3 has timestamp"):
        data.coincidences(tick_ns=4)
