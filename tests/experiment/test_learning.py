"""The pipeline learns, from the training games alone, and reports the differences that it made."""

import gzip
import json
import shutil

import numpy as np
import pytest

import gw_jax as gw
from gw_jax.data.export import write_records
from gw_jax.data.world import write_world
from gw_jax.experiment.plan import planned_stages
from gw_jax.runtime.progress import read_metrics
from gw_jax.settings.presets import changed

SMALL_BUT_ENOUGH = {
    "recipe": "paper",
    "rounds": 3,
    "oracle": {"embedding": 16, "lstm": 32, "category": 16, "hidden": 32, "epochs": 12},
    "paper": {
        "settings": ["trueA"],
        "questioners": ["random", "ige", "dagger", "policy"],
        "mixture_ablation": False,
        "repeats": False,  # whether a small greedy policy repeats itself hangs on rounding
        "width": 16,
        "bank": {"size": 30, "order": "frequency"},
        "dagger": {"rounds": 3, "iterations": 2, "scenes": 256, "batch": 16},
        "reinforce": {"steps": 200, "batch": 16, "learning_rate": 0.005, "entropy": 0},
    },
}


def test_each_stage_improves_on_the_one_before(tmp_path):
    write_world(tmp_path / "data", images=1500)
    config = gw.preset("quick", data=tmp_path / "data", **SMALL_BUT_ENOUGH)
    run = gw.reproduce(config, tmp_path / "run")
    results, games = run.results(), run.split().games
    won = {row["questioner"]: row["accuracy"] for row in results["rows"] if row["rounds"] == 3}
    commonest = np.bincount(games.answers).max() / len(games.answers)
    assert min(results["oracle_accuracy"].values()) > commonest + 0.07
    assert min(won["ige"], won["dagger"], won["policy"]) > won["random"] + 0.1
    success = [report["success"] for report in read_metrics(run.folder)["paper-policy-trueA"]]
    assert np.mean(success[-5:]) > np.mean(success[:2]) + 0.03


def test_a_difference_is_the_row_less_its_rival(tiny_run):
    results = tiny_run.results()
    accuracy = {
        (f"{row['recipe']}/{row['questioner']}/{row['oracle']}", row["rounds"]): row["accuracy"]
        for row in results["rows"]
    }
    for row in results["differences"]:
        own, rounds = f"{row['recipe']}/{row['questioner']}/{row['oracle']}", row["rounds"]
        expected = accuracy[own, rounds] - accuracy[row["minus"], rounds]
        assert row["difference"] == pytest.approx(expected, abs=1e-5)
        assert row["ci95"][0] <= row["difference"] <= row["ci95"][1]
    assert max(abs(row["difference"]) for row in results["differences"]) > 0.1


def test_another_test_split_changes_no_weight(tiny_run, tiny_config, world, tmp_path, monkeypatch):
    data = shutil.copytree(world, tmp_path / "data")
    write_world(tmp_path / "other", seed=1, images=300)
    shutil.copy(tmp_path / "other/test_features.h5", data)
    with gzip.open(tmp_path / "other/guesswhat.test.jsonl.gz") as lines:
        games = list(map(json.loads, lines))
    games[0]["qas"] = [{"question": "A word never seen " * 9, "answer": "Yes"}] * 9
    games[0]["objects"] += [games[0]["objects"][0] | {"id": n} for n in range(30)]
    write_records(data / "guesswhat.test.jsonl.gz", games)
    monkeypatch.setattr(
        "gw_jax.experiment.reproduce.planned_stages",
        lambda *given: [
            stage for stage in planned_stages(*given) if "scores-" not in stage.key.kind
        ],
    )
    monkeypatch.setattr("gw_jax.experiment.reproduce._results", lambda *_: {})
    run = gw.reproduce(changed(tiny_config, {"data": data, "detections": None}), tmp_path / "run")
    trained = {name: x for name, x in tiny_run.manifest.stages.items() if "-scores-" not in name}
    assert run.manifest.stages == trained
