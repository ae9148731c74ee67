"""A run stored in each released format opens whole, and plays as it did."""

import zipfile
from pathlib import Path

import pytest

import gw_jax as gw
from gw_jax.experiment.manifest import FORMAT


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_run_gives_its_own_results_again(number, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name(f"run-{number}.zip")) as archive:
        archive.extractall(tmp_path)
    run = gw.load_run(tmp_path)
    assert all(run.stage(name) for name in run.manifest.stages)
    split = run.split()
    for row in run.results()["rows"]:
        if row["questioner"] in ("tree", "policy", "sighted") and row["rounds"] == 2:
            questioner = run.questioner(row["recipe"], row["questioner"], row["oracle"])
            tables = run.tables(row["recipe"], split, row["oracle"])
            played = gw.play_games(questioner, tables, split.games.scene, split.games.target, 2)
            assert played.success[:, 1].mean() == pytest.approx(row["accuracy"], abs=0.004)
