"""Each macro's values, against Polars and numpy on the simulator's truth."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from evio2arrow.engine.macros import all_macros
from evio2arrow.simulate import Fault
from tests import runs
from tests.runs import PERIOD, PERIOD_S

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_FRAMES, BINS, DEAD, HOT = 240, 6, (7, 1, 3), (9, 5, 2)
FAULTS = (Fault("lost", 50, 54), Fault("stop", 100, 160, roc=9, stream=1), Fault("silent", 180, roc=7, port=3))
SCENARIO = runs.scenario(
    n_frames=N_FRAMES, hits_per_frame=200, planted_rates={DEAD: 0, HOT: 40}, faults=FAULTS, n_stripes=2
)
ADDRESS = ["roc", "port", "channel"]
BIN = (pl.col("frame") * BINS // (N_FRAMES - 1)).clip(0, BINS - 1).alias("bin")


class Truth:
    def __init__(self, hits, slices):
        self.hits, self.slices = hits.with_columns(BIN), slices.with_columns(BIN)
        self.frames = self.hits.group_by("frame", "bin").len().sort("frame")
        self.live = self.slices.group_by("roc", "stream", "bin").len("n_live")

    def rates(self, *keys, hits=None):
        """By keys, of which `bin` may be one: hits, and the sum of each stream's rate."""
        stream = ["roc", "stream", *({"bin"} & set(keys))]
        live = self.live.group_by(stream).agg(pl.sum("n_live"))
        counts = (self.hits if hits is None else hits).group_by({*stream, *keys}).len().join(live, stream)
        return counts.group_by(keys).agg(pl.sum("len"), rate=(pl.col("len") / pl.col("n_live") / PERIOD_S).sum())

    def counts(self, *keys):
        return self.hits.group_by(keys).len()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    data, hits, slices = runs.simulated(tmp_path_factory.mktemp("macros"), SCENARIO)
    return data, Truth(hits, slices)


def dense(values, bins):
    return np.bincount(np.asarray(values), minlength=bins).tolist()


def channel_hits(truth, roc, port, channel):
    return truth.hits.filter(roc=roc, port=port, channel=channel)


def spectra(truth):
    is_full = (pl.col("charge") == 8191).sum().alias("full")
    return truth.hits.group_by(ADDRESS).agg(pl.len(), pl.sum("charge"), is_full)


EVENTS = "WITH own AS (SELECT *, 0 AS part, 0 AS first_event, 999 AS last_event FROM hits)"
EARLY = """WITH early AS (FROM frames WHERE frame < 40), early_scalers AS (FROM scalers WHERE frame < 40),
    cut AS (SELECT run, file, 0 AS part, 0 AS first_event, 19 AS last_event FROM inputs)"""
WIRES = "wires AS (SELECT 7 AS roc, 1 AS port, range AS channel, range + 100 AS strip FROM range(2))"
CASES = {
    "SELECT n_files, n_frames, n_hits, errors FROM totals()": lambda t: [(2, N_FRAMES - 4, t.hits.height, 0)],
    "SELECT n_frames, duration_s, live_time_s, rate_hz FROM live_time(tick_ns := 2)": lambda t: [
        (N_FRAMES - 4, 2 * N_FRAMES * PERIOD_S, 2 * (N_FRAMES - 4) * PERIOD_S, t.rates("roc")["rate"].sum() / 2)
    ],
    f"{EARLY} SELECT n_hits, rate_hz FROM live_time(source := 'early')": lambda t: [
        (n := t.hits.filter(pl.col("frame") < 40).height, n / 40 / PERIOD_S)
    ],
    "SELECT first_frame, last_frame, stride, missing_frames, n_stripes FROM frame_checks()": lambda _: [
        (0, 239, 1, 4, 2)
    ],
    "SELECT first_frame, n_frames, start_ns, end_ns FROM missing_times()": lambda _: [
        (first, 2, first * PERIOD, (first + 3) * PERIOD) for first in (50, 51)
    ],
    "SELECT frame, number, tick, epoch FROM placed('frames')": lambda t: [
        (n, n, n * PERIOD, 0) for n in t.frames["frame"]
    ],
    f"SELECT frame, bin, n_hits FROM run_frames(bins := {BINS})": lambda t: t.frames,
    f"SELECT frame, rate_bin(frame, 0, 239, {BINS}) FROM frames": lambda t: t.frames.drop("len"),
    f"SELECT bin, start_ns, n_frames FROM time_bins(bins := {BINS})": lambda t: [
        (bin, bin * 239 * PERIOD / BINS, n) for bin, n in t.frames.group_by("bin").len().rows()
    ],
    f"SELECT roc, stream, bin, n_live_frames, live_time_s FROM stream_frames(bins := {BINS})": lambda t: (
        t.live.with_columns(seconds=pl.col("n_live") * PERIOD_S)
    ),
    f"SELECT roc, stream, bin, n_hits FROM stream_hits(bins := {BINS})": lambda t: t.counts("roc", "stream", "bin"),
    f"SELECT bin, n_hits, rate_hz FROM rate_bins(bins := {BINS})": lambda t: t.rates("bin"),
    f"SELECT roc, bin, n_hits, rate_hz FROM rate_hist(bins := {BINS}) WHERE roc != 44": lambda t: t.rates("roc", "bin"),
    f"""WITH big AS (FROM hits WHERE charge > 300)
    SELECT roc, bin, n_hits, rate_hz FROM rate_hist(source := 'big', bins := {BINS}) WHERE roc != 44""": lambda t: (
        t.rates("roc", "bin", hits=t.hits.filter(pl.col("charge") > 300))
    ),
    f"SELECT roc, port, bin, n_hits[6] FROM binned_scalers(bins := {BINS})": lambda t: t.hits.group_by(
        "roc", "port", "bin"
    ).agg((pl.col("channel") == 5).sum()),
    f"""WITH counts AS (FROM binned_scalers(bins := {BINS}))
    SELECT unnest(range({BINS})), unnest(rate_hz) FROM rate_series('counts', bins := {BINS})
    WHERE roc = 9 AND port IS NULL""": (lambda t: t.rates("roc", "bin").filter(roc=9).select("bin", "rate")),
    "SELECT roc, n_hits, rate_hz FROM per_roc() WHERE module = 'fADC250'": lambda t: t.rates("roc"),
    "SELECT roc, port, n_hits FROM per_port() WHERE module_id = 0": lambda t: t.counts("roc", "port"),
    "SELECT n_words FROM module_words() WHERE module = module_name(0)": lambda t: [(t.hits.height,)],
    "SELECT n_banks, n_empty_banks FROM empty_banks() WHERE roc = 7 AND port = 3": lambda t: [
        (N_FRAMES - 4, N_FRAMES - 4 - t.hits.filter(roc=7, port=3)["frame"].n_unique())
    ],
    "SELECT roc, port, channel, n_hits FROM occupancy()": lambda t: t.counts(*ADDRESS),
    "SELECT charge, sum(n_hits) FROM charge_hist(bin_width := 2 * charge_step()) GROUP BY ALL": lambda t: t.counts(
        pl.col("charge") // 128 * 128
    ),
    "SELECT t_ns, sum(n_hits) FROM time_hist(bin_width_ns := time_step_ns()) GROUP BY ALL": lambda t: t.counts(
        pl.col("t_ns") // 1024 * 1024
    ),
    **{
        f"SELECT t_ns, sum(n_hits) FROM time_hist(bin_width_ns := {width}) GROUP BY ALL": (
            lambda t, width=width: t.counts(pl.col("t_ns") // width * width)
        )
        for width in (1000, 3072, 1 << 17)
    },
    "SELECT roc, time_sums(time_hist)[3] FROM spectra GROUP BY roc": lambda t: t.hits.group_by("roc").agg(
        (pl.col("t_ns") // 1024 == 2).sum()
    ),
    "SELECT bin, n_frames FROM hits_per_frame_hist(bins := 5)": lambda t: list(
        enumerate(np.histogram(t.frames["len"], 5, (0, t.frames["len"].max()))[0])
    ),
    "SELECT roc, port, channel, n_hits, charge_sum, n_overflows FROM count_spectra('hits_once') WHERE file LIKE '%0'": (
        lambda t: spectra(Truth(t.hits.filter(pl.col("frame") % 2 == 0), t.slices))
    ),
    f"{EVENTS} SELECT frame, roc, port, ch2 FROM count_scalers('own')": lambda t: t.hits.group_by(
        "frame", "roc", "port"
    ).agg((pl.col("channel") == 2).sum()),
    f"""{EARLY} SELECT roc, port, sum(n_words), sum(n_banks) FROM recount_ports('ports', 'cut', 'early_scalers')
    WHERE module_id = 0 GROUP BY ALL""": lambda t: (
        t.hits.filter(pl.col("frame") < 40).group_by("roc", "port").len().with_columns(n_banks=40)
    ),
    "SELECT roc, port, channel, n_hits, rate_hz, mean_charge FROM channels() WHERE n_hits > 0": lambda t: t.rates(
        *ADDRESS
    ).join(t.hits.group_by(ADDRESS).agg(pl.mean("charge")), ADDRESS),
    """WITH counts AS (FROM occupancy())
    SELECT roc, port, channel, (status = 'hot')::INT FROM channel_status('counts') WHERE status != 'ok'""": lambda _: [
        (*DEAD, 0),
        (*HOT, 1),
    ],
    """WITH now AS (FROM channels()), before AS (FROM channels(tick_ns := 4))
    SELECT roc, port, channel, ratio FROM channel_changes('now', 'before')""": lambda t: (
        t.counts(*ADDRESS).filter(pl.col("len") * 2 * np.log(25 / 16) >= 25).select(*ADDRESS, ratio=4)
    ),
    f"WITH {WIRES} SELECT strip, count(*) FROM with_cabling('wires') WHERE strip > 0 GROUP BY ALL": lambda t: [
        (100 + channel, channel_hits(t, 7, 1, channel).height) for channel in (0, 1)
    ],
    f"""WITH {WIRES}, plain AS (FROM channels())
    SELECT count(*) FROM cabled_channels('plain', 'wires') WHERE status = 'uncabled'""": lambda _: [(3 * 16 - 2,)],
    "SELECT roc, stream, first_frame, last_frame, n_frames FROM absent_streams()": lambda _: [(9, 1, 100, 159, 60)],
    f"SELECT roc, port, n_frames, round(tick / {PERIOD}) FROM silences()": lambda _: [(7, 3, 60, 180)],
    f"SELECT count, round(time_s / {PERIOD_S}) FROM findings() WHERE severity != 'info'": lambda _: [
        *((2, first) for first in (50, 51)),
        *((60, first) for first in (100, 180)),
    ],
    "SELECT absolute_ns(timestamp, t_ns, tick_ns := 4), slot(port) FROM hits WHERE port = 3": lambda t: t.hits.filter(
        port=3
    ).select(4 * pl.col("timestamp") + pl.col("t_ns"), slot=9),
    "SELECT seconds(1000, 65536, 4)": lambda _: [(0.262144,)],
    """WITH two AS (SELECT 7 AS roc, unnest([10, 30, 2]) AS n_hits, unnest([1, 2, 2]) AS live_time_s)
    SELECT n_hits, rate_hz, variance FROM summed_rates('two')""": lambda _: [(42, 26, 18)],
}


@pytest.mark.parametrize(
    "query", CASES, ids=lambda query: re.findall(r"(\w+)\(", query.rpartition("FROM ")[2] + query)[0]
)
def test_a_macro_gives_the_true_values(run, query):
    data, truth = run
    expected = CASES[query](truth)
    expected = sorted(expected.rows() if isinstance(expected, pl.DataFrame) else expected)
    assert expected
    np.testing.assert_allclose(np.array(sorted(data.sql(query).rows()), float), np.array(expected, float), rtol=1e-12)


def test_no_macro_is_left_untested():
    tests = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py"))
    assert [name for name in all_macros() if not re.search(rf"\b{name}\(", tests)] == []
