"""Fitting an answer model to the oracle that answers: a student network, and two scalars."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.special import softmax

from gw_jax.arena import play_games
from gw_jax.config import Student
from gw_jax.experts import InformationGainExpert
from gw_jax.game import TINY, Answerer
from gw_jax.geometry import Objects
from gw_jax.models.oracle import ANSWERS, StudentNetwork
from gw_jax.models.predict import Calibration
from gw_jax.parallel import Metrics, replicate
from gw_jax.questioners import NoRepeats
from gw_jax.tables import Tables
from gw_jax.training.loop import Monitor, TrainState, descend, fit, games_at_once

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
    probs = np.asarray(tables.model.probs)[rows[:, None], :, played.questions]
    return likeliest_calibration(probs.reshape(-1, probs.shape[-1]), played.answers.ravel())


@jax.jit(static_argnames=("network", "settings", "chunk"), donate_argnames="state")
def student_step(
    state: TrainState, data: tuple, network: StudentNetwork, settings: Student, chunk: int
) -> tuple[TrainState, Metrics]:
    """One update, on every question about a batch of random objects."""
    objects, teacher, seed = data
    key = jax.random.fold_in(jax.random.key(seed), state.step)
    rows = jax.random.randint(key, (settings.batch,), 0, len(objects.categories))

    def loss(params: Any, thing: Objects, teacher: Answerer) -> Metrics:
        logits: Any = network.apply({"params": params}, None, thing, method="logits")
        surprise = -jax.nn.log_softmax(logits, axis=0) * teacher.odds(ANSWERS)
        return {"loss": surprise.sum() / network.questions}

    def losses(params: Any, shared: tuple, items: Array) -> Metrics:
        columns, rows = shared
        batch = jax.tree.map(lambda column: column[rows[items]], columns)
        return jax.vmap(loss, (None, 0, 0))(params, *batch)

    return descend(state, losses, ((objects, teacher), rows), settings, settings.steps, chunk)


def train_student(
    network: StudentNetwork,
    objects: Objects,
    teacher: Answerer,
    settings: Student,
    *,
    seed: int = 0,
    chunk: int | None = None,
    monitor: Monitor | None = None,
) -> Any:
    """Weights that give the teacher's answers about those objects."""
    data = replicate((objects, teacher, np.uint32(seed)))

    def update(state: TrainState, step: int) -> tuple[TrainState, Metrics]:
        return student_step(state, data, network, settings, games_at_once(chunk))

    init = jax.jit(lambda thing: network.init(jax.random.key(seed), None, thing, method="logits"))
    state = TrainState.of(init(jax.tree.map(jnp.asarray, objects.take(0)))["params"])
    return fit(update, state, settings.steps, monitor).params
