import io
import json
import re

import pytest

from gw_jax.cli.main import main
from gw_jax.experiment.run import Run


@pytest.fixture
def play(tiny_run, monkeypatch, capsys):
    def play(replies, *flags, folder=tiny_run.folder):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(replies)))
        main(["play", str(folder), *map(str, flags or ("--scene", 0))])
        return capsys.readouterr()

    return play


@pytest.fixture
def instances(tmp_path):
    """Twelve cups in one spot, whose numbers must still all show."""
    cups = [{"id": i, "image_id": 7, "category_id": 1, "bbox": [5, 5, 1, 1]} for i in range(12)]
    coco = {
        "images": [{"id": 7, "width": 100, "height": 60}],
        "annotations": cups,
        "categories": [{"id": 1, "name": "cup"}],
    }
    (tmp_path / "own.json").write_text(json.dumps(coco))
    return tmp_path / "own.json"


def ending(output):
    """The last question, and the guess."""
    return re.findall(r"^\[3/3\].*", output.out, re.M)[-1], re.findall("My guess.*", output.out)[0]


def test_spelling_nonsense_undo_and_marking_an_object_change_nothing(play):
    plain = play(b"y\nn\nn/a\n")
    assert plain.out.count("Likeliest") == 3 and not plain.err
    messy = play(b"u\n2\n YES \r\nmaybe\n\xff\n\n99\ny\nUndo\nNo.\nNA")
    assert ending(messy) == ending(plain) != ending(play(b"n\ny\ny\n"))
    assert messy.out.count("Not understood") == 4 and "nothing to undo" in messy.out
    assert ("That is your object" in messy.out) == ending(plain)[1].startswith("My guess: 2 ")


def test_the_end_of_the_input_brings_a_guess_but_quitting_does_not(play):
    assert "My guess" in play(b"y\n").out
    assert "[2/3]" not in play(b"guess\ny\n").out
    assert "My guess" not in play(b"y\nq\ny\ny\n").out


def test_a_policy_plays_longer_games_than_it_was_trained_for(play):
    output = play(b"y\n" * 9, "--scene", 0, "--questioner", "policy", "--rounds", 5).out
    assert len(set(re.findall(r"^\[\d/5\] (.*)", output, re.M))) == 5


def test_questions_cannot_command_the_terminal(play, monkeypatch):
    bank = Run.bank
    hostile = "\x1b[2J\x9b\u202e[/red]:dog:"
    monkeypatch.setattr(Run, "bank", lambda *args: tuple(q + hostile for q in bank(*args)))
    output = play(b"").out
    assert "?[2J??[/red]:dog:" in output and "\x1b" not in output


def test_your_own_scene_shows_every_number(play, instances):
    output = play(b"y\ny\ny\n", "--instances", instances).out
    picture = " ".join(re.findall(r"^│(.*)│", output, re.M))
    assert sorted(map(int, re.findall(r"\d+", picture))) == list(range(1, 13))
    assert "My guess: 1 cup (8%)" in output


def test_a_run_without_a_model_of_people_says_so(play, run_copy):
    manifest = json.loads((run_copy / "manifest.json").read_text())
    manifest["config"]["recipe"] = "paper"
    (run_copy / "manifest.json").write_text(json.dumps(manifest))
    output = play(b"y\nn\ny\n", folder=run_copy)
    assert "paper recipe's trueA plays" in output.err and "My guess" in output.out


def test_bad_choices_get_one_line(play, instances, capsys):
    for flags, message in [
        (("--scene", -1), "--scene must be from 0 to"),
        (("--image", -5), "image id -5"),
        (("--scene", 0, "--seed", 1), "only one of"),
        (("--rounds", 0), "must be positive"),
        (("--rounds", 17), "at most the bank's 16"),
        (("--instances", instances, "--questioner", "policy"), "needs image features"),
    ]:
        with pytest.raises(SystemExit, match="1"):
            play(b"", *flags)
        assert message in capsys.readouterr().err
