import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import evio2arrow
from evio2arrow import dumps
from evio2arrow.decode.dumps import arrays as array_dumps
from evio2arrow.decode.dumps import hits as hit_dumps
from evio2arrow.errors import InputError
from evio2arrow.pipeline import dump_input
from evio2arrow.pipeline.inputs import find_inputs
from evio2arrow.store.location import Local
from tests.build import DATA

SAMPLES = DATA / "dumps"
TELESCOPE = {"telescope_name": "CHORDTelescope", "seq_length_nsec": 5120, "gps_time_enabled": True}
ROW = {"run": 5, "file": "f", "timestamp": 0, "errors": 0, "warnings": 0, "n_ais_entries": 0, "n_ais_distinct": 0}

pytestmark = pytest.mark.usefixtures("cli")  # for its empty folder


def put(counter, data=None, format="asdf", folder="in", prefix="s", **fields):
    data = np.array([counter, -counter], "int32") if data is None else data
    frame = dumps.ChordFrame(data=data, **(TELESCOPE | {"name": "counts", "dim_names": ["D"]} | fields))
    return dumps.DumpTarget(folder, prefix, format, prefix_hostname=False, overwrite=True).write(frame, counter)


def put_hits(counter, hits=((7, 1, 3, 2, 8, 100),), **row):
    frame = hit_dumps.to_chord(ROW | {"frame": counter, "live_streams": [113]} | row, np.array(hits, "int32"))
    return dumps.DumpTarget("in", "s", "zarr", prefix_hostname=False).write(frame, counter)


def rows(query, dataset="in.parquet"):
    return evio2arrow.open(dataset).sql(query).rows()


@pytest.mark.parametrize("series", sorted(path.name for path in SAMPLES.iterdir()))
def test_every_value_of_every_sample_is_a_row_at_its_indices(series, monkeypatch):
    monkeypatch.setattr(array_dumps, "GROUP_ROWS", 100)  # arrays are both divided and joined
    data = evio2arrow.convert(SAMPLES / series, "out")
    read = [dumps.read(path) for path in sorted((SAMPLES / series).glob("*.0*"))]
    assert data.table("dumps").collect()["frame"].to_list() == [dump.frame for dump in read]
    for dump, key in ((each, key) for each in read for key in each.arrays):
        values, dims = dump.unpack(key)
        table = data.table(key.lower()).filter(frame=dump.frame).collect()
        assert table.select(dims).rows() == list(np.ndindex(values.shape))
        for name, part in (
            {"real": values.real, "imag": values.imag} if "real" in table else {"value": values}
        ).items():
            np.testing.assert_array_equal(table[name], part.ravel())


def test_mean_power_per_frequency_is_one_group_by():
    put(0, np.array([[0x21, 0xF0], [0x01, 0x03]], "uint8"), name="E", type="int4x2", dim_names=["T", "F"])
    evio2arrow.convert("in")
    assert rows("SELECT F, avg(real * real + imag * imag) FROM E GROUP BY F ORDER BY F") == [(0, 3.0), (1, 5.0)]


def test_bits_get_a_column_and_no_integer_is_rounded(monkeypatch):
    monkeypatch.setattr(array_dumps, "GROUP_ROWS", 8)
    put(0, np.array([0b101, 0b10000000], "uint8"), type="uint1x8", name="mask")
    put(0, np.array([2**64 - 1], "uint64"), prefix="t")
    evio2arrow.convert("in")
    assert rows("SELECT D, bit FROM mask WHERE value = 1") == [(0, 0), (0, 2), (1, 7)]
    assert rows("SELECT value FROM counts") == [(2**64 - 1,)]


def test_metadata_has_fixed_columns_and_json_for_the_rest():
    put(0, fpga_seq_time_nsec=1767251200000000123, coarse_freq=[4, 5])
    put(1, extra={"run": 3, "freq_id": "not a number"})
    evio2arrow.convert("in")
    first, second = rows("SELECT fpga_seq_time_nsec, coarse_freq, gps_time_enabled, freq_id, run, extra FROM dumps")
    assert first == (1767251200000000123, [4, 5], True, None, 0, '{"dim_scalings": [1]}')
    assert second[:5] == (None, None, True, None, 0)
    assert json.loads(second[5]) == {"dim_scalings": [1], "run": 3, "freq_id": "not a number"}


def test_a_false_gain_gives_a_finding_and_no_table(cli):
    data = evio2arrow.convert(SAMPLES / "asdf_n2", "out")
    assert "gain" not in data.tables
    assert [(row["name"], row["count"]) for row in data.check().findings] == [("dump_note", 3)]
    assert [cli(command, "out").exit_code for command in ("stats", "check")] == [0, 0]


@pytest.mark.parametrize(
    ("key", "table"),
    [
        ("Hits", "array_hits"),
        ("inputs", "array_inputs"),
        ("dumps", "array_dumps"),
        ("lock", "array_lock"),
        ("_manifests", "array__manifests"),
        ("../../up", "array_______up"),
        ("a'; b=é", "a___b__"),
        ("", "array_"),
        ("x" * 300, "x" * 64),
    ],
)
def test_names_from_a_dump_are_never_paths_or_ours(key, table):
    path = put(0, np.ones((1,) * 6, "int8"), dim_names=["RUN", "frame", "T", "t", "_path", 'a"b'])
    path.write_bytes(path.read_bytes().replace(b'  "counts": ', f'  "{key}": '.encode()))
    data = evio2arrow.convert("in")
    assert set(data.tables) == {"hits", "frames", "ports", "checks", "scalers", "spectra", "dumps", table}
    columns = ["frame", "dim_RUN", "dim_frame", "T", "t_3", "dim__path", "a_b", "value", "run", "file"]
    assert data.sql(f"FROM {table}").columns == data.table(table).collect().columns == columns
    assert sorted(path.name for path in Path().iterdir()) == ["in", "in.parquet"]


def test_keys_that_differ_only_by_case_get_tables_of_their_own():
    store = put(0, format="zarr", name="E")
    shutil.copytree(put(7, format="zarr", name="e", folder="other") / "e", store / "e")
    data = evio2arrow.convert("in")
    tables = [table for table in data.tables if table.startswith("e")]
    assert [rows(f"SELECT max(value) FROM {table}") for table in tables] == [[(0,)], [(7,)]]


def test_an_array_that_changes_its_layout_goes_to_another_table():
    put(0), put(1, np.arange(3, dtype="int8")), put(2, np.ones((1, 1), "float32"), dim_names=["A", "B"])
    (finding,) = evio2arrow.convert("in").check().findings
    assert (finding["name"], finding["frame"]) == ("changed_array", 2)
    assert rows("SELECT frame, count(*) FROM counts GROUP BY ALL ORDER BY ALL") == [(0, 2), (1, 3)]
    assert rows(f"SELECT frame, A, B, value FROM {finding['message'].split()[-1]}") == [(2, 0, 0, 1.0)]


def test_gaps_and_unreadable_dumps_are_findings_and_the_rest_converts(cli, monkeypatch):
    monkeypatch.setattr(dump_input, "PART_DUMPS", 2)
    paths = [put(counter) for counter in (0, 1, 4, 5, 6)]
    for path in (paths[0], paths[3]):
        path.write_bytes(path.read_bytes()[:100])
    assert cli("convert", "in").exit_code == 1
    assert rows("SELECT name, severity, frame, count, n_bytes FROM checks ORDER BY frame") == [
        ("unreadable_dump", "error", 0, 1, 100),
        ("missing_dumps", "warning", 2, 2, None),
        ("unreadable_dump", "error", 5, 1, 100),
    ]
    assert rows("SELECT frame, value FROM counts WHERE D = 0 ORDER BY frame") == [(1, 1), (4, 4), (6, 6)]
    assert "s.00000005.asdf: byte 100" in cli("check", "in").stdout


@pytest.mark.parametrize(
    "fault",
    [{"hits": [[7, 1, 3, 16, 8, 100]]}, {"hits": [[7, 1, 3, 2, -4, 100]]}, {"hits": [[1, 2]]}, {"timestamp": "late"}],
)
def test_a_dump_of_hits_that_makes_no_sense_is_unreadable(cli, fault):
    put_hits(0), put_hits(1, **fault)
    assert cli("convert", "in").exit_code == 1
    assert (rows("SELECT frame FROM hits"), rows("SELECT name, frame FROM checks")) == (
        [(0,)],
        [("unreadable_dump", 1)],
    )


def test_dumps_of_hits_give_statistics_converted_or_not(monkeypatch):
    monkeypatch.setattr(dump_input, "PART_DUMPS", 2)
    for counter in range(5):
        put_hits(counter, timestamp=65536 * counter)
    data = evio2arrow.convert("in")
    assert (data.runs, data.check().findings) == ([5], [])
    assert rows("SELECT event_index FROM frames") == [(n,) for n in range(5)]
    assert rows("SELECT roc, port, n_banks, n_hits FROM per_port()") == [(7, 3, 5, 5)]
    assert data.stats().scalars()["n_hits"] == evio2arrow.stats("in").scalars()["n_hits"] == 5


def test_dumps_of_another_run_in_a_series_are_pointed_out():
    put_hits(0, timestamp=0), put_hits(1, run=6, timestamp=65536)
    assert [(row["name"], row["frame"]) for row in evio2arrow.convert("in").check().findings] == [("mixed_runs", 1)]


def test_a_series_that_grows_keeps_its_finished_parts(cli, monkeypatch):
    monkeypatch.setattr(dump_input, "PART_DUMPS", 2)
    for counter in range(3):
        put(counter)
    cli("convert", "in")
    (first,) = Path("in.parquet/counts/run=0/file=s.asdf").glob("part-00000*.parquet")
    before = first.stat().st_ino
    assert "already done" in cli("convert", shutil.copytree("in", "copy"), "-o", "in.parquet").stdout
    put(3), put(4)
    assert "updated" in cli("convert", "in").stdout
    assert (first.stat().st_ino, rows("SELECT count(*), sum(abs(value))::INT FROM counts")) == (before, [(10, 20)])


@pytest.mark.parametrize("format", ["asdf", "zarr"])
def test_another_series_of_the_same_name_needs_overwrite(cli, format):
    put(0, format=format)
    cli("convert", "in")
    put(0, np.array([8, 9], "int32"), format=format)
    refused = cli("convert", "in")
    assert (refused.exit_code, "differs in its first 1 dump(s)" in refused.stderr) == (2, True)
    cli("convert", "in", "--overwrite")
    assert rows("SELECT value FROM counts") == [(8,), (9,)]


def test_dumps_form_series_however_they_are_named_and_their_counters_are_no_runs():
    named = [put(791, format="zarr"), put(792, format="zarr"), put(3, folder="night12"), put(4, folder="night12")]
    put(793, format="zarr"), put(0, folder="night12", prefix="t9")
    found = find_inputs(map(Local, [*named[:3], "night12"]))
    inputs = pickle.loads(pickle.dumps(found.usable))
    assert [(each.name, each.run, each.extent) for each in inputs] == [
        ("s.zarr", 0, 2),
        ("s.asdf", 12, 2),
        ("t9.asdf", 12, 1),
    ]
    assert [(each.run, each.extent) for each in find_inputs([Local("in")], run=4, n_records=2).usable] == [(4, 2)]


def test_what_cannot_be_a_series_is_refused_by_name():
    put(0).rename("mine.asdf")
    Path("in/s.00000000.asdf").write_text("no")
    with pytest.raises(InputError, match=r"(?s)mine.asdf is not named as a frame dump.*no dump that can be read"):
        evio2arrow.convert(["mine.asdf", "in"], "out")
    assert not Path("out").exists()
