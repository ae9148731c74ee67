"""Many updates to a dispatch, and many lengths of game to a program."""

from dataclasses import replace

import jax
import numpy as np
import optax
import pytest
from jax.sharding import Mesh

from gw_jax.agents.blind import BlindNetwork
from gw_jax.agents.learning import shared_length
from gw_jax.agents.policy import Policy
from gw_jax.runtime import devices
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.tuning import ACCELERATOR, tuned
from gw_jax.settings.config import Dagger, Reinforce
from gw_jax.training import loop, reinforce
from gw_jax.training.dagger import train_dagger
from gw_jax.training.episodes import shapes_for
from gw_jax.training.reinforce import train_reinforce

SETTINGS = Reinforce(batch=4, steps=25, learning_rate=0.01, unroll=False)


@pytest.fixture(autouse=True)
def accelerator():
    with tuned(ACCELERATOR):
        yield


@pytest.fixture
def tables(random_tables):
    return random_tables([4, 6])


@pytest.fixture
def policy(tables):
    return Policy.untrained(BlindNetwork(12, 8), tables, jax.random.key(0))


class Watcher:
    def __init__(self, saved=None):
        self.saved, self.records, self.states = saved, {}, {}

    def begin(self, state, steps):
        return self.saved or state

    def record(self, step, metrics):
        self.records[step] = metrics

    def pause(self, step, state):
        self.states[step] = jax.tree.map(np.array, state)


def test_any_grouping_and_any_resumption_give_the_same_weights(policy, tables, monkeypatch):
    def watched(seconds, saved=None):
        monkeypatch.setattr(loop, "_DISPATCH_SECONDS", seconds)
        reinforce.train_reinforce(policy, tables, 3, SETTINGS, monitor=(watcher := Watcher(saved)))
        return watcher

    singly, together = watched(0), watched(1e9)
    resumed = watched(1e9, singly.states[13])
    assert list(singly.states) == list(range(1, 26))
    assert list(together.states) == [1, 25] and list(resumed.states) == [14, 25]
    assert singly.records == together.records and list(singly.records) == [10, 20, 25]
    for other in together, resumed:
        jax.tree.map(np.testing.assert_array_equal, singly.states[25], other.states[25])


@pytest.mark.parametrize(("step_seconds", "group"), [(0.01, 50), (0.2, 2), (3.0, 1)])
def test_a_dispatch_is_kept_to_half_a_second(monkeypatch, step_seconds, group):
    now, spans = [0.0], []

    def update(state, start, stop):
        now[0] += step_seconds * (stop - start) * 0.999
        spans.append((start, stop))
        return state, [{"loss": 0.0}] * (stop - start)

    monkeypatch.setattr(loop.time, "perf_counter", lambda: now[0])
    loop.fit(loop.Training(update, loop.TrainState(0, None, None), steps=300, period=120))
    assert max(stop - start for start, stop in spans) == group
    assert {120, 240, 300} <= {stop for _, stop in spans}


@jax.default_matmul_precision("highest")
def test_padding_the_games_changes_no_weight(policy, tables):
    settings = replace(SETTINGS, steps=3)
    exact, padded = (
        reinforce.train_reinforce(policy, tables, 2, settings, padded_to=n) for n in (2, 3)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), exact, padded)
    assert not np.allclose(exact.params["turns"], policy.params["turns"], atol=1e-3)


def test_the_default_optimiser_is_clipped_adamw_on_a_cosine():
    settings = replace(SETTINGS, clip=1.0, weight_decay=0.1)
    rate = optax.cosine_decay_schedule(0.01, 2, settings.final_rate)
    reference = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(rate, weight_decay=0.1))
    weights = jax.numpy.ones(3)
    state, moments = loop.TrainState.of(weights), reference.init(weights)
    for step, gradient in enumerate(jax.numpy.array([[30.0, -4, 1], [0.1, 0.2, -0.3]])):
        state = loop.descend(state, (gradient, {}), loop.clipped_adamw(settings, step / 2))[0]
        moves, moments = reference.update(gradient, moments, weights)
        weights = optax.apply_updates(weights, moves)
    np.testing.assert_allclose(state.params, weights, atol=1e-6)
    assert len(jax.tree.leaves(state)) == 5  # step, weights, count, moments: as in format 1


def test_both_trainers_take_any_optax_optimiser(policy, tables):
    halving = optax.chain(optax.set_to_zero(), optax.add_decayed_weights(0.5), optax.sgd(1.0))
    imitation = Dagger(batch=2, rounds=1, iterations=1, scenes=2, steps=2, unroll=False)
    taught = train_dagger(policy, policy, tables, imitation, optimiser=halving)
    improved = train_reinforce(taught, tables, 1, replace(SETTINGS, steps=1), optimiser=halving)
    np.testing.assert_allclose(improved.params["turns"], policy.params["turns"] / 8)


def test_progressive_training_needs_few_programs():
    assert {shared_length(rounds, 10) for rounds in range(1, 11)} == {5, 10}
    assert {shared_length(rounds, 100) for rounds in range(1, 101)} == {5, 10, 30, 100}
    assert all(shared_length(rounds, 40) >= rounds for rounds in range(1, 41))


def arguments(policy, tables, rounds):
    """Those of a dispatch of five updates."""
    static = (
        replace(SETTINGS, steps=0, unroll=rounds > 3),
        shapes_for(tables, rounds, 8, None),
        None,
    )
    data = tables, np.uint32(0), np.int32(rounds), np.int32(25)
    arrays = replicate((loop.TrainState.of(policy), data, np.int32(5)))
    return reinforce.reinforce_step, static, *arrays


def test_longer_games_need_no_more_code_and_hold_no_more_moves(policy, tables):
    short, long = (loop.updates.trace(*arguments(policy, tables, n)).lower() for n in (20, 100))
    assert long.as_text().count("\n") == pytest.approx(short.as_text().count("\n"), rel=0.02)
    assert len({loop.games_at_once(None, rounds) * rounds for rounds in (10, 20, 80)}) == 1


def test_a_single_device_compiles_an_update_once(monkeypatch):
    alone, traces = Mesh(np.array(jax.devices()[:1]), (devices.AXIS,)), []
    monkeypatch.setattr(devices, "mesh", lambda: alone)

    @devices.program(training=True)
    def update(weights, data):
        traces.append(weights)
        return weights + data

    weights = jax.numpy.zeros(3)  # made on that device, without the mesh
    for _ in range(3):
        weights = update(weights, np.ones(3, np.float32))
    assert len(traces) == 1 and weights.tolist() == [3, 3, 3]


def test_a_dispatch_makes_no_host_transfer(policy, tables):
    ready = arguments(policy, tables, 3)
    with jax.transfer_guard("disallow"):
        state, history = loop.updates(*ready)
    assert state.step == np.count_nonzero(history["gradient_norm"]) == 5
