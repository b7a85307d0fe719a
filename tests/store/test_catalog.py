"""What a dataset holds, and what is said when it no longer does."""

import json
import re

import duckdb
import pytest

import evio2arrow
from tests.build import rows_of, write
from tests.datasets import NAME, CountingThreads, globbed_hits, snapshot, write_stripe
from tests.datasets import small_parts as small_parts

pytestmark = pytest.mark.usefixtures("small_parts")

HARMS = {
    "deleted": (lambda file: file.unlink(), "missing_file"),
    "cut": (lambda file: file.write_bytes(file.read_bytes()[:-9]), "altered_file"),
    "altered": (lambda file: file.write_bytes(b"PAR1?" + file.read_bytes()[5:]), "altered_file"),
}


@pytest.mark.parametrize("table", ["hits", "frames"])
@pytest.mark.parametrize("harm", HARMS)
def test_check_names_a_harmed_file_and_converting_again_mends_it(tmp_path, cli, harm, table):
    (file, hits), (do_harm, finding) = write_stripe(tmp_path, 24), HARMS[harm]
    evio2arrow.convert(file, "out")
    harmed = min(tmp_path.glob(f"out/{table}/*/*/*"))
    do_harm(harmed)
    result = cli("check", "out", "--json")
    (error,) = [row for row in json.loads(result.stdout)["findings"] if row["severity"] == "error"]
    assert (result.exit_code, error["name"], error["file"]) == (1, finding, NAME)
    assert str(harmed.relative_to(tmp_path)) in error["message"]
    assert evio2arrow.convert(file, "out", overwrite="--overwrite" in error["message"]).check().ok
    assert globbed_hits(tmp_path / "out") == hits


def test_queries_refuse_a_file_that_is_gone_and_only_its_part_is_converted_again(tmp_path):
    file, hits = write_stripe(tmp_path)
    data = evio2arrow.convert(file, tmp_path / "out")
    data.stats()
    next(tmp_path.glob("out/hits/*/*/part-00002.parquet")).unlink()
    for ask in (lambda: data.hits, data.stats, data.connect, lambda: data.sql("FROM occupancy()")):
        with pytest.raises(evio2arrow.Evio2ArrowError, match=r"part-00002\.parquet is listed in the manifest"):
            ask()
    with CountingThreads() as threads:
        assert rows_of(evio2arrow.convert(file, tmp_path / "out", executor=threads).hits) == hits
    assert threads.parts == [2]


def test_a_file_that_no_manifest_lists_is_named_and_not_read(tmp_path):
    file, hits = write_stripe(tmp_path, 9)
    data = evio2arrow.convert(file, tmp_path / "out")
    (part,) = tmp_path.glob("out/hits/*/*/*")
    write(part.with_name("copy.parquet"), part.read_bytes())
    assert rows_of(data.hits) == hits
    assert "unlisted_file" in [finding["name"] for finding in data.check().findings]


@pytest.mark.parametrize(
    ("text", "words"), [(b'{"format_version": 999}', "Upgrade evio2arrow"), (b'{"kind": "ev', "is damaged")]
)
def test_a_newer_or_torn_manifest_is_neither_read_nor_replaced(tmp_path, cli, text, words):
    file, _ = write_stripe(tmp_path, 9)
    evio2arrow.convert(file, "out")
    write(next(tmp_path.glob("out/_manifests/*/*")), text)
    before = snapshot(tmp_path / "out")
    for command in (["stats", "out"], ["check", "out"], ["convert", file, "-o", "out", "--overwrite"]):
        result = cli(*command)
        assert (result.exit_code, words in result.stderr) == (2, True)
    assert snapshot(tmp_path / "out") == before


def test_only_a_new_or_empty_folder_becomes_a_dataset(tmp_path, cli):
    file, _ = write_stripe(tmp_path, 9)
    thesis = write(tmp_path / "mine/thesis.tex", b"mine")
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    statuses = [cli("convert", file, "-o", out, "--overwrite").exit_code for out in (thesis.parent, thesis, "disk")]
    assert (statuses, snapshot(thesis.parent)) == ([2, 2, 0], {thesis: b"mine"})


@pytest.mark.parametrize(
    "text", ["a b", 'it\'s "so"', "[ab]*?{c,d}", "run=5", "100%25#+", "данные 数据", "back\\slash", "a:b;--"]
)
def test_any_text_will_do_in_the_path_of_a_dataset_and_the_name_of_an_input(tmp_path, text):
    file, hits = write_stripe(tmp_path, 15, name=f"{text}_7.evio")
    data = evio2arrow.convert(file, tmp_path / text / f"{text}.parquet")
    assert rows_of(data.hits) == rows_of(data.sql("FROM hits")) == hits
    assert data.hits.select("run", "file").unique().collect().rows() == [(7, file.name)]
    assert data.sql("SELECT DISTINCT run, file FROM frames").rows() == [(7, file.name)]
    moved = (tmp_path / text / f"{text}.parquet").rename(tmp_path / "plain")
    assert duckdb.sql(f"SELECT DISTINCT file FROM '{moved}/hits/*/*/*.parquet'").fetchall() == [(file.name,)]


def test_one_run_of_many_is_read_without_touching_the_others(tmp_path, cli):
    inputs = {run: write_stripe(tmp_path / "raw", 3, run, f"sro_{run}.evio") for run in range(1, 31)}
    assert evio2arrow.convert(tmp_path / "raw", "out").runs == list(inputs)
    for other in [*tmp_path.glob("out/*/run=2/*/*"), *tmp_path.glob("out/_manifests/run=3/*")]:
        other.write_bytes(b"unreadable")
    assert rows_of(evio2arrow.open("out", 7).hits) == inputs[7][1]
    assert cli("stats", "out", "--run", 7).exit_code == 0
    assert re.search(r"holds 30 runs: 1, 2, .* and 10 more", cli("stats", "out").stderr)
