"""Each compiled step can run on an accelerator, and needs nothing from the host."""

import jax
import numpy as np
import pytest

import gw_jax as gw
from gw_jax import arena, parallel
from gw_jax.choice import greedy
from gw_jax.config import Dagger, Oracle, Reinforce, Student
from gw_jax.experts import mixture_of_experts
from gw_jax.geometry import Objects
from gw_jax.models import predict
from gw_jax.models.oracle import OracleNetwork, PeopleNetwork, StudentNetwork
from gw_jax.models.policy import BlindNetwork, Policy
from gw_jax.models.sighted import SightedNetwork
from gw_jax.training import calibration, dagger, oracle, planning, reinforce
from gw_jax.training.episodes import Shape
from gw_jax.training.loop import TrainState

SEED, SHAPE = np.uint32(0), Shape(rounds=2, size=4, chunk=2)
ROWS = np.zeros(8, np.int32)
OBJECTS = Objects(ROWS, np.ones((8, 8), np.float32), np.zeros((8, 6, 2), np.int32))
TOKENS = np.ones((8, 3), np.int32)


@pytest.fixture(scope="module")
def steps(random_tables):
    """Each jitted function, with its static arguments and its arrays."""
    tables, key = random_tables([4, 4]), jax.random.key(0)
    blind, sighted = (
        Policy.untrained(network, tables, key)
        for network in (BlindNetwork(12, 8), SightedNetwork(12, 8))
    )
    sizes = Oracle(batch=4, embedding=4, lstm=4, category=4, hidden=4)
    examples, pairs = oracle.Examples(TOKENS, OBJECTS, ROWS), np.zeros((8, 2), np.int32)
    lessons = np.zeros((4, 8, 2), np.int32)
    student = StudentNetwork(12, 8)
    student_params = student.init(key, None, OBJECTS.take(0), method="logits")["params"]

    def mapped(function, static, shared, items):
        fixed = {"function": function, "static": static, "chunk": 2}
        return parallel.map_slab, fixed, {"shared": shared, "items": items}

    def policy_step(step, settings, policy, extra=None):
        arrays = {"state": TrainState.of(policy, extra), "tables": tables, "seed": SEED}
        return step, {"settings": settings, "shape": SHAPE}, arrays

    found = {
        "reinforce": policy_step(reinforce.reinforce_step, Reinforce(batch=8), blind),
        "sighted": policy_step(reinforce.reinforce_step, Reinforce(batch=2), sighted),
        "dagger": policy_step(
            dagger.dagger_step, Dagger(batch=2, scenes=4), blind, dagger.Lessons(lessons, lessons)
        ),
        "student": (
            calibration.student_step,
            {"network": student, "settings": Student(batch=4), "chunk": 4},
            {"state": TrainState.of(student_params), "data": (OBJECTS, tables.answerer, SEED)},
        ),
        "collect": mapped(
            dagger.collect_scene,
            (2, SHAPE),
            (blind, mixture_of_experts(2), tables, SEED, 0.5),
            ROWS,
        ),
        "play": mapped(
            arena.play_scene,
            arena.Rules(2, 4, greedy),
            (gw.NoRepeats(planning.plan_tree(tables, 2)), tables, None, SEED),
            (ROWS, pairs, pairs),
        ),
    }
    for name, kind in ("oracle", OracleNetwork), ("people", PeopleNetwork):
        network = kind(5, sizes)
        params = oracle.initial_params(network, SEED, TOKENS[0], OBJECTS.take(0))
        arrays = {
            "state": TrainState.of(params),
            "examples": examples,
            "batches": ROWS.reshape(2, 4),
        }
        found[name] = oracle.oracle_step, {"network": network, "words": 3, "chunk": 4}, arrays
        shared = (
            [params],
            predict.Predictor.of(network, [params], TOKENS).encoded,
            predict.Calibration(),
        )
        found[f"{name} table"] = mapped(predict._model_row, network, shared, OBJECTS)
    return found


TRAINING = ["reinforce", "sighted", "dagger", "student", "oracle", "people"]


@pytest.mark.parametrize("name", [*TRAINING, "collect", "play", "oracle table", "people table"])
def test_it_lowers_for_cuda_and_tpu(steps, name):
    function, static, arrays = steps[name]
    call = jax.jit(lambda arrays: function(**static, **arrays))
    module = jax.export.export(call, platforms=["cuda", "tpu"])(arrays).mlir_module()
    assert "stablehlo.dot_general" in module or name == "play"
    assert not any(word in module for word in ("callback", "infeed", "outfeed"))


@pytest.mark.parametrize("name", TRAINING)
def test_a_training_step_makes_no_host_transfer(steps, name):
    function, static, arrays = steps[name]
    arrays = parallel.replicate(arrays) | {"state": TrainState.of(*arrays["state"][1::2])}
    with jax.transfer_guard("disallow"):
        state, metrics = function(**static, **arrays)
    assert state.step == 1 and np.isfinite(metrics["loss"])
