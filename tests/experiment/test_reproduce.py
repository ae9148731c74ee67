import json
import shutil
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats
from tensorboardX.proto.event_pb2 import Event

import gw_jax as gw
from gw_jax.experiment import memory
from gw_jax.experiment.intervals import across_seeds, bootstrap
from gw_jax.experiment.seeds import reproduce_seeds
from gw_jax.runtime.progress import read_metrics
from gw_jax.runtime.rows import Computed
from gw_jax.settings.departures import departures
from gw_jax.settings.presets import changed, read_config

EXPERTS_ONLY = {"recipe": "paper", "paper": {"settings": ["trueA"], "questioners": ["ige"]}}


def test_there_is_one_row_for_each_questioner_model_and_length(tiny_run):
    rows = tiny_run.results()["rows"]
    keys = [(r["recipe"], r["questioner"], r["oracle"], r["rounds"]) for r in rows]
    assert len(set(keys)) == len(keys) == (6 * 3 + 7 * 4 + 2) * 3
    assert all(0 <= r["ci95"][0] <= r["accuracy"] <= r["ci95"][1] <= 1 for r in rows)
    assert {r["sees"] for r in rows if r["questioner"] == "tpe"} == {"objects and the target"}


def test_a_row_is_the_mean_of_the_games_that_a_user_can_replay(tiny_run):
    split = tiny_run.split()
    policy = tiny_run.questioner("paper", "policy", "indA", rounds=2)
    tables = tiny_run.tables("paper", split, "indA")
    played = gw.play_games(policy, tables, split.games.scene, split.games.target, 3)
    wanted = {"recipe": "paper", "questioner": "policy", "oracle": "indA", "rounds": 2}
    [row] = [r for r in tiny_run.results()["rows"] if wanted.items() <= r.items()]
    assert row["accuracy"] == pytest.approx(played.success[:, 1].mean(), abs=1e-5)
    assert row["games"] == len(split.games)


def test_the_improved_recipe_never_repeats_and_trusts_only_the_true_oracle(tiny_run):
    split = tiny_run.split()
    exact, rough = (tiny_run.tables("improved", split, s) for s in ("trueA", "indA"))
    assert np.mean(exact.model.entropy) < 1e-3 < np.mean(rough.model.entropy)
    for name in "ige", "tree", "policy", "sighted":
        questioner = tiny_run.questioner("improved", name, "indA")
        asked = gw.play_games(questioner, rough, split.games.scene, split.games.target, 3).questions
        assert (np.diff(np.sort(asked)) > 0).all()


def test_the_folder_describes_itself(tiny_run, tiny_config):
    folder = tiny_run.folder
    assert read_config(folder / "config.toml") == tiny_config
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["format"] == 2 and len(manifest["inputs"]["guesswhat.train.jsonl.gz"]) == 64
    assert tuple((folder / "questions/paper.txt").read_text().splitlines()) == tiny_run.bank(
        "paper"
    )
    assert [report["step"] for report in read_metrics(folder)["paper-policy-trueA-2"]] == [10, 20]

    # A TFRecord is a length, its checksum, the data and the data's checksum.
    data, tags = next((folder / "tensorboard").iterdir()).read_bytes(), set()
    while data:
        length = int.from_bytes(data[:8], "little")
        tags |= {value.tag for value in Event.FromString(data[12 : 12 + length]).summary.value}
        data = data[16 + length :]
    assert "paper-policy-trueA-2/success" in tags


def test_a_policy_is_retrained_on_another_runs_oracles(tiny_run, tiny_config, tmp_path):
    changes = {"seed": 1, "oracles_from": tiny_run.folder, "paper": {"questioners": ["dagger"]}}
    run = gw.reproduce(changed(changed(tiny_config, EXPERTS_ONLY), changes), tmp_path)
    ours, theirs = run.manifest.stages, tiny_run.manifest.stages
    assert ours["oracle-trueA"] == theirs["oracle-trueA"]
    assert ours["paper-dagger-trueA"] != theirs["paper-dagger-trueA"]
    with pytest.raises(gw.InputError, match="oracles have other settings"):
        gw.reproduce(changed(run.config, {"oracle": {"lstm": 8}}), tmp_path / "other")


@pytest.mark.slow
def test_tables_too_large_to_hold_give_the_same_run(tiny_run, tiny_config, tmp_path, monkeypatch):
    for module in "models", "bank_stage":
        monkeypatch.setattr(f"gw_jax.answers.{module}.table_room", lambda: 0.0)
    improved = {"settings": ["depA"], "questioners": ["sighted"]}
    changes = {"recipe": "improved", "improved": improved, "oracles_from": tiny_run.folder}
    run = gw.reproduce(changed(tiny_config, changes), tmp_path)
    for name in run.manifest.stages.keys() - {"oracle-scores-test-people"}:  # not an ensemble here
        pair = (each.store.arrays(name) for each in (run, tiny_run))
        jax.tree.map(partial(np.testing.assert_allclose, atol=1e-3, err_msg=name), *pair)
    tables = run.tables("improved", run.split())
    assert isinstance(tables.model, Computed) and isinstance(tables.answerer, Computed)
    first = gw.play_games(ige := run.questioner("improved", "ige"), tables, [1], [0], 1).questions
    assert gw.Conversation.start(ige, tables, 1).question == first.item()


def test_a_run_resumes_once_its_donor_is_gone(tiny_run, tiny_config, tmp_path):
    donor = shutil.copytree(tiny_run.folder, tmp_path / "donor")
    config = changed(tiny_config, EXPERTS_ONLY | {"oracles_from": donor})
    results = gw.reproduce(config, tmp_path / "run").results()
    shutil.rmtree(donor)
    assert gw.reproduce(config, tmp_path / "run", redo="*-scores-*").results() == results


def test_oracles_that_saw_the_test_games_are_not_borrowed(tiny_run, tiny_config, world, tmp_path):
    data = shutil.copytree(world, tmp_path / "data")
    for name in "guesswhat.{}.jsonl.gz", "{}_features.h5":
        for old, new in ("train", "test"), ("test", "train"):
            shutil.copy(world / name.format(old), data / name.format(new))
    changes = {"data": data, "detections": None, "oracles_from": tiny_run.folder}
    with pytest.raises(gw.InputError, match="trained with other train games"):
        gw.reproduce(changed(tiny_config, changes), tmp_path / "run")


def test_the_default_runs_departures_from_the_paper_are_named():
    assert departures(gw.preset("cpu")) == departures(gw.preset("paper")) == []
    assert departures(gw.preset("quick")) == [
        "one policy plays every T",
        "the policy's reward is the mean success over rounds",
        "the policy's entropy weight is -0.02",
    ]


def test_a_run_without_features_and_with_sampled_answers_says_so(tiny_config, world, tmp_path):
    data = shutil.copytree(world, tmp_path / "data", ignore=shutil.ignore_patterns("*.h5"))
    changes = {
        "data": data,
        "answers": "sampled",
        "paper": {"questioners": ["dagger"], "mixture_ablation": False},
    }
    config = changed(changed(tiny_config, EXPERTS_ONLY), changes)
    with pytest.raises(gw.InputError, match="--no-image-features"):
        gw.reproduce(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    results = gw.reproduce(replace(config, image_features=False), tmp_path / "run").results()
    assert (results["image_features"], results["answers"]) == (False, "sampled")
    assert {row["sees"] for row in results["rows"]} == {"nothing"}


def test_seeds_are_summarised_by_their_mean(tiny_config, tmp_path):
    summary = reproduce_seeds(changed(tiny_config, EXPERTS_ONLY), tmp_path, [0, 1])
    each = [gw.load_run(tmp_path / f"seed-{s}").results()["rows"][-1]["accuracy"] for s in (0, 1)]
    assert each[0] != each[1]
    assert summary["rows"][-1]["accuracy"] == pytest.approx(np.mean(each))
    for misuse in gw.load_run, partial(gw.reproduce, tiny_config):
        with pytest.raises(gw.InputError, match=r"give one, as in .*seed-0$"):
            misuse(tmp_path)
    with pytest.raises(gw.InputError, match="--redo takes one run at a time"):
        reproduce_seeds(tiny_config, tmp_path, [0, 1], redo=["*"])


def test_the_interval_across_seeds_is_students():
    values = [0.71, 0.74, 0.78]
    assert across_seeds(values) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_games_on_one_image_count_as_one_draw():
    won = (np.random.default_rng(0).random((2000, 1)) < 0.5).astype(float)
    [[low, high]] = bootstrap(won.repeat(4, axis=0), np.arange(2000).repeat(4))
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / 2000**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"paper": {"reinforce": {"learning_rat": 1}}},
            "did you mean 'paper.reinforce.learning_rate'",
        ),
        ({"rounds": "ten"}, "Expected `int`"),
        ({"rounds": 0}, "--rounds must be from 1 to 100"),
        ({"oracle": {"learning_rate": float("nan")}}, "--oracle.learning-rate must be positive"),
        ({"paper": {"bank": {"size": 50_000}}}, "too few distinct questions"),
        ({"paper": {"width": 10**6}}, "lower --paper.width"),
        ({"chunk": 10**10, "paper": {"reinforce": {"batch": 10**9}}}, "lower --chunk"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(
    tiny_config, tmp_path, changes, message
):
    with pytest.raises(gw.InputError, match=message):
        gw.reproduce(changed(tiny_config, changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("small", "where"), [("host", "the host"), ("device", "each device")])
def test_an_accelerators_run_must_fit_both_memories(
    tiny_config, tmp_path, monkeypatch, small, where
):
    monkeypatch.setattr(memory, "on_cpu", lambda: False)
    for name in "host", "device":
        monkeypatch.setattr(memory, f"{name}_bytes", lambda n=name: 1000 if n == small else 2**40)
    with pytest.raises(gw.InputError, match=f"GB on {where}"):
        gw.reproduce(tiny_config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
