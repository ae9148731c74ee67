"""Interruptions, damage and mistakes lose nothing."""

import os
import signal
import socket
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np
import pytest

import gw_jax as gw
from gw_jax.data.world import write_world
from gw_jax.errors import Interrupted
from gw_jax.runtime import checkpoints
from gw_jax.runtime.progress import Log, read_metrics
from gw_jax.settings.presets import changed

TESTS = Path(__file__).parent.parent
SMALL = {"recipe": "paper", "paper": {"settings": ["trueA"], "questioners": ["dagger", "policy"]}}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def damage(checkpoint):
    """Flip a byte in the middle of every file of arrays."""
    for path, data in contents(checkpoint).items():
        if "d" in path.relative_to(checkpoint).parts:
            middle = len(data) // 2
            path.write_bytes(data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :])


def assert_same_weights(run, reference):
    assert "paper-policy-trueA-3" in run.manifest.stages
    assert run.manifest.stages.items() <= reference.manifest.stages.items()


def signal_at(monkeypatch, number, moments):
    record = Log.record

    def record_and_signal(log, step, steps, metrics):
        record(log, step, steps, metrics)
        if (log.stage, step) in moments:
            moments.remove((log.stage, step))
            os.kill(os.getpid(), number)

    monkeypatch.setattr(Log, "record", record_and_signal)
    monkeypatch.setattr("gw_jax.training.loop._DISPATCH_SECONDS", 0)  # a pause after every step


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_the_same_call_resumes_exactly(
    tiny_run, tiny_config, tmp_path, monkeypatch, capsys, number
):
    config = changed(tiny_config, SMALL)
    moments = [("oracle-trueA", 30), ("paper-dagger-trueA", 10), ("paper-policy-trueA-2", 10)]
    moments = moments[:2] if number == signal.SIGTERM else moments[2:]
    signal_at(monkeypatch, number, moments.copy())
    for _ in moments:
        with pytest.raises(Interrupted):
            gw.reproduce(config, tmp_path)
    assert_same_weights(gw.reproduce(config, tmp_path), tiny_run)
    said = capsys.readouterr().err
    assert all(f"{stage}: resuming from step-{step:09}" in said for stage, step in moments)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(
    tiny_run, tiny_config, tmp_path, monkeypatch, capsys
):
    config = changed(tiny_config, SMALL)
    signal_at(monkeypatch, signal.SIGTERM, [("oracle-trueA", 10), ("oracle-trueA", 20)])
    for _ in range(2):
        with pytest.raises(Interrupted):
            gw.reproduce(config, tmp_path)
    damage(tmp_path / "checkpoints/oracle-trueA/step-000000020")
    assert_same_weights(gw.reproduce(config, tmp_path), tiny_run)
    said = capsys.readouterr().err
    assert "step-000000020 is damaged" in said and "resuming from step-000000010" in said


def test_a_moved_run_redoes_only_its_damaged_stage(tiny_run, tiny_config, run_copy, capsys):
    damage(run_copy / "checkpoints/paper-policy-depA-2/final")
    with pytest.raises(gw.InputError, match="is damaged"):
        gw.load_run(run_copy).questioner("paper", "policy", "depA", 2)
    assert gw.reproduce(tiny_config, run_copy).results() == tiny_run.results()
    done = [line for line in capsys.readouterr().err.splitlines() if "done in" in line]
    assert [line.split(":")[0] for line in done] == ["paper-policy-depA-2"]


def test_a_stage_that_comes_out_differently_takes_those_that_need_it_along(
    tiny_run, tiny_config, run_copy, capsys
):
    stage, last = "improved-sighted-indA", "improved-scores-test-sighted-indA"
    replace(tiny_run.manifest, stages=tiny_run.manifest.stages | {stage: "0"}).write(run_copy)
    for folder in run_copy / "checkpoints", run_copy / "checkpoints/vocabulary/final/state":
        (folder / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    assert gw.reproduce(tiny_config, run_copy).results() == tiny_run.results()
    done = [line for line in capsys.readouterr().err.splitlines() if "done in" in line]
    assert [line.split(":")[0] for line in done] == [stage, last]


@pytest.mark.parametrize("name", ["a[1]", "back\\slash", "*?{x} %41#:\u00e9"])
def test_a_checkpoint_is_readable_under_any_name(tmp_path, name):
    checkpoints.save(tmp_path / name / "final", {"x": np.arange(3)})
    assert checkpoints.load(tmp_path / name / "final")["x"].tolist() == [0, 1, 2]
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_checkpoint_whose_parts_orbax_never_merged_is_readable(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "_plainly_named", nullcontext)
        checkpoints.save(tmp_path / "[a]/final", {"x": np.arange(3)})
    assert not (tmp_path / "[a]/final/state/manifest.ocdbt").exists()
    assert checkpoints.load(tmp_path / "[a]/final")["x"].tolist() == [0, 1, 2]


def test_a_checkpoint_that_cannot_be_read_back_does_not_count(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_read", lambda path: {"x": np.zeros(3)})
    with pytest.raises(OSError, match="final: could not be written: it reads back differently"):
        checkpoints.save(tmp_path / "final", {"x": np.arange(3)})
    assert not checkpoints.is_finished(tmp_path / "final")


def test_bad_lines_of_metrics_are_passed_over(tmp_path):
    good = b'{"stage": "a", "step": 10, "loss": 0.5}'
    bad = [
        b"\xff\0",
        good[:20],
        b"3",
        b"{}",
        good.replace(b"0.5", b"[]"),
        good.replace(b"a", b"\xff"),
    ]
    (tmp_path / "metrics.jsonl").write_bytes(b"\n".join([good, *bad]))
    assert read_metrics(tmp_path) == {"a": [{"step": 10, "loss": 0.5}]}


def test_a_failed_write_loses_only_the_stage_at_hand(tiny_run, tiny_config, tmp_path, monkeypatch):
    config, save = changed(tiny_config, SMALL), checkpoints.ocp.Checkpointer.save

    def fail_in_dagger(checkpointer, path, tree):
        if "dagger" in path.resolve().parents[1].name:
            raise ValueError("RESOURCE_EXHAUSTED: No space left on device [os_error_code='28']")
        save(checkpointer, path, tree)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.ocp.Checkpointer, "save", fail_in_dagger)
        with pytest.raises(OSError, match=r"could not be written: No space left on device$"):
            gw.reproduce(config, tmp_path)
    assert list(gw.load_run(tmp_path).manifest.stages)[-1] == "paper-bank"
    assert_same_weights(gw.reproduce(config, tmp_path), tiny_run)


def test_other_settings_other_data_and_a_second_run_change_nothing(tiny_config, run_copy, tmp_path):
    before = contents(run_copy)
    with pytest.raises(gw.InputError, match=r"--paper\.reinforce\.steps 20, not 21"):
        gw.reproduce(changed(tiny_config, {"paper": {"reinforce": {"steps": 21}}}), run_copy)
    write_world(tmp_path / "other", seed=1, images=300)
    with pytest.raises(gw.InputError, match="other data"):
        gw.reproduce(
            changed(tiny_config, {"data": tmp_path / "other", "detections": None}), run_copy
        )
    with filelock.FileLock(run_copy / ".lock"), pytest.raises(gw.InputError, match="another run"):
        gw.reproduce(tiny_config, run_copy)
    assert contents(run_copy) | {run_copy / ".lock": b""} == before | {run_copy / ".lock": b""}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", "mine", "not a run folder"),
        ("manifest.json", '{"name": "a web app"}', "format None"),
        ("manifest.json", '{"format": 3}', "format 3, but"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(tiny_config, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(gw.InputError, match=message):
        gw.reproduce(tiny_config, tmp_path)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def small_flags(world):
    only = "--recipe paper --paper.settings trueA --paper.questioners dagger"
    return [
        "--config",
        TESTS / "tiny.toml",
        "--data",
        world,
        *only.split(),
        "--paper.no-mixture-ablation",
    ]


@pytest.mark.slow
def test_sigkill_at_random_moments_changes_no_row(start_python, world):
    script = start_python(
        TESTS.parent / "scripts/kill_and_resume.py", "--kills", 2, *small_flags(world)
    )
    output, errors = script.communicate(timeout=600)
    assert script.returncode == 0, errors
    assert "2 kills" in output


@pytest.mark.slow
def test_two_processes_finish_a_run_that_one_began(
    tiny_run, tiny_config, start_python, world, tmp_path, monkeypatch
):
    """The checkpoint moves to another mesh, and only process 0 writes and prints."""
    changes = {"detections": None, "paper": {"questioners": ["dagger"], "mixture_ablation": False}}
    signal_at(monkeypatch, signal.SIGTERM, [("paper-dagger-trueA", 10)])
    with pytest.raises(Interrupted):
        gw.reproduce(changed(changed(tiny_config, SMALL), changes), tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        cluster = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--processes", 2]
    command = ["-m", "gw_jax", "reproduce", "--out", tmp_path, *small_flags(world), *cluster]
    command += ["--changed", "keep"]  # this process's code has the tests' checks of shapes in it
    hosts = [start_python(*command, "--cpu-devices", 2, "--process-id", i) for i in (0, 1)]
    (table, said), (silence, _) = (host.communicate(timeout=200) for host in hosts)
    assert [host.returncode for host in hosts] == [0, 0], said
    assert "resuming from step-000000010" in said and "dagger" in table and "dagger" not in silence
    run, stage = gw.load_run(tmp_path), "paper-dagger-trueA"
    assert run.manifest.environments[-1]["processes"] == 2
    assert run.store.arrays(stage)["turns"] == pytest.approx(
        tiny_run.store.arrays(stage)["turns"], abs=1e-3
    )
    assert (tmp_path / "metrics.jsonl").read_text().count(f'"{stage}", "step": 20,') == 1
