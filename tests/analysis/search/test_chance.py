import re
import warnings
from dataclasses import replace

import pytest

import evio2arrow
from evio2arrow.analysis.search import time_order
from evio2arrow.analysis.search.run import Search
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.simulate import Scenario, write_run

pytestmark = pytest.mark.filterwarnings("ignore:Most events are chance")

NOISE = Scenario(n_frames=60, dcrb_words_per_frame=0, n_stripes=1)


def converted(folder, **changes):
    write_run(folder / "raw", replace(NOISE, **changes))
    return evio2arrow.convert(folder / "raw", folder / "data")


@pytest.fixture(scope="module")
def uniform(tmp_path_factory):
    return converted(tmp_path_factory.mktemp("uniform"))


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return converted(tmp_path_factory.mktemp("real"), real_rates=True)


@pytest.mark.parametrize("rates", ["uniform", "real"])
@pytest.mark.parametrize(
    "rule",
    [
        {},
        pytest.param({"window_ns": 64}, id="events merge"),
        {"min_hits": 13},
        {"min_channels": 25},
        {"fixed_bins": True, "min_hits": 9, "min_channels": 9},
        {"rocs": "ecal", "min_hits": 3},
    ],
    ids=str,
)
def test_on_noise_the_estimate_is_within_a_fifth_of_the_count(request, rates, rule):
    """The tally's own figure never exceeds the count, so the estimate is taken before that limit."""
    search = Search(request.getfixturevalue(rates)._source(), Trigger(**rule), with_hits=False)
    assert sum(events.size for events in search.events()) > 100
    assert search.n_expected == pytest.approx(search.n_events, rel=0.2)


def test_the_warning_names_the_busy_crates_and_choices_that_help(real, monkeypatch):
    monkeypatch.setattr(time_order, "SPAN_HITS", 20_000)
    with pytest.warns(UserWarning, match=r"are from ROC 29, 84\. Try --rocs 7,9,25,27, --min-hits") as caught:
        tally = real.search()
    (message,) = (str(warning.message) for warning in caught)
    assert int(re.search(r"first ([\d,]+)", message)[1].replace(",", "")) < tally.n_events / 10
    assert real.search(min_hits=int(re.search(r"--min-hits (\d+)", message)[1])).n_events < tally.n_events / 100


@pytest.mark.parametrize("showers_per_frame", [1, 400])
def test_true_events_are_not_chance_and_give_no_warning(tmp_path, showers_per_frame):
    data = converted(tmp_path, hits_per_frame=200, showers_per_frame=showers_per_frame)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tally = data.search()
    assert tally.n_chance < 0.01 * tally.n_events


def test_beside_true_events_the_estimate_is_that_of_the_noise_alone(tmp_path):
    noise = converted(tmp_path / "noise", hits_per_frame=2500).search()
    mixed = converted(tmp_path / "mixed", hits_per_frame=2500, showers_per_frame=20).search()
    assert mixed.n_chance == pytest.approx(noise.n_events, rel=0.2)
    assert mixed.n_events > 1.5 * noise.n_events


def test_hot_channels_are_found_and_left_out(tmp_path):
    data = converted(tmp_path, hits_per_frame=600, planted_rates={(7, 3, 12): 2000})
    with pytest.warns(UserWarning, match="--exclude hot"):
        data.search(min_hits=3)
    hits = data.coincidences(min_hits=1, exclude="hot", hits=True)
    assert hits.height == data.sql("SELECT count(*) FROM hits WHERE (roc, port, channel) != (7, 3, 12)").item()
