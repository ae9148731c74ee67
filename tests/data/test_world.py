import numpy as np
import pytest

from gw_jax.data.corpus import load_corpus
from gw_jax.data.export import game_records
from gw_jax.data.wording import question_counts
from gw_jax.data.world import write_world
from gw_jax.vision.detections import read_detections


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    write_world(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GW_JAX_CACHE", str(folder / "cache"))
        return folder, load_corpus(folder)


def test_the_seed_decides_every_byte(tmp_path):
    def files(name, seed):
        write_world(tmp_path / name, seed, images=20)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first, other = files("a", 1), files("b", 2)
    assert files("c", 1) == first
    assert len(first) == 7 and all(first[name] != other[name] for name in first)


def test_it_is_rich_enough_for_a_bank(world):
    folder, corpus = world
    games = corpus.train.games
    counts = games.scenes.counts
    assert (counts.min(), counts.max()) == (3, 20) and 6.5 < counts.mean() < 7.5
    assert len(games.questions) > 45_000
    assert sum(text.startswith("Is it ") and n >= 3 for text, n in question_counts(games)) > 400
    assert set(games.status.tolist()) == set(games.answers.tolist()) == {0, 1, 2}
    scenes = corpus.test.games.scenes
    detected = read_detections(folder / "detections.json", scenes, 0.5)
    assert 0.5 < detected.counts.sum() / scenes.counts.sum() < 1


@pytest.mark.parametrize(
    ("question", "truth"),
    [
        ("Is it a person?", lambda item, image: item["category"] == "person"),
        ("Is it in the top half?", lambda o, i: 2 * o["bbox"][1] + o["bbox"][3] < i["height"]),
    ],
)
def test_answers_are_mostly_true(world, question, truth):
    right = [
        (turn["answer"] == "Yes") == truth(item, game["image"])
        for game in game_records(world[1].train.games)
        for item in game["objects"]
        if item["id"] == game["object_id"]
        for turn in game["qas"]
        if turn["question"] == question
    ]
    assert len(right) > 50 and 0.85 < np.mean(right) < 1


def test_features_tell_of_the_scene(world):
    def people(split):
        scenes = split.games.scenes
        return np.bincount(scenes.owners, scenes.categories == 1)

    train, test = world[1].train, world[1].test
    direction = train.features.T @ (people(train) - people(train).mean())
    assert np.corrcoef(test.features @ direction, people(test))[0, 1] > 0.5
