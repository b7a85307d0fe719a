"""Each simulated fault gives its one alarm, which clears; and a healthy run gives none."""

from contextlib import closing
from dataclasses import replace
from itertools import groupby

import pytest

import evio2arrow
from evio2arrow.simulate import Fault, Scenario, true_hits, write_run
from evio2arrow.simulate.scenario import FRAME_NS, RUN_791_CRATES

CRATES = tuple(crate for crate in RUN_791_CRATES if crate.roc in (7, 9, 25, 44))
RUN = Scenario(n_frames=2400, crates=CRATES, hits_per_frame=150, dcrb_words_per_frame=30, frames_per_window=300)


def watched(tmp_path, scenario, **options):
    write_run(tmp_path / "raw", scenario)
    return list(evio2arrow.watch(tmp_path / "raw", tmp_path / "out", stop_after_idle=0, **options))


def named(update):
    return [(alarm.name, alarm.roc, alarm.port, alarm.channel) for alarm in update.alarms]


def course(updates):
    """The alarms, whenever they change."""
    return [alarms for alarms, _ in groupby(map(named, updates))]


def lasting(kind, **where):
    return Fault(kind, 800, 1500, **where)


@pytest.mark.parametrize(
    ("fault", "alarm"),
    [
        (lasting("silent", roc=9), ("silent_crate", 9, None, None)),
        (lasting("silent", roc=44), ("silent_crate", 44, None, None)),
        (lasting("silent", roc=7, port=3), ("silent_board", 7, 3, None)),
        (lasting("hot", roc=25), ("hot_crate", 25, None, None)),
        (lasting("hot", roc=7, port=3), ("hot_board", 7, 3, None)),
        (lasting("hot", roc=7, port=3, channel=12), ("hot_channel", 7, 3, 12)),
        (lasting("trip"), ("beam_trip", None, None, None)),
        (lasting("stop", roc=9), ("stopped_crate", 9, None, None)),
        (lasting("stop", roc=9, stream=1), ("stopped_stream", 9, None, None)),
    ],
    ids=lambda value: value[0],
)
def test_one_cause_gives_one_alarm_which_clears(tmp_path, fault, alarm):
    assert course(watched(tmp_path, replace(RUN, faults=(fault,), n_frames=3000))) == [[], [alarm], []]


def test_a_channel_that_dies_is_named(tmp_path):
    scenario = replace(RUN, planted_rates={(7, 3, 12): 2}, faults=(Fault("silent", 1200, roc=7, port=3, channel=12),))
    assert course(watched(tmp_path, scenario)) == [[], [("silent_channel", 7, 3, 12)]]


def test_the_only_crate_is_named_when_it_falls_silent(tmp_path):
    scenario = replace(RUN, crates=CRATES[:1], faults=(Fault("silent", 2200, roc=7),))
    assert course(watched(tmp_path, scenario)) == [[], [("silent_crate", 7, None, None)]]


@pytest.mark.parametrize("layout", ["stripes", "capture", "bare_banks", "split_frames", "live_files"])
def test_late_frames_and_lagging_streams_are_no_loss(tmp_path, layout):
    scenario = replace(RUN, n_frames=900, layout=layout, hits_per_frame=20, showers_per_frame=1)
    updates = watched(tmp_path, scenario)
    assert course(updates) == [[]]
    final = updates[-1]
    assert (final.n_frames, final.n_hits, final.n_lost_frames) == (900, len(true_hits(scenario)), 0)


@pytest.mark.parametrize(("n_lost", "alarms"), [(2, []), (3, ["frame_loss"])])
def test_loss_is_an_alarm_above_one_frame_in_a_thousand(tmp_path, n_lost, alarms):
    final = watched(tmp_path, replace(RUN, hits_per_frame=5, faults=(Fault("lost", 500, 500 + n_lost),)))[-1]
    assert ([alarm.name for alarm in final.alarms], final.n_lost_frames) == (alarms, n_lost)


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (Fault("lost", 200, 230), "frame_loss"),
        (Fault("damage", 200, 230), "damage"),
        (Fault("restart", 200), "restart"),
    ],
)
def test_an_event_is_an_alarm_for_the_last_seconds(tmp_path, fault, name):
    """With such long ticks, the run lasts half a minute."""
    updates = watched(tmp_path, replace(RUN, hits_per_frame=5, faults=(fault,)), tick_ns=200)
    assert course(updates) == [[], [(name, None, None, None)], []]


def test_what_never_worked_is_an_alarm_only_against_a_good_run(tmp_path):
    good = evio2arrow.convert(write_run(tmp_path / "good", replace(RUN, n_frames=400)), tmp_path / "good.parquet")
    broken = replace(RUN, n_frames=400, seed=1, faults=(Fault("silent", roc=25),))
    assert course(watched(tmp_path / "alone", broken)) == [[]]
    updates = watched(tmp_path / "compared", broken, against=tmp_path / "good.parquet")
    assert good.runs == [791]
    assert named(updates[-1]) == [("silent_crate", 25, None, None)]


@pytest.mark.parametrize("fault", [Fault("silent", 0, 800, roc=9), Fault("trip", 0, 800)])
def test_what_comes_to_life_is_not_hot(tmp_path, fault):
    assert course(watched(tmp_path, replace(RUN, faults=(fault,)))) == [[]]


def test_rates_are_hits_over_the_live_time_of_the_last_seconds(tmp_path):
    scenario = replace(RUN, faults=(Fault("hot", 0, 1000, roc=7), Fault("lost", 2000, 2200)))
    rocs = true_hits(scenario).select(["roc", "frame"]).to_pydict()
    final = watched(tmp_path, scenario, last=1000 * FRAME_NS * 1e-9)[-1]
    for roc in (7, 9, 25):
        n_hits = sum(each == roc and frame >= 1400 for each, frame in zip(*rocs.values(), strict=True))
        assert final.rates_hz[roc] == pytest.approx(n_hits / (800 * FRAME_NS * 1e-9), rel=0.01)
    assert list(final.word_rates_hz) == [44]


def test_ten_healthy_minutes_raise_no_alarm(tmp_path):
    """With such long ticks, the run lasts that long."""
    updates = watched(tmp_path, replace(RUN, hits_per_frame=30, showers_per_frame=0.5), tick_ns=4000)
    assert (course(updates), updates[-1].n_frames) == ([[]], RUN.n_frames)


@pytest.mark.parametrize(("tick_ns", "alarms"), [(50, []), (500, ["stopped_stripe"])], ids=["by 2 s", "by 20 s"])
def test_a_stripe_that_lags_is_no_loss(tmp_path, tick_ns, alarms):
    paths = write_run(tmp_path / "raw", replace(RUN, n_frames=1200, hits_per_frame=10, cut_tails=False))
    whole = paths[1].read_bytes()
    paths[1].write_bytes(whole[: len(whole) // 2])
    with closing(evio2arrow.watch(tmp_path / "raw", tmp_path / "out", tick_ns=tick_ns)) as updates:
        next(update for update in updates if update.n_frames > 1000 and not update.unread_bytes)
        assert [alarm.name for alarm in next(updates).alarms] == alarms
        with paths[1].open("ab") as file:
            file.write(whole[len(whole) // 2 :])
        final = next(update for update in updates if update.n_frames == 1200)
    assert (final.alarms, final.n_lost_frames) == ([], 0)
