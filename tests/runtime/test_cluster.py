"""Schedulers, GPUs and file systems, as mocks that behave as their manuals say."""

import errno
import os
import socket
import subprocess
from pathlib import Path

import pytest

from gw_jax.errors import InputError
from gw_jax.runtime import locks
from gw_jax.runtime.cluster import share_of_gpus
from gw_jax.runtime.resources import Gpus, host_bytes, visible_gpus

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Puts a shell script on the PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def make(name, body):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)

    return make


@pytest.mark.parametrize(
    ("seen", "shares"),
    [
        ([(4, "a"), (2, "b")], [[0, 1, 2, 3], [0, 1]]),  # a task for each node
        ([(1, "a0"), (1, "a1")], [[0], [0]]),  # --gpus-per-task=1
        ([(2, "a"), (2, "b"), (2, "a"), (2, "b")], [[0], [0], [1], [1]]),
        ([(3, "a"), (3, "a")], [[0], [1, 2]]),
        ([(0, ""), (0, "")], [[], []]),
    ],
)
def test_every_gpu_goes_to_one_process(seen, shares):
    seen = [Gpus(*each) for each in seen]
    assert [list(share_of_gpus(seen, process)) for process in range(len(seen))] == shares


def test_more_processes_than_gpus_are_refused():
    with pytest.raises(InputError, match="2 processes share 1 GPU"):
        share_of_gpus([Gpus(1, "a")] * 2, 0)


def test_the_variable_narrows_the_gpus_that_are_listed(command, monkeypatch):
    command("nvidia-smi", r"printf 'GPU-a\nGPU-b\nGPU-c\n'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    seen = [visible_gpus()]
    for chosen in "0,2", "1", "2", "":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
        seen.append(visible_gpus())
    assert [gpus.number for gpus in seen] == [3, 2, 1, 1, 0] and len(set(seen)) == 5
    command("nvidia-smi", "exit 9")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    assert visible_gpus().number == 2 and socket.gethostname() in visible_gpus().identity


def test_two_slurm_tasks_halve_their_nodes_gpus(command, start_python, monkeypatch):
    command("nvidia-smi", r"printf 'GPU-%s\n' a b c d")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    step = {"JOB_ID": "1", "STEP_NODELIST": "127.0.0.1", "NTASKS": "2", "STEP_NUM_TASKS": "2"}
    monkeypatch.setenv("JAX_COORDINATOR_PORT", port)
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", f"127.0.0.1:{port}")
    monkeypatch.setenv("JAX_PLATFORMS", "cuda")  # no backend starts
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    code = (
        "import jax, gw_jax; gw_jax.configure(); print(jax.config.read('jax_cuda_visible_devices'))"
    )
    tasks = []
    for number in "01":
        for name, value in (step | {"PROCID": number, "LOCALID": number}).items():
            monkeypatch.setenv(f"SLURM_{name}", value)
        tasks.append(start_python("-c", code))
    assert [task.communicate(timeout=120)[0] for task in tasks] == ["0,1\n", "2,3\n"]


@pytest.mark.parametrize(
    ("line", "folder", "name"),
    [("0::", "", "memory.max"), ("4:cpu,memory:", "memory", "memory.limit_in_bytes")],
)
def test_the_tightest_of_nested_memory_limits_holds(tmp_path, line, folder, name):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"1:pids:/\n{line}/slurm/job/step\n")
    groups = tmp_path / "sys/fs/cgroup" / folder
    (groups / "slurm/job/step").mkdir(parents=True)
    for group, limit in {"slurm": 9000, "slurm/job": 2000, "slurm/job/step": "max"}.items():
        (groups / group / name).write_text(f"{limit}\n")
    assert host_bytes(tmp_path) == 2000


def test_without_flock_a_live_job_keeps_its_lock_and_a_killed_one_does_not(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.5)
    with locks.locked(tmp_path / ".lock", tmp_path):
        claim = (tmp_path / ".lock.lease").read_text()
        with pytest.raises(InputError, match="another run is using it"):
            locks.locked(tmp_path / ".lock", tmp_path)
    assert socket.gethostname() in claim
    (tmp_path / ".lock.lease").write_text(claim.replace(socket.gethostname(), "another-node"))
    with locks.locked(tmp_path / ".lock", tmp_path):
        assert "another-node" not in (tmp_path / ".lock.lease").read_text()


@pytest.mark.parametrize(("status", "requeued"), [(0, ""), (1, ""), (143, "requeue 7\n")])
def test_the_slurm_job_is_requeued_only_when_it_was_told_to_stop(command, status, requeued):
    command("srun", f"exit {status}")
    command("scontrol", 'echo "$@"')
    job = os.environ | {"SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "16"}
    ended = subprocess.run([SCRIPTS / "slurm.sh"], env=job, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (status, requeued)


def test_the_pod_script_finds_the_command_and_keeps_arguments_whole(command, tmp_path):
    command("gcloud", 'bash -c "${@: -1}"')  # as sshd runs it
    command("bin/gw-jax", 'printf "<%s>" "$@"')
    (tmp_path / ".profile").write_text("PATH=$HOME/bin:$PATH\n")
    arguments = [SCRIPTS / "tpu_pod.sh", "pod", "zone", "--out", "a b'$(echo c)"]
    said = subprocess.check_output(arguments, env=os.environ | {"HOME": str(tmp_path)}, text=True)
    assert said.endswith("<reproduce><--detect-cluster><--out><a b'$(echo c)>")
