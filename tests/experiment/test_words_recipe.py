"""The words recipe, added to a finished run, through each interface."""

import io
import json
import re
import shutil

import numpy as np
import pytest

import gw_jax as gw
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import predictor
from gw_jax.cli.main import main
from gw_jax.data.parser import read_games
from gw_jax.settings.presets import changed, read_config

pytestmark = pytest.mark.slow
NAMES = ["strub-supervised", "strub", "tpg-supervised", "tpg"]


@pytest.fixture(scope="module")
def run(tiny_run, tmp_path_factory):
    folder = shutil.copytree(tiny_run.folder, tmp_path_factory.mktemp("words") / "run")
    main(f"reproduce --config {folder}/config.toml --recipe words --out {folder}".split())
    return gw.load_run(folder)


def of_words(rows, name=None):
    return [r for r in rows if r["recipe"] == "words" and name in (None, r["questioner"])]


def test_it_joins_the_run_and_leaves_the_rest_as_it_was(run, tiny_run):
    results, before = run.results(), tiny_run.results()
    assert not of_words(before["rows"]) and run.config.recipes == ("paper", "improved", "words")
    assert [row for row in results["rows"] if row["recipe"] != "words"] == before["rows"]
    listed = [(row["questioner"], row["rounds"], row["sees"]) for row in of_words(results["rows"])]
    assert listed == [(name, rounds, "image") for name in NAMES for rounds in (1, 2, 3)]
    rivals = {row["minus"] for row in of_words(results["differences"], "strub")}
    assert rivals == {"words/strub-supervised/trueA", "paper/policy/trueA"}
    assert list(results["guesser_accuracy"]) == ["strub", "tpg", "chance"]
    assert read_config(run.folder / "config.toml") == run.config
    page = (run.folder / "report.html").read_text()
    assert "Repeated questions" in page and re.search("TPG (wins|loses)", page)


def test_a_run_keeps_its_recipes_whichever_is_asked_for():
    for first, second in ("words", "paper"), ("paper", "words"):
        config = gw.Config(recipe=first).with_recipes([second])
        assert config.recipes == ("paper", "words") == config.with_recipes(["words"]).recipes
    assert gw.Config(recipe="words").with_recipes(["words"]).recipes == ("words",)


def test_exported_games_are_those_that_were_scored(run, tmp_path):
    path = tmp_path / "games.jsonl"
    main(f"report {run.folder} --out {tmp_path}/a.html --games {path} --questioner tpg".split())
    games, results = read_games(path), run.results()
    assert round(games.successful.mean(), 6) == of_words(results["rows"])[-1]["accuracy"]
    dialogues = np.split(games.questions, games.offsets[1:-1])
    repeats, wording = sum(len(x) - len(set(x)) for x in dialogues), results["wording"][-1]
    assert wording["repeated"] == pytest.approx(repeats / len(games.questions), abs=1e-6)
    assert wording["mean_rounds"] == pytest.approx(len(games.questions) / len(games), abs=1e-6)


def test_the_oracle_as_a_live_answerer_gives_the_same_games(run, tmp_path):
    scenes = run.split().games.scenes

    def oracle(queries):
        padded = (queries * 256)[:256]  # one shape, and so one compilation
        texts = [query.question for query in padded]
        rows = [scenes.object_ids.tolist().index(query.object_id) for query in padded]
        objects = Objects.of(scenes).take(np.array(rows))
        log_probs = predictor(run.store, "trueA", texts).log_probs(np.arange(256), objects)
        return np.argmax(log_probs, axis=1)[: len(queries)]

    options = {"recipe": "words", "only": "strub", "decoding": "sampled", "stop_at": 0.5}
    own = gw.evaluate(run, **options)
    live = gw.evaluate(run, gw.LiveAnswers(oracle, "oracle", tmp_path), **options)
    for table in "rows", "wording", "stopping":
        assert live[table] == [row | {"answerer": "outside"} for row in own[table]]
    assert own["rows"] != of_words(run.results()["rows"], "strub")
    assert own["stopping"][0]["mean_rounds"] <= own["wording"][-1]["mean_rounds"]


def test_a_questioner_that_ends_the_dialogue_at_once_still_gets_a_guess(run, monkeypatch, capsys):
    silent = gw.load_run(run.folder)
    head = silent.store.arrays("words-strub-reinforce")["generator"]["head"]
    head["bias"] = 1e3 * np.eye(len(head["bias"]), dtype="f4")[0]
    result = gw.evaluate(silent, lambda queries: 1 / 0, only="strub", stop_at=0.9)
    games = run.split().games
    chance = (1 / games.scenes.counts[games.scene]).mean()
    assert [row["accuracy"] for row in result["rows"]] == pytest.approx([chance] * 3, abs=1e-6)
    assert result["stopping"][0]["mean_rounds"] == 0 == result["wording"][-1]["mean_rounds"]
    assert result["dialogues"][0]["played"][0]["qas"] == []

    monkeypatch.setattr("gw_jax.experiment.run.load_run", lambda *_: silent)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"")))
    main(f"play {run.folder} --questioner strub".split())
    assert re.search("no more questions.\nMy guess", capsys.readouterr().out)


def test_evaluate_decodes_by_beam(run, capsys):
    main(f"evaluate {run.folder} --only tpg --decoding beam --games 20 --json".split())
    result = json.loads(capsys.readouterr().out)
    assert [row["decoding"] for row in result["wording"]] == ["beam"] * 3 and result["dialogues"]


def test_a_person_is_asked_the_questions_that_the_oracle_was(run, monkeypatch, capsys):
    game = gw.evaluate(run, only="tpg")["dialogues"][0]["played"][0]
    replies = "".join(f"{qa['answer']}\nu\n{qa['answer']}\n" for qa in game["qas"][:-1])
    replies += game["qas"][-1]["answer"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(replies.encode())))
    main(f"play {run.folder} --questioner tpg --image {game['image']['id']}".split())
    output = capsys.readouterr().out
    asked = dict(re.findall(r"^\[(\d)/3\] (.*)", output, re.M))
    assert list(asked.values()) == [qa["question"] for qa in game["qas"]]
    assert f"My guess: {np.argmax(game['posterior']) + 1} " in output


def test_what_needs_a_bank_says_so(run, tiny_run):
    mine = {"mine": gw.InformationGainExpert()}
    for refused in (
        lambda: run.bank("words"),
        lambda: run.tables("words", run.split()),
        lambda: run.questioner("paper", "strub"),
        lambda: gw.evaluate(run, questioners=mine, recipe="words"),
        lambda: gw.evaluate(tiny_run, decoding="beam"),
    ):
        with pytest.raises(gw.InputError, match="words recipe"):
            refused()
    assert not of_words(gw.evaluate(run, questioners=mine, only="ige")["rivals"])


def test_alone_it_trains_just_what_it_needs(run, tiny_config, tmp_path):
    settings = {"recipe": "words", "words": {"questioners": ["strub"]}}
    alone = gw.reproduce(changed(tiny_config, settings), tmp_path)
    assert alone.results()["rows"] == of_words(run.results()["rows"], "strub")
    assert not [name for name in alone.manifest.stages if re.search("tpg|indA|bank", name)]
