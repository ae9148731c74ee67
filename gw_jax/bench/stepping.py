"""Whole games through `Env`, as a user's loop of steps would play them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gw_jax.core.arena import Outcomes
from gw_jax.core.choice import best
from gw_jax.core.env import Env, EnvState
from gw_jax.core.rollout import Questioner
from gw_jax.core.sizes import scenes_at_once
from gw_jax.runtime.devices import Program
from gw_jax.runtime.parallel import map_chunks
from gw_jax.runtime.tuning import tuning

_map = Program(map_chunks, static=3, arithmetic=True)


def at_random(env: Env, games: int) -> Float[np.ndarray, " games"]:
    """Each game's reward, for actions that cost next to nothing to choose."""
    return jax.device_get(_map(_random_game, None, tuning().rows, env, np.arange(games)))


def by_questioner(env: Env, questioner: Questioner, games: int) -> tuple[Any, Any, Outcomes]:
    """The scenes and targets that were drawn, and the games."""
    chunk = scenes_at_once(env.tables, env.size)
    return jax.device_get(_map(_questioned_game, None, chunk, (env, questioner), np.arange(games)))


def _random_game(_: None, env: Env, number: Array) -> Float[Array, ""]:
    keys = jax.random.split(jax.random.key(number), env.rounds + 2)
    actions = jax.random.randint(keys[1], (env.rounds,), 0, env.actions)

    def step(state: EnvState, move: tuple) -> tuple[EnvState, Array]:
        return env.step(move[0], state, move[1])[1:3]

    return jax.lax.scan(step, env.reset(keys[0])[1], (keys[2:], actions))[1].sum()


def _questioned_game(_: None, shared: tuple, number: Array) -> tuple[Array, Array, Outcomes]:
    env, questioner = shared
    keys = jax.random.split(jax.random.key(number), env.rounds + 1)
    percept, first = env.reset(keys[0])

    def step(both: tuple, key: Array) -> tuple[tuple, Any]:
        state, carry = both
        question = best(jnp.asarray(questioner.logits(carry)))
        _, state, _, _, info = env.step(key, state, question)
        carry = questioner.observe(carry, question, info["answer"])
        return (state, carry), (question, info["answer"], info["success"])

    said = jax.lax.scan(step, (first, questioner.init(percept.view)), keys[1:])[1]
    return first.scene, first.target, Outcomes(*said)
