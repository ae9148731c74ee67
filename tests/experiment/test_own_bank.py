from dataclasses import replace

import pytest

import gw_jax as gw
from gw_jax.experiment.own_bank import with_own_bank
from gw_jax.settings.presets import changed, read_config

CLEAN = "Is it red?", "is it a café?", "Is it on the left?"
TYPED = "\ufeffIs it red?\r\n\r\n  is it a  cafe\u0301\n???\n\ufeffIS IT RED \rIs it on the left ?"


def read(tmp_path, content, **settings):
    (tmp_path / "bank.txt").write_bytes(content)
    return with_own_bank(gw.preset(bank=tmp_path / "bank.txt", **settings))


def test_an_untidy_file_is_the_clean_one(tmp_path):
    config = read(tmp_path, TYPED.encode(), recipe="paper")
    assert (config.questions, config.bank, config.paper.bank.size) == (CLEAN, None, 3)
    assert config == with_own_bank(gw.preset(questions=CLEAN, recipe="paper"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n \n", "holds no question"),
        (TYPED.encode("utf-16"), "not UTF-8"),
        ("red?".encode("utf-16-le"), "not UTF-8"),
        (b"\n" + b"a " * 300, "line 2: 301 words"),
        (b"a" * 10_000_001, "at most 10,000,000"),
        (TYPED.encode(), "3 distinct questions, but the improved recipe asks 10"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_bank_is_refused(tmp_path, content, message):
    with pytest.raises(gw.InputError, match=message):
        read(tmp_path, content)


def test_a_run_plays_the_given_questions(tiny_run, tiny_config, tmp_path, capsys):
    questions = [*tiny_run.bank("paper")[1:], "Is it a wombat?"]
    (path := tmp_path / "bank.txt").write_text("\n".join(questions))
    few = {"settings": ["trueA"], "questioners": ["ige"]}
    changes = {"bank": path, "oracles_from": tiny_run.folder, "paper": few, "improved": few}
    run = gw.reproduce(config := changed(tiny_config, changes), tmp_path / "run")
    said = capsys.readouterr().err
    assert said.index("Is it a wombat? (wombat)") < said.index("done in") and "1 of your 16" in said
    assert run.bank("paper") == run.bank("improved") == tuple(questions)
    assert "the questions are the user's own" in run.results()["departures"]

    path.write_text("\n".join(questions[::-1]))
    for other in config, replace(config, bank=None):
        with pytest.raises(gw.InputError, match="another --bank"):
            gw.reproduce(other, run.folder)
    path.unlink()
    assert gw.reproduce(read_config(run.folder / "config.toml"), run.folder).config == run.config
