from pathlib import Path

import nbformat
from nbclient import NotebookClient

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"
PLANTED_IS_FOUND = """
assert odd.select("roc", "port", "channel", "status").rows() == [(7, 3, 12, "hot"), (9, 5, 2, "dead")], odd
assert 1450 < len(events) < 1750, events  # Poisson, with a mean of 1,600
assert len(data.coincidences(**rule)) < 300
assert 5900 < events["energy"].median() < 6100, events
"""


def test_the_tutorial_runs_and_finds_what_it_planted(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(TUTORIAL, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(PLANTED_IS_FOUND))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("vegaEmbed" in output.get("data", {}).get("text/html", "") for output in outputs) == 5
    assert len(list(tmp_path.glob("*/run791.html"))) == 1
