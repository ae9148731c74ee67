"""Fitting an answer model to the oracle that answers: a student network, and two scalars."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.special import softmax

from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import ANSWER_COUNT, StudentNetwork
from gw_jax.answers.predict import Calibration
from gw_jax.core.arena import play_games
from gw_jax.core.combinators import NoRepeats
from gw_jax.core.entropy import TINY
from gw_jax.core.experts import InformationGainExpert
from gw_jax.core.sizes import scenes_at_once
from gw_jax.core.tables import Tables
from gw_jax.core.views import Answerer
from gw_jax.runtime.devices import program, replicate
from gw_jax.runtime.parallel import Metrics, map_items, mean_gradient
from gw_jax.runtime.rows import Computed, take
from gw_jax.settings.answers import Student
from gw_jax.training.loop import (
    Monitor,
    Training,
    TrainState,
    clipped_adamw,
    descend,
    dispatch,
    fit,
    games_at_once,
)

_SCALES = (*2 ** np.arange(-2, 6.1, 0.25), 1e6)  # the last is one-hot
_FLOORS = (0, *10 ** np.arange(-4, -0.4, 0.25))


def likeliest_calibration(
    probs: Float[np.ndarray, "turns answers"], answers: Int[np.ndarray, " turns"]
) -> Calibration:
    """The scale and floor, from a grid, under which the answers heard are likeliest."""
    logits, floors = np.log(probs.astype(np.float64) + TINY), np.array(_FLOORS)[:, None]
    grid = []
    for scale in _SCALES:
        heard = softmax(scale * logits, axis=1)[np.arange(len(answers)), answers]
        grid.append(np.log((1 - floors) * heard + floors / probs.shape[1] + TINY).sum(axis=1))
    row, column = divmod(int(np.argmax(grid)), len(_FLOORS))
    return Calibration(np.float32(_SCALES[row]), np.float32(_FLOORS[column]))


def calibrate(
    tables: Tables, scenes: np.ndarray, targets: np.ndarray, rounds: int, seed: int
) -> Calibration:
    """Let IGE play those games, and fit the model to no answers but the ones that it hears."""
    played = play_games(
        NoRepeats(InformationGainExpert()), tables, scenes, targets, rounds, seed=seed
    )
    rows = np.asarray(tables.first)[scenes] + targets
    asked, chunk = (rows, played.questions), scenes_at_once(tables, 1, blind=True)
    probs = np.asarray(map_items(_probs_asked, None, tables.model, asked, chunk))
    return likeliest_calibration(probs.reshape(-1, probs.shape[-1]), played.answers.ravel())


def _probs_asked(_: None, model: Any, item: tuple) -> Float[Array, "rounds answers"]:
    row, questions = item
    return take(model, row).probs[:, questions].T


def student_step(
    static: tuple[StudentNetwork, Student, int], state: TrainState, data: tuple
) -> tuple[TrainState, Metrics]:
    """One update, on every question about a batch of random objects."""
    (network, settings, chunk), (objects, teacher, seed) = static, data
    key = jax.random.fold_in(jax.random.key(seed), state.step)
    rows = jax.random.randint(key, (settings.batch,), 0, len(objects.categories))

    def loss(params: Any, item: Objects, teacher: Answerer) -> Metrics:
        logits: Any = network.apply({"params": params}, None, item, method="logits")
        cross_entropy = -jax.nn.log_softmax(logits, axis=0) * teacher.answer_probs(ANSWER_COUNT)
        return {"loss": cross_entropy.sum() / network.questions}

    def losses(params: Any, shared: tuple, items: Array) -> Metrics:
        columns, rows = shared
        return jax.vmap(loss, (None, 0, 0))(params, *take(columns, rows[items]))

    shared = (objects, teacher), rows
    gradient = mean_gradient(losses, state.params, shared, settings.batch, chunk)
    return descend(state, gradient, clipped_adamw(settings, state.step / settings.steps))


@program(static=1)
def initial_student(network: StudentNetwork, objects: Objects, seed: Array) -> Any:
    return network.init(jax.random.key(seed), None, objects.take(0), method="logits")["params"]


def student_training(
    network: StudentNetwork,
    objects: Objects,
    teacher: Answerer | Computed,
    settings: Student,
    *,
    seed: int = 0,
    chunk: int | None = None,
) -> Training:
    """It learns to give the teacher's answers about those objects."""
    static = network, settings, games_at_once(chunk)
    data = replicate((objects, teacher, np.uint32(seed)))
    state = TrainState.of(initial_student(network, data[0], np.uint32(seed)))
    return Training(partial(dispatch, student_step, static, data), state, settings.steps)


def train_student(*inputs: Any, monitor: Monitor, **options: Any) -> Any:
    return fit(student_training(*inputs, **options), monitor).params
