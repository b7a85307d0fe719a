"""`check` knows a detector that falls silent from one that is only quiet."""

import pytest

from evio2arrow.simulate import Fault, Scenario
from tests import runs
from tests.runs import PERIOD_S

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CASES = {
    "a crate falls silent": ([Fault("silent", 60, roc=9)], [("silent_crate", 9, None, 60)]),
    "a crate is silent for a while": ([Fault("silent", 30, 70, roc=7)], [("silent_crate", 7, None, 30)]),
    "a crate is silent throughout": ([Fault("silent", roc=9)], [("silent_crate", 9, None, 0)]),
    "a board falls silent": ([Fault("silent", 60, roc=7, port=3)], [("silent_board", 7, 3, 60)]),
    "all fall silent": ([Fault("trip", 60, factor=0)], [("silent_run", None, None, 60)]),
    "a board may be uncabled": ([Fault("silent", roc=7, port=3)], []),
    "a beam trip": ([Fault("trip", 30, 90)], []),
}


@pytest.mark.parametrize("case", CASES)
def test_a_silence_is_named_once_with_its_place_and_time(tmp_path, case):
    faults, expected = CASES[case]
    verdict = runs.simulated(tmp_path, runs.scenario(faults=tuple(faults), hits_per_frame=100))[0].check()
    found = [(row["name"], row["roc"], row["port"], round(row["time_s"] / PERIOD_S)) for row in verdict.concerns]
    assert (found, verdict.ok, "silent" in verdict.headline) == (expected, True, bool(expected))


@pytest.mark.parametrize(
    "changes", [{"hits_per_frame": 0.3}, {"hits_per_frame": 1, "showers_per_frame": 0.05}], ids=str
)
def test_a_quiet_run_has_no_silence(tmp_path, changes):
    assert runs.concerns(runs.simulated(tmp_path, runs.scenario(n_frames=2000, **changes))[0]) == []


def test_a_run_with_no_hits_says_so(tmp_path):
    data, _, _ = runs.simulated(tmp_path, runs.scenario(faults=(Fault("trip", factor=0),)))
    assert data.check().headline == "OK, with 1 warning (no hits)"


def test_in_a_short_run_channels_with_no_hit_are_quiet_and_not_dead(tmp_path):
    data, hits, _ = runs.simulated(tmp_path, Scenario(n_frames=6, hits_per_frame=300, dcrb_words_per_frame=0))
    counts = dict(data.channels()["status"].value_counts().rows())
    assert "dead" not in counts
    assert counts["quiet"] + counts["silent board"] == 88 * 16 - hits.select("roc", "port", "channel").n_unique()
