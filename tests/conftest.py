"""Tests run on two CPU devices, with shapes checked and no silent rank promotion."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import pytest
from jaxtyping import install_import_hook

# Subprocesses inherit this, and so reuse the code that this process has compiled.
CACHE = os.environ["GW_JAX_CACHE"] = tempfile.mkdtemp(prefix="gw_jax-tests-")
for name, value in {
    "jax_numpy_rank_promotion": "raise",
    "jax_disable_most_optimizations": True,  # the tests' time goes on compiling
}.items():
    os.environ[name.upper()] = str(value)
    jax.config.update(name, value)
os.environ["JAX_PLATFORMS"] = "cpu"  # for subprocesses, which leave any accelerator to this one
install_import_hook("gw_jax", "beartype.beartype")

import gw_jax as gw  # noqa: E402
from gw_jax.data.world import write_world  # noqa: E402
from gw_jax.runtime.tuning import TUNINGS, tuned, tuning  # noqa: E402

gw.configure(cpu_devices=2)
TINY = Path(__file__).with_name("tiny.toml")


def pytest_addoption(parser):
    parser.addoption("--tuning", choices=TUNINGS, help="use that backend's choices throughout")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker makes the run and takes all the tests that need it; the other takes the rest."""
    for item in items:
        reuses_it = item.path.name in ("test_devices.py", "test_survival.py", "test_reproduce.py")
        group = "run" if reuses_it or "tiny_run" in item.fixturenames else "rest"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def chosen_tuning(pytestconfig):
    with tuned(TUNINGS.get(pytestconfig.getoption("tuning"), tuning())):
        yield


@pytest.fixture(params=TUNINGS)
def each_tuning(request):
    with tuned(TUNINGS[request.param]):
        yield


def pytest_unconfigure():
    shutil.rmtree(CACHE, ignore_errors=True)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    write_world(folder, images=300)
    return folder


@pytest.fixture(scope="session")
def tiny_config(world):
    from gw_jax.settings.presets import changed, read_config

    return changed(read_config(TINY), {"data": world, "detections": world / "detections.json"})


@pytest.fixture(scope="session")
def tiny_run(tiny_config, tmp_path_factory):
    """A finished run of both recipes. Copy its folder before writing there."""
    return gw.reproduce(tiny_config, tmp_path_factory.mktemp("run"))


@pytest.fixture
def run_copy(tiny_run, tmp_path):
    return Path(shutil.copytree(tiny_run.folder, tmp_path / "run"))


@pytest.fixture(scope="session")
def random_tables():
    """Makes tables of random probabilities."""

    def make(counts, questions=12, answers=3, sharpness=2.0, seed=0, **options):
        rng = np.random.default_rng(seed)
        weights = np.exp(sharpness * rng.standard_normal((sum(counts), answers, questions)))
        features = rng.standard_normal((len(counts), 4))
        probs = weights / weights.sum(axis=1, keepdims=True)
        return gw.Tables.of(probs, counts, features=features, **options)

    return make


@pytest.fixture(scope="session")
def start_python():
    """Starts Python with the given arguments, its output captured."""

    started = []

    def start(*arguments):
        command, pipe = [sys.executable, *map(str, arguments)], subprocess.PIPE
        started.append(subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture(scope="session")
def nested():
    """Question 2 halves four objects; 0 then splits one half and 3 the other; 1 says nothing."""
    yes = np.tile([[1, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]], (5, 1))
    return gw.Tables.of(np.stack([yes, 1 - yes, 0 * yes], axis=1), [4] * 5)
