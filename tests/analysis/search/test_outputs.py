from dataclasses import replace

import awkward as ak
import polars as pl
import pytest
import uproot

import evio2arrow
from evio2arrow.analysis.search import events, time_order
from evio2arrow.engine import batch_output
from evio2arrow.simulate import Scenario, true_calibration, true_showers, write_run
from tests.build import DATA

pytestmark = pytest.mark.filterwarnings("ignore:Most events are chance")

RULE, WORDS = {"min_hits": 3, "window_ns": 100}, ["--min-hits", 3, "--window-ns", 100]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return evio2arrow.convert(DATA / "run791", tmp_path_factory.mktemp("dcrb") / "data", dcrb=True)


def test_a_pipe_gets_the_events_and_standard_error_the_summary(cli, data):
    result, found = cli("coincidences", data.path, *WORDS), data.coincidences(**RULE)
    assert pl.read_csv(result.stdout.encode()).equals(found)
    assert f"{found.height:,} events with {found['n_hits'].sum():,} hits start in" in result.stderr
    assert "of them are chance" in result.stderr
    assert cli("coincidences", data.path, "--min-hits", 99).stdout == ",".join(found.columns) + "\n"


@pytest.mark.parametrize("min_hits", [3, 99])
def test_a_tree_and_list_columns_hold_each_events_hits(cli, data, monkeypatch, min_hits):
    monkeypatch.setattr(batch_output, "GROUP_BYTES", 20_000)
    monkeypatch.setattr(time_order, "SPAN_HITS", 5_000)
    cli("coincidences", data.path, "--window-ns", 100, "--min-hits", min_hits, "--dcrb-window=-50:500", "-o", "e.root")
    rule = RULE | {"min_hits": min_hits, "dcrb_window": (-50, 500)}
    found, hits = data.coincidences(**rule), data.coincidences(**rule, hits=True)
    with uproot.open("e.root") as file:
        assert file["events"].classname == "TTree"
        tree = file["events"].arrays()
    for rows in (tree, ak.from_arrow(data.events(**rule))):
        assert {name: rows[name].tolist() for name in found.columns} == found.to_dict(as_series=False)
        assert ak.sum(rows.hit_charge, axis=1).tolist() == found["charge"].to_list()
        assert ak.num(rows.dcrb_roc).tolist() == found["n_dcrb_hits"].to_list()
        for module, prefix in enumerate(["hit", "dcrb"]):
            assert ak.flatten(rows[f"{prefix}_time_ns"]).tolist() == hits.filter(module_id=module)["time_ns"].to_list()


@pytest.mark.parametrize(("low", "high"), [(-50, 500), (100_000, 100_640), (-70_000, -69_000)])
def test_drift_chamber_hits_are_those_of_the_window_from_the_first_hit(data, monkeypatch, low, high):
    monkeypatch.setattr(time_order, "SPAN_HITS", 100)
    rule = {"window_ns": 3000, "min_hits": 8, "rocs": "ecal", "dcrb_window": f"{low}:{high}"}
    found, hits = data.coincidences(**rule), data.coincidences(**rule, hits=True).filter(module_id=1)
    expected = data.sql(
        f"""SELECT event, timestamp + t_ns, d.frame, roc, stream, port, channel FROM dcrb_hits AS d JOIN found
        ON timestamp + t_ns >= time_ns + {low} AND timestamp + t_ns < time_ns + {high}""",
        found=found,
    )
    assert sorted(hits["event", "time_ns", "frame", "roc", "stream", "port", "channel"].rows()) == sorted(
        expected.rows()
    )
    assert found["n_dcrb_hits"].sum() == hits["charge"].null_count() == expected.height > 0


def test_a_calibration_by_detector_finds_the_showers_and_their_energy(cli, tmp_path):
    scenario = Scenario(200, hits_per_frame=20, dcrb_words_per_frame=0, showers_per_frame=0.5)
    write_run("raw", scenario := replace(scenario, max_delay_ns=80, gain_spread=0.2))
    cli("convert", "raw", "-o", "data")
    table = pl.DataFrame(true_calibration(scenario)).with_columns(sector="roc", layer="port", component="channel")
    table.drop("t_offset_ns", "gain").write_csv("wires.csv")
    table.drop("roc", "port", "channel").write_csv("by_detector.csv")
    words = ["coincidences", "data", "--min-channels", 10, "--calibration", "by_detector.csv", "--cabling", "wires.csv"]
    found = pl.read_csv(cli(*words).stdout.encode())
    assert found.height == pytest.approx(len(true_showers(scenario)["shower"].unique()), abs=1)
    assert found["energy"].median() == pytest.approx(6000, rel=0.03)


def test_an_event_too_long_to_list_is_refused_and_still_counted(data, monkeypatch):
    monkeypatch.setattr(time_order, "SPAN_HITS", 100)
    monkeypatch.setattr(events, "MOST_HELD_HITS", 1000)
    assert data.coincidences(window_ns=10**6)["n_hits"].to_list() == [data.hits.collect().height]
    with pytest.raises(evio2arrow.Evio2ArrowError, match="shorter --window-ns"):
        data.events(window_ns=10**6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_energy": 1}, "column gain"),
        ({"min_channels": 0}, "min_channels"),
        ({"window_ns": 2.5}, "window_ns"),
        ({"dcrb_window": "500:-50"}, "FROM:TO"),
        ({"dcrb_window": "0:500"}, "convert --dcrb"),
        ({"window": 3}, "no option window"),
    ],
    ids=str,
)
def test_a_wrong_option_is_named(run791, options, cause):
    with pytest.raises(evio2arrow.Evio2ArrowError, match=cause):
        run791.events(**options)
