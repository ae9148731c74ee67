import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import gw_jax as gw
from gw_jax.answers.bank_stage import frequent_questions
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import VOCABULARY, predictor
from gw_jax.data.corpus import load_corpus
from gw_jax.data.store import content_digest, save_split
from gw_jax.data.subset import take_games
from gw_jax.data.wording import question_counts
from gw_jax.experiment.recorded import evaluate_dialogues
from gw_jax.settings.answers import Bank


@pytest.fixture(scope="module")
def oracle_answers(tiny_run):
    """The true oracle posing as an outside answerer, with rows and columns in another order."""
    scenes = tiny_run.split().games.scenes
    questions = sorted({*tiny_run.bank("paper"), *tiny_run.bank("improved")})
    answers = predictor(tiny_run.store, "trueA", questions).answers(Objects.of(scenes)).answers
    return gw.Answers(
        scenes.object_ids[::-1], [text.upper()[:-1] for text in questions], answers[::-1]
    )


def test_the_oracles_answers_in_a_file_give_the_oracles_rows(tiny_run, oracle_answers, tmp_path):
    np.savez(tmp_path / "a.npz", **dict(zip(gw.Answers._fields[:3], oracle_answers, strict=False)))
    rows = gw.evaluate(tiny_run, gw.Answers.load(tmp_path / "a.npz"))["rows"]
    assert {(r["recipe"], r["oracle"]) for r in rows} == {
        ("paper", "trueA"),
        ("improved", "people"),
    }
    assert {r["answerer"] for r in rows} == {"outside"}
    assert all(row | {"answerer": "oracle"} in tiny_run.results()["rows"] for row in rows)


def test_what_a_file_lacks_is_named(tiny_run, oracle_answers):
    ids, questions, answers, _ = oracle_answers
    with pytest.raises(gw.InputError, match=f"lacks the object {ids[0]}"):
        gw.evaluate(tiny_run, gw.Answers(ids[1:], questions, answers[1:]))
    with pytest.raises(gw.InputError, match="lacks the question") as refusal:
        gw.evaluate(tiny_run, gw.Answers(ids, questions[1:], answers[:, 1:]))
    assert questions[0] in str(refusal.value).upper()


@pytest.mark.parametrize(
    ("ids", "answers", "message"),
    [
        ([1, 2], [[0, 1]], "must be"),
        ([1, 2], [[0], [3]], "the answer 3"),
        ([1, 2], [["Yes"], ["No"]], "the answer 'Yes'"),
        ([1, 2], [[True], [False]], "boolean"),
        ([1, 1], [[0], [1]], "twice"),
    ],
)
def test_ambiguous_answers_are_refused(ids, answers, message):
    with pytest.raises(gw.InputError, match=message):
        gw.Answers(np.array(ids), ["red?"], np.array(answers)).table(np.array([1]), ["red?"])


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", object_ids=[1], questions=np.array(["a"], object), answers=[[0]])
    with pytest.raises(gw.InputError, match="plain arrays"):
        gw.Answers.load(tmp_path / "a.npz")


def test_recorded_dialogues_score_as_they_do_one_game_at_a_time(tiny_run):
    games = take_games(tiny_run.split(), range(40)).games
    probs = predictor(tiny_run.store, "trueA", games.texts).model(Objects.of(games.scenes)).probs
    right, found = [], []
    for game, target in enumerate(games.target):
        scene, turns = probs[games.scenes.owners == game], games.owners == game
        questions, answers = games.questions[turns], games.answers[turns]
        right += list(scene[target][:, questions].argmax(axis=0) == answers)
        belief = scene[:, answers, questions].prod(axis=1)
        found.append((belief[target] == belief.max()) / (belief == belief.max()).sum())
    result = evaluate_dialogues(tiny_run, games)
    assert result["oracle_accuracy"] == pytest.approx(np.mean(right))
    assert result["guesser_accuracy"] == pytest.approx(np.mean(found))


@pytest.mark.parametrize("ending", ["", " ?", "??", ".", " ?! ", "\uff1f"])
def test_how_a_question_ends_changes_nothing(tiny_run, ending):
    games = take_games(tiny_run.split(), range(40)).games
    typed = replace(games, texts=tuple(text.removesuffix("?") + ending for text in games.texts))
    assert evaluate_dialogues(tiny_run, typed) == evaluate_dialogues(tiny_run, games)
    assert question_counts(typed) == question_counts(games)


def test_stored_networks_that_learned_bare_questions_are_asked_bare_ones(run_copy):
    run = gw.load_run(run_copy)
    valid = run.split("valid")
    bare = replace(valid.games, texts=tuple(text[:-1] for text in valid.games.texts))
    save_split(run_copy / "games/valid.npz", replace(valid, games=bare))
    assert run.store.read(VOCABULARY).encode(["Is it a dog"]).shape == (1, 5)
    run.store.save("vocabulary", {"json": run.store.arrays("vocabulary")["json"]})
    stored = gw.load_run(run_copy)
    assert stored.store.read(VOCABULARY).encode(["Is it a dog?", "?"]).astype(bool).sum(
        1
    ).tolist() == [4, 0]
    assert (
        frequent_questions(bare, Bank(size=1), stored.store.read(VOCABULARY).ending)[0]
        in bare.texts
    )


def test_a_coco_file_is_played_whole(tiny_run, tmp_path):
    boxes = [
        {"id": i, "image_id": 1, "category_id": 1, "bbox": [20 * i, 9, 30, 30]} for i in range(30)
    ]
    images, kinds = [{"id": 1, "width": 640, "height": 480}], [{"id": 1, "name": "dog"}]
    path = tmp_path / "mine.json"
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": kinds}))
    rows = gw.evaluate(tiny_run, instances=path, recipe="paper")["rows"]
    assert {(row["questioner"], row["games"]) for row in rows} == {("random", 30), ("ige", 30)}


def test_a_questioner_is_scored_beside_the_runs_own(tiny_run):
    mine = {"my IGE": gw.InformationGainExpert()}
    result = gw.evaluate(tiny_run, questioners=mine, recipe="improved", setting="indA")
    assert all(row in tiny_run.results()["rows"] for row in result["rivals"])
    figures = {(r["questioner"], r["rounds"]): r["accuracy"] for r in result["rivals"]}
    assert [(r["questioner"], r["sees"], r["accuracy"]) for r in result["rows"]] == [
        ("my IGE", "objects", figures["ige", rounds]) for rounds in (1, 2, 3)
    ]
    assert len(result["differences"]) == len(figures)
    for row in result["differences"]:
        gap = figures["ige", row["rounds"]] - figures[row["minus"].split("/")[1], row["rounds"]]
        assert row["difference"] == pytest.approx(gap, abs=2e-6)


def test_weights_play_only_the_bank_that_is_named(tiny_run):
    mine = {"mine": tiny_run.questioner("improved", "policy", "trueA")}
    with pytest.raises(gw.InputError, match="--recipe"):
        gw.evaluate(tiny_run, questioners=mine)


class Plain:
    sees, init, logits, observe = gw.Scene, print, print, print


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"questioners": {"ige": gw.InformationGainExpert()}}, "a name that the run's own lack"),
        ({"questioners": {"a": gw.TargetPosteriorExpert()}}, "sees the target"),
        ({"questioners": {"a": gw.InformationGainExpert}}, "no questioner"),
        ({"questioners": {"a": Plain()}}, "must be a pytree"),
        ({"only": ["tpe"]}, "'tpe' does not play"),
        ({"stop_at": 95.0}, "as in 0.95"),
        ({"rounds": 4}, "from 1 to the run's 3"),
        ({"games": 0}, "positive"),
        ({"answers": gw.LiveAnswers(print, name="../a")}, "only letters"),
    ],
)
def test_bad_options_are_refused(tiny_run, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.evaluate(tiny_run, **options)


def test_stopping_when_sure_is_what_a_conversation_would_do(tiny_run):
    options = {"recipe": "improved", "setting": "trueA", "only": "tree", "stop_at": [0.3, 0.6]}
    stopping = gw.evaluate(tiny_run, **options)["stopping"]
    split = tiny_run.split()
    games, tables = split.games, tiny_run.tables("improved", split, "trueA")
    tree = tiny_run.questioner("improved", "tree", "trueA")
    truth = np.asarray(tables.answerer.answers)
    for row in stopping:
        ended = []
        for scene, target, place in zip(games.scene, games.target, games.target_rows, strict=True):
            game, asked = gw.Conversation.start(tree, tables, int(scene)), 0
            while asked < 3 and not (asked and game.posterior.max() >= row["threshold"]):
                game, asked = game.answer(truth[place, game.question]), asked + 1
            leaders = game.posterior == game.posterior.max()
            ended.append((leaders[target] / leaders.sum(), asked, game.posterior.max()))
        figures = [row[name] for name in ("accuracy", "mean_rounds", "mean_belief")]
        assert figures == pytest.approx(np.mean(ended, axis=0), abs=1e-5)
    assert stopping[0]["mean_rounds"] < stopping[1]["mean_rounds"] < 3


def test_the_training_games_are_those_that_the_run_was_made_from(run_copy, world, tmp_path):
    run, moved = gw.load_run(run_copy), shutil.copytree(world, tmp_path / "moved")
    train = load_corpus(world).train
    assert content_digest(run.split("train").games) == content_digest(train.games)
    run.store.note(config=replace(run.config, data=str(tmp_path / "gone")))
    with pytest.raises(gw.InputError, match="data=FOLDER"):
        run.split("train")
    np.testing.assert_array_equal(run.split("train", data=moved).features, train.features)
    shutil.copy(moved / "valid_features.h5", moved / "train_features.h5")
    with pytest.raises(gw.InputError, match="h5: not the file that the run was made from"):
        run.split("train", data=moved)
