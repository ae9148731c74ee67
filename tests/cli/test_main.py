import json
from dataclasses import replace
from pathlib import Path

import pytest

import gw_jax as gw
from gw_jax.cli.main import main, parse
from gw_jax.settings.presets import changed, checked

ROOT = Path(__file__).parents[2]
COMMANDS = ["reproduce", "evaluate", "report", "play", "bench", "inspect", "download", "features"]


@pytest.fixture(autouse=True)
def configured_already(monkeypatch):
    monkeypatch.setattr("gw_jax.runtime.hosts.configure", lambda *settings: None)


def python_output(start_python, code):
    process = start_python("-c", code)
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output


def test_help_imports_nothing_heavy(start_python):
    code = f"""
import contextlib, sys
from gw_jax.cli.main import main
for command in {COMMANDS}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert not {{"jax", "numpy"}} & set(sys.modules)
"""
    assert python_output(start_python, code).count("usage: gw-jax") == len(COMMANDS)


def test_importing_the_library_changes_no_setting_and_starts_no_backend(start_python):
    code = """
import sys, jax
before = dict(jax.config.values)
from gw_jax import *
assert before.items() <= jax.config.values.items() and "tensorflow_datasets" not in sys.modules
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
print(len(jax.devices("cpu")))
"""
    assert python_output(start_python, code) == "3\n"


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_bytes(
        b'\xef\xbb\xbfpreset = "paper"\r\nseed = 3\r\n[oracle]\r\nlearning-rate = 1\r\n'
    )
    config = parse(["reproduce", "--config", str(path), "--seed", "4"]).settings
    assert (config.seed, config.oracle.learning_rate, config.oracle.lstm) == (4, 1.0, 512)
    with pytest.raises(gw.InputError, match="not --preset cpu"):
        parse(["reproduce", "--config", str(path), "--preset", "cpu"])
    assert parse(["reproduce"]).settings == gw.preset("quick")
    for name in "quick", "cpu", "paper":
        assert checked(gw.preset(name)) == gw.preset(name)


def test_a_config_has_the_settings_of_the_preset_that_it_names():
    config = gw.Config(preset="paper", dtype="float32")
    assert (config.oracle.lstm, config.paper.width, config.dtype) == (512, 512, "float32")
    assert gw.Config(preset="paper") == gw.preset("paper") and gw.Config() == gw.preset("cpu")
    assert changed(config, {"seed": 1}) == replace(config, seed=1)
    with pytest.raises(gw.InputError, match="cpu preset's settings under the name 'paper'"):
        checked(replace(gw.Config(), preset="paper"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reproduce --data nowhere", "no such folder"),
        ("reproduce --preset huge", "unknown preset"),
        ("reproduce --config nowhere.toml", "No such file"),
        ("evaluate nowhere", "not a run folder"),
        ("reproduce --out gs://bucket/run", "gs://bucket/run: only local paths"),
        ("reproduce --data s3://bucket/data", "s3://bucket/data: only local paths"),
        ("bench --profile gs://bucket/trace", "only local paths"),
        ("download gs://bucket/data", "only local paths"),
        ("reproduce --data . --paper.questioners aqm", "aqm needs --detections"),
        ("evaluate a\x1b[2Jb", "a?[2Jb: not a run folder"),
        ("reproduce --agents choosy.py", "write FILE.py:NAME"),
        ("reproduce --agents nowhere.py:Mine", "No such file"),
        ("reproduce --agents json:Mine", "has no attribute 'Mine'"),
        ("bench --csv manifest.json", "give a file that ends in .csv"),
        ("bench --rounds 101", "--rounds must be from 1 to 100"),
        ("bench --questioners math:pi --scenes 2", "pi is no questioner"),
        ("bench --games 0", "--games must be positive"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as leaving:
        main(arguments.split())
    assert leaving.value.code == 1 and message in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_stray_argument_cannot_command_the_terminal(capsys):
    with pytest.raises(SystemExit):
        main(["evaluate", "run", "a\x1b]0;title\x07"])
    said = capsys.readouterr().err
    assert "title" in said and not {"\x1b", "\x07"} & set(said)


def test_a_tilde_is_the_home_folder():
    assert parse(["report", "~/a", "--csv=~/b"]).csv == Path.home() / "b"


def test_reproduce_prints_table_1(run_copy, capsys):
    main(["reproduce", "--config", str(run_copy / "config.toml"), "--out", str(run_copy)])
    output, said = capsys.readouterr()
    first = gw.load_run(run_copy).results()["rows"][0]
    assert f"{100 * first['accuracy']:.1f}±" in output and "TPE sees the target" in output
    assert output.count("\nUnlike the paper: ") == output.count("\npaper ") == 4
    assert "quick preset is a trial" in said and (run_copy / "report.html").exists()


def test_evaluate_scores_the_real_games(tiny_run, capsys):
    games = ROOT.parent / "shared/data/real_games/list_layout.jsonl"
    if not games.exists():
        pytest.skip("the real games are not here")
    main(["evaluate", str(tiny_run.folder), "--dialogues", str(games), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["games"], result["questions"]) == (28, 134)
