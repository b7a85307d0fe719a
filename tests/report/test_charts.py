import numpy as np
import polars as pl
import pytest

from evio2arrow.errors import NotInDataError, UsageError
from tests.build import Stream, frame, hit
from tests.report.runs import DEAD, HOT, ONE_HIT, PERIOD_S, columns_of, convert_frames, steady

CHOICES = [(), (9,), (7, 3), HOT]


def chosen(truth, choice):
    return truth.filter(True, **dict(zip(("roc", "port", "channel"), choice, strict=False)))


@pytest.fixture(scope="module")
def stats(planted):
    return planted.stats()


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_histograms_count_the_true_hits(stats, truth, choice):
    hits = chosen(truth, choice)
    sizes = np.bincount(hits["frame"], minlength=40)
    for plot, values in [(stats.plot_charge, hits["charge"]), (stats.plot_time, hits["t_ns"])]:
        drawn = columns_of(plot(*choice))
        assert drawn["value"] == np.histogram(values, [*drawn["low"], drawn["high"][-1]])[0].tolist()
    drawn = columns_of(stats.plot_hits_per_frame(*choice))
    assert drawn["value"] == np.histogram(sizes, [*drawn["low"], drawn["high"][-1]])[0].tolist()


@pytest.mark.parametrize(("method", "column", "width"), [("plot_charge", "charge", 10), ("plot_time", "t_ns", 4096)])
def test_a_board_goes_by_its_slot_too_and_bins_take_a_width(stats, truth, method, column, width):
    drawn = columns_of(getattr(stats, method)(7, slot=9, bin_width=width))
    assert drawn["high"][0] == width
    assert drawn["value"] == np.bincount(chosen(truth, (7, 3))[column] // width, minlength=len(drawn["low"])).tolist()


def test_the_maps_count_the_true_hits_and_mark_what_was_planted(planted, truth):
    ports = pl.DataFrame(columns_of(planted.plot_occupancy()))
    fired = ports.filter(pl.col("n_hits") > 0).select("roc", "port", "n_hits")
    assert sorted(fired.rows()) == sorted(truth.group_by("roc", "port").len().rows())
    assert ports.filter(n_hot=1).select("roc", "port", "slot").rows() == [(7, 3, 9)]
    channels = pl.DataFrame(columns_of(planted.plot_occupancy(9)))
    assert channels.filter(pl.col("status") != "ok").select("roc", "port", "channel").rows() == [DEAD]


def test_a_frame_shows_its_hits(planted, truth):
    names = ["port", "channel", "t_ns", "charge"]
    drawn = pl.DataFrame(columns_of(planted.plot_frame(17, roc=25)))
    assert sorted(drawn[names].rows()) == sorted(truth.filter(frame=17, roc=25)[names].rows())


def test_charts_are_valid_and_can_stand_side_by_side(stats):
    rates = stats.plot_rate(7) | stats.plot_rate(9)
    spec = (rates & stats.plot_occupancy() & stats.plot_occupancy(*HOT) & stats.plot_frame(0, *HOT)).to_dict()
    assert len(spec["datasets"]) == 5
    assert spec["vconcat"][-1]["title"]["subtitle"] == "Run 791, ROC 7, port 3 (slot 9), channel 12"


def test_a_channels_rate_is_over_its_own_streams_live_time(tmp_path):
    second = Stream(7, {2: [hit(5, 8, 100)] * 3}, stream=2)
    data = convert_frames(tmp_path, [frame(n, [ONE_HIT, second] if n % 2 or n > 20 else [ONE_HIT]) for n in range(40)])
    stats = data.stats(rate_bins=4)
    assert columns_of(stats.plot_rate(7, 2, 5))["value"] == pytest.approx([3 / PERIOD_S] * 4, rel=1e-3)
    assert columns_of(stats.plot_rate())["value"] == pytest.approx([4 / PERIOD_S] * 4, rel=1e-3)


@pytest.mark.parametrize("numbers", [range(2), range(30), range(1, 200, 4), range(300)], ids=str)
def test_a_run_with_few_frames_has_no_false_gaps(tmp_path, numbers):
    drawn = columns_of(convert_frames(tmp_path, steady(numbers)).plot_rate())
    assert drawn["value"] == pytest.approx([1 / PERIOD_S] * len(drawn["low"]), rel=1e-3)
    assert drawn["gap_low"] == []


@pytest.mark.parametrize("first", [0, 2**32 - 100], ids=["plain", "the gap starts where the numbers wrap"])
def test_missing_frames_are_blank_and_marked_even_if_they_fill_no_bin(tmp_path, first):
    steps = [*range(100), *range(200, 400), *range(401, 600)]
    frames = [frame((first + step) % 2**32, [ONE_HIT], step * 65536) for step in steps]
    drawn = columns_of(convert_frames(tmp_path, frames).plot_rate())
    assert drawn["gap_low"] == pytest.approx([100 * 65536, 400 * 65536])
    assert drawn["gap_high"] == pytest.approx([200 * 65536, 401 * 65536])
    edges = zip(drawn["low"], drawn["high"], strict=True)
    assert [rate is None for rate in drawn["value"]] == [
        low > 99 * 65536 and high <= 200 * 65536 for low, high in edges
    ]


def test_a_restart_is_marked_at_its_time_in_the_run_also_in_a_selection(tmp_path):
    data = convert_frames(tmp_path, steady([*range(1000, 1100), *range(50)]))
    assert columns_of(data.plot_rate())["restart"] == [100 * 65536]
    late = columns_of(data.select(time=(80 * PERIOD_S, None)).plot_rate())
    assert (late["low"][0], late["restart"]) == (80 * 65536, [100 * 65536])


@pytest.mark.parametrize(
    ("method", "arguments", "error", "words"),
    [
        ("plot_rate", {"roc": 8}, NotInDataError, "no ROC 8. It has: 7, 9"),
        ("plot_charge", {"port": 3}, UsageError, "a port its ROC"),
        ("plot_charge", {"roc": 7, "slot": 11}, NotInDataError, "ROC 7 has no slot 11"),
        ("plot_charge", {"roc": 7, "port": 3, "slot": 9}, UsageError, "in the place of a port"),
        ("plot_charge", {"bin_width": 0}, UsageError, "from 1 to 8,192"),
        ("plot_time", {"bin_width": 10}, UsageError, "in steps of 4"),
        ("plot_frame", {"frame": 40}, NotInDataError, "no frame 40. Its frames are between 0 and 39"),
        ("plot_frame", {"frame": 0, "roc": 7, "port": 17}, NotInDataError, "ROC 7 has no port 17"),
    ],
)
def test_what_is_not_in_the_run_is_named(planted, method, arguments, error, words):
    with pytest.raises(error, match=words):
        getattr(planted, method)(**arguments)


def test_a_notebook_shows_the_totals_and_keeps_names_as_text(tmp_path):
    data = convert_frames(tmp_path / "<b>", steady(range(1234)))
    for html in (data._repr_html_(), data.stats()._repr_html_()):
        assert ">1,234<" in html
        assert "&lt;b&gt;" in html
        assert "<b>" not in html
