"""Each stage is given what the method says: its data, its teacher and its starting point."""

from unittest.mock import Mock

import jax
import numpy as np
import pytest

import gw_jax as gw
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import answer_network, members, predictor
from gw_jax.answers.stages import answer_stages
from gw_jax.data.corpus import load_corpus
from gw_jax.experiment.intervals import bootstrap
from gw_jax.experiment.plan import ablation_entries, table_entries
from gw_jax.experiment.rows import rows
from gw_jax.experiment.scoring import Entry, score_stage
from gw_jax.stages.monitor import StageMonitor
from gw_jax.stages.stage import Work
from gw_jax.vision.detections import read_detections


class Redo:
    """Does stages of a finished run again, saves nothing, and notes what trainers get."""

    def __init__(self, run, corpus):
        self.run, self.corpus, self.given, self.held = run, corpus, {}, {}

    def build(self, stage):
        self.stage, splits = stage.key.name, (self.corpus.train, self.corpus.valid)
        return stage.build(Work(stage, *splits, Mock(spec=StageMonitor), self.run.store, self.held))

    def score(self, entry, detections=None):
        return self.build(score_stage(self.run, entry, self.corpus.test, detections)).success

    def trainer(self, first, *rest, **options):
        self.given[self.stage] = (first, *rest, options["seed"])
        return first


@pytest.fixture
def redo(run_copy, corpus):
    return Redo(gw.load_run(run_copy), corpus)


@pytest.fixture(scope="module")
def corpus(world):
    return load_corpus(world)


def assert_same(ours, theirs):
    jax.tree.map(np.testing.assert_array_equal, ours, theirs)


def test_each_answer_network_learns_from_its_own_answers(redo, corpus, monkeypatch):
    monkeypatch.setattr(
        "gw_jax.answers.stages.train_oracle", lambda *a, **k: redo.trainer(*a, **k) and {}
    )
    for stage in answer_stages(redo.run.config):
        if stage.key.kind == "oracle":
            redo.build(stage)
    oracle = answer_network(redo.run.store, "trueA"), members(redo.run.store, "trueA")
    for place, games in (1, corpus.train.games), (2, corpus.valid.games):
        given = {stage.removeprefix("oracle-"): each[place] for stage, each in redo.given.items()}
        of_won_games = games.answers[games.status[games.owners] == 0]
        assert_same([given["trueA"].answers, given["indA"].answers], [of_won_games] * 2)
        assert_same(given["people"].answers, games.answers)
        assert_same(given["depA"].answers, given["trueA"].log_probs(*oracle).argmax(1))
    assert len({each[-1] for each in redo.given.values()}) == len(redo.given) == 6  # seeds


@pytest.fixture
def trained(redo, monkeypatch):
    for name in "train_dagger", "train_reinforce":
        monkeypatch.setattr(f"gw_jax.agents.learning.{name}", redo.trainer)

    def train(recipe):
        for entry in table_entries(redo.run) + ablation_entries(redo.run):
            setup = redo.run.setup(entry.recipe, entry.oracle)
            for stage in redo.run.agent(entry.questioner).stages(setup):
                if entry.recipe == recipe and stage.key.kind not in ("tree", "image-axes"):
                    redo.build(stage)
        return {stage.removeprefix(f"{recipe}-"): each for stage, each in redo.given.items()}

    return train


def test_the_papers_policies_start_and_play_as_it_says(trained, tiny_run, corpus):
    given = trained("paper")
    _, mixture, tables, *_ = given["dagger-trueA"]
    assert (mixture.first, mixture.second) == (
        gw.InformationGainExpert(),
        gw.TargetPosteriorExpert(),
    )
    assert mixture.opening == 1 and given["dagger-ige-trueA"][1] == mixture.first
    assert_same(tables, tiny_run.tables("paper", corpus.train, "trueA"))
    for rounds, start in enumerate(["dagger-trueA", "dagger-trueA", "policy-indA-2"], 1):
        policy, tables, length, *_ = given[f"policy-indA-{rounds}"]
        assert_same((policy.params, length), (tiny_run.store.arrays(f"paper-{start}"), rounds))
        assert_same(tables, tiny_run.tables("paper", corpus.train, "indA"))


def test_the_people_setting_never_meets_the_oracle(trained):
    given = trained("improved")
    _, teacher, tables, *_ = given["dagger-people"]
    assert teacher.inner == gw.InformationGainExpert()
    for each in tables, given["policy-people"][1], given["sighted-people"][1]:
        assert_same(each.answerer, gw.SampledAnswers(each.model.probs))


def test_an_ensemble_is_the_mean_of_its_members(tiny_run):
    objects, bank = Objects.of(tiny_run.split().games.scenes), tiny_run.bank("improved")
    both = predictor(tiny_run.store, "indA", bank, "improved")
    each = [
        both._replace(members=[member], encoded=[encoded]).model(objects).probs
        for member, encoded in zip(both.members, both.encoded, strict=True)
    ]
    assert len(each) == 2
    np.testing.assert_allclose(both.model(objects).probs, np.mean(each, axis=0), atol=1e-5)


def test_each_length_is_played_greedily_by_its_own_policy(redo):
    split, entry = redo.run.split(), Entry("paper", "policy", "trueA", "oracle", "test")
    tables, games = redo.run.tables("paper", split, "trueA"), split.games
    for rounds in 1, 2, 3:  # a brief training leaves them alike
        redo.run.store.arrays(f"paper-policy-trueA-{rounds}")["head"]["bias"] = (
            99 * np.eye(16, dtype="f4")[rounds]
        )
    scores = redo.score(entry)
    for rounds in 1, 2, 3:
        policy = redo.run.questioner("paper", "policy", "trueA", rounds)
        played = gw.play_games(policy, tables, games.scene, games.target, 3)
        assert_same(scores[:, rounds - 1], played.success[:, rounds - 1])


def test_aqm_is_ige_only_if_its_detector_is_perfect(redo, world):
    split = redo.run.split()
    aqm, ige = (Entry("improved", name, "trueA", "oracle", "test") for name in ("aqm", "ige"))
    assert_same(redo.score(aqm, split.games.scenes), perfect := redo.score(ige))
    detections = read_detections(world / "detections.json", split.games.scenes, 0.9)
    assert redo.score(aqm, detections).mean() < perfect.mean()


def test_a_rows_interval_resamples_images(tiny_run):
    games = tiny_run.split().games
    won = (games.scene % 2)[:, None].astype(np.float32)
    [row] = rows(tiny_run, {Entry("paper", "ige", "trueA", "oracle", "test"): won}, games)
    assert row["ci95"] == pytest.approx(bootstrap(won, games.scene)[0], abs=1e-5)
