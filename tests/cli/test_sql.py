import subprocess
import sys

import duckdb
import polars as pl
import pytest
from typer.testing import CliRunner

from evio2arrow.cli import app
from evio2arrow.engine.macros import all_macros
from tests.build import DATA, rows_of

TRUTH = rows_of(pl.read_parquet(DATA / "run791_truth.parquet"))


def test_a_pipe_gets_csv(cli, run791):
    assert cli("sql", run791.path, "select count(*) as n from HITS; -- all of them").stdout == f"n\n{len(TRUTH)}\n"


@pytest.mark.parametrize(
    ("name", "load"), [("o.parquet", pl.read_parquet), ("it's.CSV", pl.read_csv), ("o.json", pl.read_json)]
)
def test_a_result_is_saved_by_its_suffix(cli, run791, name, load):
    assert cli("sql", run791.path, "CREATE VIEW mine AS FROM hits; FROM mine;", "-o", name).exit_code == 0
    assert rows_of(load(name)) == TRUTH


@pytest.mark.parametrize(
    ("query", "heading"),
    [("EXPLAIN FROM hits", "explain_key,"), ("PIVOT hits ON stream USING count(*) GROUP BY roc", "roc,1,2")],
)
def test_any_statement_with_a_result_can_be_piped(cli, run791, query, heading):
    assert cli("sql", run791.path, query).stdout.startswith(heading)


def test_no_output_replaces_raw_data(cli, run791, tmp_path):
    raw = (DATA / "run791" / "sro_000791.evio.00000").read_bytes()
    (tmp_path / "stripe").write_bytes(raw)
    result = cli("stats", run791.path, "--out", "stripe")
    assert (result.exit_code, (tmp_path / "stripe").read_bytes()) == (2, raw)


def test_text_in_csv_never_becomes_a_formula(cli, run791):
    query = "SELECT '=1+1' AS a, '-2.5' AS b, -3 AS c, '@x' AS d, 'a=b' AS e, NULL::VARCHAR AS f"
    assert cli("sql", run791.path, query).stdout.splitlines()[1] == "'=1+1,-2.5,-3,'@x,a=b,"


def test_a_failed_query_leaves_the_old_file(cli, run791, tmp_path):
    (tmp_path / "o.csv").write_text("old")
    result = cli("sql", run791.path, "SELECT if(frame > 50, error('too late'), 1) FROM hits", "-o", "o.csv")
    assert (result.exit_code, "too late" in result.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("o.csv", "old")]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["SELEC 1"], "syntax error"),
        (["SELECT chrge FROM hits"], "charge"),
        (["FROM hit"], "hit"),
        (["FROM dcrb_hits"], "--dcrb"),
        (["FROM hits", "-o", "o.xlsx"], ".parquet, .csv"),
        (["FROM hits", "-o", "no/folder.csv"], "cannot be written"),
    ],
)
def test_a_mistake_is_named(cli, run791, words, said):
    result = cli("sql", run791.path, *words)
    assert (result.exit_code, said in result.stderr) == (2, True)


def test_without_a_query_it_lists_tables_and_macros(cli, run791):
    listing = cli("sql", run791.path).stdout
    assert all(f"  {name}" in listing for name in ["hits", "frames", "ports", "checks", *all_macros()])


def test_the_script_sets_up_plain_duckdb(cli, run791):
    connection = duckdb.connect()
    connection.execute(cli("sql", run791.path, "--script").stdout)
    assert connection.sql("SELECT n_hits FROM totals()").fetchall() == [(len(TRUTH),)]


def test_help_imports_no_heavy_library():
    code = "import sys, evio2arrow.cli; print({'numpy', 'pyarrow', 'duckdb', 'polars'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_header_never_becomes_a_formula(cli, run791):
    assert cli("sql", run791.path, """SELECT 1 AS "=1+1", -2, 3 AS "@x" """).stdout.splitlines()[0] == "'=1+1,-2,'@x"


def test_the_query_may_come_from_a_file_or_standard_input(cli, run791, tmp_path):
    (tmp_path / "my query.sql").write_text(query := "-- frames\nSELECT count(*) AS n\nFROM frames;\n", "utf-8-sig")
    piped = CliRunner().invoke(app, ["sql", run791.path, "-"], input=query)
    assert cli("sql", run791.path, "my query.sql").stdout == piped.stdout == "n\n97\n"
    assert "absent.sql: No such file" in cli("sql", run791.path, "absent.sql").stderr


def test_a_cabling_file_is_a_table(cli, run791, tmp_path):
    (tmp_path / "wires.txt").write_text("crate slot channel layer\n7 10 0 4\n")
    query = "SELECT count(*) AS n FROM with_cabling('cabling') WHERE layer = 4"
    n_hits = sum((roc, port, channel) == (7, 1, 0) for _, _, roc, _, port, channel, _, _ in TRUTH)
    assert cli("sql", run791.path, query, "--cabling", "wires.txt").stdout == f"n\n{n_hits}\n"


def test_a_sum_is_an_integer(run791):
    total = run791.sql("SELECT sum(charge) FROM hits").to_series()
    assert (total.dtype, total.item()) == (pl.Int64, sum(row[-1] for row in TRUTH))
