"""Every `python` block and every `$` line of a `console` block runs, page by page, on a simulated run."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import evio2arrow
from evio2arrow import api, schema
from evio2arrow.analysis.calibration import find_offsets
from evio2arrow.analysis.search.trigger import Trigger
from evio2arrow.dumps import DumpWriter
from evio2arrow.export.dump_series import DumpSeries
from evio2arrow.export.histograms import histogram
from evio2arrow.export.root_file import export_root
from evio2arrow.export.skim import write_skim
from evio2arrow.report.writing import write_report
from evio2arrow.shift import watch_folder
from evio2arrow.simulate import Scenario, write_run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    write_run(folder / "run791", Scenario(n_frames=120, hits_per_frame=300, dcrb_words_per_frame=300))
    evio2arrow.convert(folder / "run791", folder / "run791.parquet")
    return folder


def blocks_of(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, template, cli, tmp_path):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    names = {}
    for kind, text in blocks_of(page):
        if kind == "python":
            exec(compile(text, page.name, "exec"), names)
            continue
        for line in re.findall(r"^\$ (.*)", text.replace("\\\n", ""), re.MULTILINE):
            program, *words = shlex.split(line, comments=True)
            assert program == "evio2arrow", line
            result = cli(*words[: words.index(">") if ">" in words else None])
            assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_every_column_is_described():
    text = (ROOT / "docs" / "tables.md").read_text()
    assert [name for table in schema.TABLES.values() for name in table.names if f"`{name}`" not in text] == []


def test_every_finding_is_described():
    code = "".join(path.read_text() for path in (ROOT / "evio2arrow").rglob("*.py"))
    names = set(re.findall(r'(?:Finding|report\.\w+|_warn)\(\s*"(\w+)"', code))
    text = "".join(page.read_text() for page in PAGES)
    assert len(names) > 30
    assert {name for name in names if f"`{name}`" not in text} == set()


def options_of(*functions):
    parameters = (each for function in functions for each in inspect.signature(function).parameters.values())
    return {each.name for each in parameters if each.default is not each.empty}


PASSED_ON = {
    api.convert: options_of(api.convert_all),
    api.stats: options_of(api.scan),
    api.watch: options_of(watch_folder),
    api.Dataset.channels: options_of(api.Dataset.judge_channels),
    api.Dataset.coincidences: options_of(Trigger),
    api.Dataset.calibrate: options_of(api.Dataset.find_offsets, find_offsets),
    api.Dataset.skim: options_of(write_skim),
    api.Dataset.hist: options_of(histogram) | {"rate_bins", "tick_ns"},
    api.Dataset.export: options_of(export_root),
    api.Dataset.dump: options_of(api.Dataset.plan_dumps, DumpSeries, DumpWriter) | {"workers"},
    api.Dataset.write_report: options_of(write_report),
}


@pytest.mark.parametrize("function", PASSED_ON, ids=lambda function: function.__name__)
def test_help_names_the_options_that_are_passed_on(function):
    named = set(re.findall(r"\w+", function.__doc__.partition("Options:")[2]))
    assert named == PASSED_ON[function] - options_of(function)
