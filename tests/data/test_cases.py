"""Files as other tools write them, where they are at hand."""

from pathlib import Path

import numpy as np
import pytest

from gw_jax.data.coco import read_instances
from gw_jax.data.parser import read_games
from gw_jax.data.store import content_digest
from gw_jax.errors import InputError
from gw_jax.experiment.recorded import evaluate_dialogues
from gw_jax.vision.detections import read_detections
from gw_jax.vision.photos import find_photos, read_photo

CASES = Path(__file__).parents[3] / "shared" / "cases"
pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="the cases are not at hand")


def test_games_without_question_marks(tiny_run):
    clean, bare = (read_games(CASES / f"games{x}.jsonl") for x in ("", "_no_question_mark"))
    assert evaluate_dialogues(tiny_run, bare) == evaluate_dialogues(tiny_run, clean)


def test_games_in_columns():
    clean, columns = (read_games(CASES / f"games{x}.jsonl") for x in ("", "_in_columns"))
    assert content_digest(columns) == content_digest(clean)


@pytest.mark.parametrize("name", ["scenes_marked_crowd.json", "scenes_null_size.json"])
def test_scenes(name):
    whole = read_instances(CASES / name, keep_crowds=True).games
    assert content_digest(whole) == content_digest(read_instances(CASES / "scenes.json").games)
    assert read_instances(CASES / name).left_out


def test_a_sideways_photo():
    scenes = read_instances(CASES / "sideways/scenes.json").games.scenes
    upright, phone = (read_photo(*x) for x in find_photos(CASES / "sideways", scenes).values())
    assert np.abs(upright.astype(int) - phone).mean() < 3


def test_detections():
    def read(trait):
        return read_detections(CASES / f"detections{trait}.json", scenes, 0.5)

    scenes = read_games(CASES / "games.jsonl").scenes
    np.testing.assert_equal(vars(read("_by_file_stem")), vars(read("")))
    with pytest.raises(InputError, match="counts the classes from 1 to 80"):
        read("_numbered_1_to_80")
