"""Signals, and the death of another process, end the command promptly and in one line."""

import signal
import socket

import pytest

SWALLOWED_IN_AN_IMPORT = """
import importlib, pathlib, sys
pathlib.Path(sys.argv[1], "hasty.py").write_text(
    "import signal\\ntry: signal.raise_signal(signal.SIGINT)\\nexcept BaseException: pass"
)
sys.path.append(sys.argv[1])
command = lambda: importlib.import_module("hasty")
"""
SWALLOWED_BY_THE_COLLECTOR = """
import gc, signal
def command():
    gc.callbacks.append(lambda *_: signal.raise_signal(signal.SIGINT))
    gc.collect()
"""
FAILING_WRITES = """
import pathlib, resource, sys, numpy as np
from gw_jax.runtime import checkpoints
def command():
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
    arrays = dict(enumerate(np.random.default_rng(0).random((30, 3000))))
    checkpoints.save(pathlib.Path(sys.argv[1], "final"), {str(n): x for n, x in arrays.items()})
"""
RUN = "\nfrom gw_jax.cli.leaving import run_or_explain\nrun_or_explain(command)"
IN_STEP_WITH_OTHERS = """
import sys, time
from gw_jax.runtime.hosts import configure, on_any_host
def command():
    configure(1, sys.argv[1], 2, int(sys.argv[2]))
    on_any_host(False)
    print("joined", flush=True)
    while not on_any_host(False):
        time.sleep(0.01)
"""


@pytest.mark.parametrize(
    "code", [SWALLOWED_IN_AN_IMPORT, SWALLOWED_BY_THE_COLLECTOR], ids=["a", "b"]
)
def test_ctrl_c_is_never_lost(start_python, tmp_path, code):
    process = start_python("-c", code + RUN, tmp_path)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("gw-jax: stopped\n", 130)


def test_a_checkpoint_that_the_system_refuses_gets_one_line(start_python, tmp_path):
    said = start_python("-c", FAILING_WRITES + RUN, tmp_path).communicate(timeout=60)[1]
    assert said == f"gw-jax: {tmp_path / 'final'}: could not be written: File too large\n"


def test_sigterm_stops_a_process_that_has_joined_and_the_other_says_so(start_python):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    first, second = (start_python("-c", IN_STEP_WITH_OTHERS + RUN, address, n) for n in (0, 1))
    assert "joined\n" in iter(second.stdout.readline, "")
    second.terminate()
    second.communicate(timeout=60)
    said = first.communicate(timeout=60)[1]
    assert (first.returncode, second.returncode) == (1, -signal.SIGTERM)
    assert "another process has stopped" in said and "Traceback" not in said
