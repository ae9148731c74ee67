import gzip
import json

import numpy as np
import pytest

from gw_jax.data.export import game_records
from gw_jax.data.parser import read_games
from gw_jax.data.subset import take_games
from gw_jax.errors import InputError
from gw_jax.experiment.scoring import score_key
from gw_jax.report.played import export_games


def test_exported_games_parse_back_and_are_those_that_were_scored(tiny_run, tmp_path):
    path, games = tmp_path / "played.jsonl.gz", tiny_run.split().games
    entry = export_games(tiny_run, path, "paper", "policy", "indA", 2)
    parsed = read_games(path)
    assert parsed.ids.tolist() == games.ids.tolist()
    assert parsed.target.tolist() == games.target.tolist()
    assert set(parsed.texts) <= set(tiny_run.bank("paper"))
    scored = tiny_run.store.read(score_key(tiny_run, entry)).success[:, 1]
    untied = np.isin(scored, (0, 1))
    assert untied.mean() > 0.9 and (parsed.successful == scored)[untied].all()

    for game in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        belief = dict(zip((o["id"] for o in game["objects"]), game["posterior"], strict=True))
        assert belief[game["guess_object_id"]] == max(belief.values())
        assert (game["status"] == "success") == (game["guess_object_id"] == game["object_id"])
        assert [sum(qa["p"]) for qa in game["qas"]] == pytest.approx([1, 1], abs=1e-4)


def test_both_layouts_hold_the_same_games(tiny_run, tmp_path):
    for layout in "list", "keyed":
        export_games(tiny_run, tmp_path / f"{layout}.jsonl", layout=layout)
    listed, keyed = (read_games(tmp_path / f"{layout}.jsonl") for layout in ("list", "keyed"))
    assert list(game_records(listed)) == list(game_records(keyed))
    game = json.loads((tmp_path / "keyed.jsonl").read_text().splitlines()[0])
    assert {"dialogue_id", "picture_id", "picture"} <= game.keys() and "id" not in game
    assert game["objects"][str(game["object_id"])]["object_id"] == game["object_id"]
    assert game["qas"][0].keys() == {"q", "a", "id", "p"}


def test_games_longer_than_the_run_are_refused(tiny_run, tmp_path):
    with pytest.raises(InputError, match="from 1 to the run's 3"):
        export_games(tiny_run, tmp_path / "played.jsonl", rounds=4)


def test_taken_games_are_the_same_games(tiny_run):
    split, chosen = tiny_run.split(), [20, 3, 4]
    few, records = take_games(split, chosen), list(game_records(split.games))
    assert list(game_records(few.games)) == [records[game] for game in chosen]
    assert (few.features == split.features[split.games.scene[chosen]]).all()
