"""The model of people: its pieces, its pretrained vectors, and how it combines tests."""

import itertools
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import expit

import gw_jax as gw
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import VOCABULARY, predictor
from gw_jax.answers.people import answer_probs
from gw_jax.answers.pieces import PLACES, Pieces, common_pieces
from gw_jax.answers.vectors import located, read_vectors, vectors_for, word_parts
from gw_jax.experiment.recorded import evaluate_dialogues
from gw_jax.settings.presets import changed

ASKED = [("Is it black?", 5), ("is it the left one?", 4), ("is it purple?", 1)]
GLOVE = "the 1 2\nleft -1 0\nblack 3 1\n"


def pieces_of(text):
    pieces = Pieces(common_pieces(ASKED, min_count=3))
    tokens = pieces.encode([text])[0]
    return [(pieces.known[token // PLACES - 1], token % PLACES) for token in tokens if token]


def test_a_question_is_its_words_pairs_and_spellings_in_their_places():
    spelt = [(piece, 2) for piece in (" <bl", " bla", " lac", " ack", " ck>")]
    start = [("is", 0), ("is it", 0), ("it", 1), ("it black", 1), ("black", 2), ("black ", 2)]
    assert pieces_of("IS it  black") == pieces_of("is it black??") == start + spelt


def test_a_typo_keeps_some_of_its_word_and_a_rare_word_nothing():
    assert pieces_of("blakc?") == [(" <bl", 0), (" bla", 0)]
    assert pieces_of("purple?") == pieces_of("") == []


def test_words_past_the_last_place_are_kept():
    assert pieces_of("x " * 40 + "black") == [("black", PLACES - 1)]


def test_answers_are_those_of_independent_tests_and_slips():
    tests, slips = np.random.default_rng(0).normal(size=(3, 4)), np.array([0.02, 0.05, 0.1])
    passing, expected = expit(tests + np.array([[-3], [1], [1]])), np.zeros((3, 4))
    for passed in itertools.product([True, False], repeat=3):
        chance = np.where(np.array(passed)[:, None], passing, 1 - passing).prod(axis=0)
        expected[2 if passed[0] else 0 if all(passed[1:]) else 1] += 0.83 * chance
    found = answer_probs(jnp.asarray(tests), jnp.asarray(slips))
    np.testing.assert_allclose(found, expected + slips[:, None], atol=1e-6)


def test_a_word_is_cut_as_wordpiece_cuts_it():
    rows = {entry: row for row, entry in enumerate(["un", "u", "##aff", "##a", "##able", "aff"])}
    assert word_parts("unaffable", rows) == [0, 2, 4]
    assert word_parts("unaffablex", rows) == word_parts("able", rows) == []


@pytest.mark.parametrize(
    "text",
    [GLOVE, "3 2\n" + GLOVE.replace("\n", " \n"), "\ufeff" + GLOVE.replace("\n", "\r\n") + "\n"],
)
def test_a_text_file_and_a_model_give_the_same_vectors(tmp_path, text):
    table = np.array([[1, 2], [-1, 0], [3, 1], [9, 9]], np.float32)
    save_file({"bert.embeddings.word_embeddings.weight": table}, tmp_path / "model.safetensors")
    (tmp_path / "vocab.txt").write_text("the\nleft\nblack\n")
    (tmp_path / "a.vec").write_bytes(text.encode())
    centred = table[:3] - 1
    for vectors in map(read_vectors, (str(tmp_path), str(tmp_path / "a.vec"))):
        assert vectors.entries == ("the", "left", "black")
        np.testing.assert_allclose(vectors.table, centred / centred.std(), atol=2e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2"),
        (b"a 1 2\nb 1 x\n", "line 2"),
        (b"just\nwords\n", "line 1"),
        (b"a 1 2\nb 1 nan\n", "finite"),
        (b"", "two or more"),
        (b"2 2\na \xff\xfe\x00\x80", "not UTF-8"),
    ],
)
def test_a_bad_file_of_vectors_is_refused(tmp_path, content, message):
    (tmp_path / "a.vec").write_bytes(content)
    with pytest.raises(gw.InputError, match=message):
        read_vectors(str(tmp_path / "a.vec"))


def test_a_name_that_the_hub_lacks_is_refused_before_a_folder_is_made(
    tiny_config, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: {}["absent"])
    with pytest.raises(gw.InputError, match="no such file or folder"):
        gw.reproduce(changed(tiny_config, {"people": {"vectors": "a/b"}}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_vectors_for_other_words_are_refused(tiny_run, tmp_path):
    (tmp_path / "a.vec").write_text("/c/en/is 1 2\n/c/en/it 2 1\n")
    with pytest.raises(gw.InputError, match="no vector for most common words"):
        vectors_for(str(tmp_path / "a.vec"), tiny_run.split().games)


def test_a_file_that_is_gone_is_still_told_from_a_name_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (located("a/b"), located("a/b.txt")) == ("a/b", str(tmp_path / "a/b.txt"))


def test_the_useful_questions_have_no_paraphrase_among_them(tiny_run):
    useful, objects = (
        tiny_run.bank("improved")[:6],
        Objects.of(tiny_run.split("train").games.scenes),
    )
    yes = predictor(tiny_run.store, "people", useful, "improved").model(objects).probs[:, 0]
    assert abs(np.triu(np.corrcoef(yes.T), 1)).max() <= tiny_run.config.improved.bank.max_likeness


@pytest.mark.slow
def test_the_lstms_still_train_and_imitate_the_tree(tiny_run, tmp_path):
    dagger = {"teacher": "tree", "lesson": "moves", "scenes": 32}
    plan = {"settings": ["people"], "questioners": ["dagger"], "network": "lstm", "dagger": dagger}
    changes = {"recipe": "improved", "improved": plan, "people": {"encoder": "lstm", "lstm": 16}}
    config = changed(tiny_run.config, changes | {"oracles_from": tiny_run.folder})
    run = gw.reproduce(config, tmp_path / "run")
    assert "recurrent" in run.store.arrays("improved-dagger-people")
    assert "encoder" in run.store.arrays("oracle-people")
    assert run.results()["oracle_accuracy"]["people"] > 0.5


def test_questions_are_doubted_as_far_as_they_lack_support(tiny_run):
    split, floor = tiny_run.split(), tiny_run.store.arrays("improved-calibration-people")["floor"]
    doubting = tiny_run.tables("improved", split, "people").model.probs
    plain = gw.load_run(tiny_run.folder)
    config = changed(plain.config, {"people": {"by_support": False}})
    plain.store.manifest = replace(plain.manifest, config=config)
    trusting = np.asarray(plain.tables("improved", split, "people").model.probs)
    assert floor[0, 0] == 0 < floor.max() < 1
    np.testing.assert_allclose(doubting, (1 - floor) * trusting + floor / 3, atol=1e-6)


@pytest.mark.slow
def test_a_run_keeps_its_vectors_and_tells_unseen_words_apart_by_them(tiny_run, tmp_path):
    known = tiny_run.store.read(VOCABULARY).known
    rows = np.random.default_rng(0).normal(size=(len(known), 8))
    entries = [*zip(known, rows, strict=True), ("qqq", rows[known.index("left")])]
    path = tmp_path / "a.vec"
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in entries))
    plan = {"settings": ["people"], "questioners": ["ige"]}
    changes = {"recipe": "improved", "improved": plan, "people": {"vectors": path}}
    config = changed(tiny_run.config, changes | {"oracles_from": tiny_run.folder})
    rows = gw.reproduce(config, tmp_path / "run").results()["rows"]
    path.unlink()
    run = gw.reproduce(config, tmp_path / "run")
    assert gw.evaluate(run)["rows"] == rows
    assert evaluate_dialogues(run, run.split().games)["people_oracle_accuracy"] > 0.5
    asked = predictor(run.store, "people", ["qqq?", "zzz?", "jjj?"]).encoded[0]
    assert np.allclose(asked[1], asked[2]) and not np.allclose(asked[0], asked[1])
