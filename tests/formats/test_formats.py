"""A run stored in each released format opens whole, and plays as it did."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import gw_jax as gw
from gw_jax.data.corpus import load_corpus
from gw_jax.experiment.manifest import FORMAT
from gw_jax.report.page import write_report
from gw_jax.settings.presets import read_config


@pytest.fixture(params=sorted(Path(__file__).parent.glob("run-*.zip")), ids=lambda path: path.stem)
def run(request, tmp_path):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    return gw.load_run(tmp_path)


def test_a_stored_run_gives_its_own_results_again(run):
    stored = (run.folder / "manifest.json").read_bytes()
    assert all(run.store.arrays(name) for name in run.manifest.stages)
    split = run.split()
    for row in run.results()["rows"]:
        if row["questioner"] in ("tree", "policy", "sighted") and row["rounds"] == 2:
            questioner = run.questioner(row["recipe"], row["questioner"], row["oracle"])
            tables = run.tables(row["recipe"], split, row["oracle"])
            played = gw.play_games(questioner, tables, split.games.scene, split.games.target, 2)
            assert played.success[:, 1].mean() == pytest.approx(row["accuracy"], abs=0.004)
    assert (run.folder / "manifest.json").read_bytes() == stored


def test_it_is_taken_up_with_its_stages_kept_and_said_to_be(run, monkeypatch, capsys):
    rows, hashes = run.results()["rows"], run.manifest.inputs
    # The same games may be compressed to other bytes here.
    monkeypatch.setattr(
        "gw_jax.experiment.inputs.load_corpus", lambda *a: replace(load_corpus(*a), sha256=hashes)
    )
    results = gw.reproduce(read_config(run.folder / "config.toml"), run.folder).results()
    assert results["rows"] == rows and "done in" not in capsys.readouterr().err
    assert set(results["kept"]) == set(run.manifest.stages)
    assert json.loads((run.folder / "manifest.json").read_text())["format"] == FORMAT
    write_report([gw.load_run(run.folder)], run.folder / "report.html")
    assert "Policy wins" in (run.folder / "report.html").read_text()
