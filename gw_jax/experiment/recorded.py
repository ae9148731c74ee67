"""Judging a run's answer models and guesser on recorded dialogues."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gw_jax.agents.words.agents import families
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import VOCABULARY, people_recipe, predictor
from gw_jax.core.belief import log_weights_by_round, success
from gw_jax.core.views import AnswerModel, Scene
from gw_jax.data.packed import Games, ranges
from gw_jax.data.wording import as_question
from gw_jax.errors import InputError
from gw_jax.experiment.run import Run
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.parallel import map_items
from gw_jax.runtime.rows import take
from gw_jax.runtime.tuning import tuning


def evaluate_dialogues(run: Run, games: Games) -> dict[str, Any]:
    """How often the oracle gives the recorded answer, and the guesser finds the recorded target."""
    if not len(games.questions):
        raise InputError("these games have no questions to score")
    result: dict[str, Any] = {"games": len(games), "questions": len(games.questions)}
    for prefix, setting in ("", "trueA"), ("people_", "people"):
        if setting == "trueA" or people_recipe(run.config):
            oracle, guesser = _accuracies(run, setting, games)
            result |= {f"{prefix}oracle_accuracy": oracle, f"{prefix}guesser_accuracy": guesser}
    for family in families(run.config):
        won = family.recorded_successes(run.store, games)
        result[f"{family.name}_guesser_accuracy"] = float(won.mean())
    return result


def _accuracies(run: Run, setting: str, games: Games) -> tuple[float, float]:
    scenes, owners = games.scenes, games.owners
    counts, turns = scenes.counts[games.scene], np.diff(games.offsets)
    turn, slot = ranges(counts[owners])  # every turn, with every object of its scene
    game = owners[turn]
    objects = Objects.of(scenes).take(scenes.offsets[games.scene[game]] + slot)
    ending = run.store.read(VOCABULARY).ending
    texts = [as_question(text, ending) for text in games.texts]
    model = predictor(run.store, setting, texts, people_recipe(run.config))
    predicted = np.asarray(model.log_probs(games.questions[turn], objects))
    oracle = predicted[slot == games.target[game]].argmax(axis=1) == games.answers

    evidence = replicate(predicted[np.arange(len(turn)), games.answers[turn]])
    items = np.cumsum(counts * turns) - counts * turns, counts, turns, games.target
    # Few shapes make few programs, and one huge game does not pad all the others.
    shapes, won = np.stack([_rounded_up(counts), _rounded_up(turns)], axis=1), np.empty(len(games))
    for shape in np.unique(shapes, axis=0):
        group = (shapes == shape).all(axis=1)
        padded = tuple(shape.tolist())
        won[group] = map_items(_won, padded, evidence, take(items, group), tuning().rows)
    return float(oracle.mean()), float(won.mean())


def _won(shape: tuple[int, int], evidence: Float[Array, " pairs"], item: tuple) -> Float[Array, ""]:
    """A recorded game is a scene with questions of its own, each with just the answer given."""
    first, count, turns, target = item
    slots, asked = map(jnp.arange, shape)
    heard = evidence[first + slots[:, None] + count * asked[None]]
    model = AnswerModel.of(jnp.where(asked[None] < turns, jnp.exp(heard), 1)[:, None])
    scene = Scene(jnp.zeros(0), slots < count, model)
    return success(log_weights_by_round(scene, asked, jnp.zeros_like(asked))[-1], target)


def _rounded_up(sizes: Int[np.ndarray, " games"]) -> Int[np.ndarray, " games"]:
    """To 32, or to a power of 2 above it."""
    return 2 ** np.ceil(np.log2(np.maximum(sizes, 32))).astype(int)
