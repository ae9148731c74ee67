"""An edit to the package reaches the stages that use it, and no others."""

import json
import re
import shutil
from dataclasses import asdict
from unittest.mock import Mock

import pytest

import gw_jax as gw
from gw_jax.errors import Interrupted
from gw_jax.experiment.scoring import Entry, score_key
from gw_jax.settings.presets import changed


@pytest.mark.parametrize(
    ("edited", "first"),
    [
        ("agents.planning._PARENT_GAMES", "improved-tree-trueA, improved-tree-depA"),
        ("agents.sighted._GAIN_WEIGHT", "improved-sighted-dagger-trueA, improved-sighted-dagger"),
        ("training.reinforce.leave_one_out", "paper-policy-trueA-1, paper-policy-trueA-2, paper"),
        ("answers.bank_stage.SCENES_FOR_USEFULNESS", "improved-bank, on which"),
        ("training.layers._sigmoid", "oracle-trueA, oracle-indA"),
    ],
)
def test_the_first_stages_that_an_edit_reaches_are_named(
    tiny_run, tiny_config, tmp_path, monkeypatch, edited, first
):
    for name in "manifest.json", "results.json":  # it stops before it reads a checkpoint
        shutil.copy(tiny_run.folder / name, tmp_path)
    monkeypatch.setattr(f"gw_jax.{edited}", -1)
    with pytest.raises(gw.InputError, match=f"the code has changed that made {first}"):
        gw.reproduce(tiny_config, tmp_path)
    assert gw.load_run(tmp_path).results() == tiny_run.results()


def test_redoing_a_stage_redoes_only_what_needs_it(tiny_run, tiny_config, run_copy, capsys):
    with pytest.raises(gw.InputError, match="--redo tree: no stage"):
        gw.reproduce(tiny_config, run_copy, redo="tree")
    run = gw.reproduce(tiny_config, run_copy, redo="improved-dagger-indA")
    kinds = "dagger", "policy"
    assert re.findall(r"(\S+): done in", capsys.readouterr().err) == [
        f"improved-{scores}{kind}-indA" for scores in ("", "scores-test-") for kind in kinds
    ]
    assert run.results() == tiny_run.results()


def test_an_interrupted_run_with_other_detections_leaves_its_results_readable(
    tiny_run, tiny_config, run_copy, monkeypatch
):
    monkeypatch.setattr("gw_jax.experiment.reproduce.make_stages", Mock(side_effect=Interrupted(2)))
    with pytest.raises(Interrupted):
        gw.reproduce(changed(tiny_config, {"split": "valid"}), run_copy)
    entry = Entry("paper", "aqm", "trueA", "oracle", "test")
    assert score_key(gw.load_run(run_copy), entry) == score_key(tiny_run, entry)


def test_aqms_games_are_those_of_the_detections_last_given(tiny_run, tiny_config, run_copy):
    """Format 1 did not say which those were."""
    entry = Entry("paper", "aqm", "trueA", "oracle", "test")
    strict = gw.reproduce(changed(tiny_config, {"detection_threshold": 0.9}), run_copy)
    assert score_key(strict, entry) != score_key(tiny_run, entry)
    manifest = asdict(gw.reproduce(tiny_config, run_copy).manifest)
    del manifest["origins"], manifest["detections_tag"]
    (run_copy / "manifest.json").write_text(json.dumps(manifest | {"format": 1}))
    assert score_key(gw.load_run(run_copy), entry) == score_key(tiny_run, entry)
