"""An output never takes the place of data, and odd paths get a message."""

import os

import pytest

import evio2arrow
from evio2arrow.errors import UsageError
from evio2arrow.store.outputs import refuse_output, replacing
from tests.build import rows_of, write
from tests.datasets import NAME, snapshot, write_stripe


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, _ = write_stripe(tmp_path, 3)
    evio2arrow.convert(file, "out")
    write(tmp_path / "nameless", file.read_bytes())
    write(tmp_path / "s.00000000.asdf", b"#ASDF 1.0.0")
    write(tmp_path / "s.00000000.zarr/a/zarr.json", b"{}")
    (tmp_path / "raw.csv").symlink_to(file)
    (tmp_path / "part.parquet").symlink_to(next(tmp_path.glob("out/hits/*/*/*")))
    (tmp_path / "table").symlink_to("out/frames")
    return tmp_path


def test_data_is_refused_also_through_a_link(folder):
    before = snapshot(folder)
    for words, paths in {
        "raw data": [NAME, "nameless", "raw.csv"],
        "frame dump": ["s.00000000.asdf", "s.00000000.zarr/a/zarr.json", "s.00000000.zarr/new.csv"],
        "part of the dataset": ["part.parquet", "table/new.parquet", "out/hits/x.csv", "out/_manifests/run=7/x.json"],
        "is a folder": ["out"],
        "No such file": ["absent/x.csv", "~typo/x.csv"],
        "not UTF-8": [os.fsdecode(b"\xff.csv")],
    }.items():
        for path in paths:
            with pytest.raises(UsageError, match=words), replacing(path) as draft:
                draft.write_text("new")
    assert snapshot(folder) == before


def test_a_users_own_file_in_a_dataset_is_replaced_unless_it_is_an_input(folder):
    for own in ("out/rates.csv", "out/clusters/run=7/x.parquet"):
        write(folder / own, b"old")
        with replacing(own) as draft:
            draft.write_text("new")
        assert (folder / own).read_text() == "new"
        with pytest.raises(UsageError, match="is an input"):
            refuse_output(own, [folder / own])


def test_an_interruption_leaves_no_draft(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "x.csv"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_dataset_is_not_made_inside_a_table(folder, cli):
    assert "is part of the dataset" in cli("convert", NAME, "-o", "out/hits/inner").stderr


def test_a_folder_that_is_not_utf_8_may_hold_inputs_and_no_dataset(tmp_path, cli):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    file, hits = write_stripe(odd, 3)
    assert rows_of(evio2arrow.convert(file, "out").hits) == hits
    moved = (tmp_path / "out").rename(odd / "out")
    for command in (["convert", file, "-o", odd / "new"], ["stats", moved], ["sql", moved, "FROM hits"]):
        result = cli(*command)
        assert (result.exit_code, "only paths in UTF-8" in result.stderr) == (2, True)


def test_a_mistyped_user_is_a_path_that_does_not_exist(cli):
    for command in ("convert", "check"):
        assert "~typo/run does not exist" in cli(command, "~typo/run").stderr
