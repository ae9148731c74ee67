"""The two stages that a policy network learns in: imitation, then REINFORCE."""

from collections.abc import Iterator
from functools import partial

import flax.linen as nn
import jax
import numpy as np

from gw_jax.agents.agent import Agent, Setup, questioner_of
from gw_jax.agents.experts import IgeAgent, MixtureAgent
from gw_jax.agents.image import Axes, OnAxes, all_coordinates, principal_axes
from gw_jax.agents.policy import Policy
from gw_jax.agents.tree import TreeAgent
from gw_jax.core.rollout import Questioner
from gw_jax.core.sizes import padded_sizes
from gw_jax.core.tables import Tables
from gw_jax.data.packed import Split
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.tuning import tuning
from gw_jax.settings.config import Dagger, Recipe, Reinforce, Sighted
from gw_jax.stages.keys import Arrays, StageKey, Store, fields_of
from gw_jax.stages.stage import Stage, Work
from gw_jax.training.dagger import train_dagger
from gw_jax.training.memory import Needs, activation_bytes, copies, weight_bytes
from gw_jax.training.reinforce import train_reinforce

TEACHERS = {agent.name: agent for agent in (MixtureAgent(), IgeAgent(), TreeAgent())}


def imitation_stages(
    setup: Setup, key: StageKey[Arrays], network: nn.Module, settings: Dagger, purpose: str
) -> list[Stage]:
    """The teacher's stages, and then the learner's. Its games are drawn by `purpose`."""
    teacher = TEACHERS[settings.teacher]
    earlier, train = teacher.stages(setup), partial(_imitate, network, teacher, settings, purpose)
    axes = [Stage(each, (), partial(_axes, setup.recipe)) for each in axes_keys(setup, network)]
    earlier = [*axes, *earlier]
    return [*earlier, setup.stage(key, train, [stage.key for stage in earlier])]


def _imitate(
    network: nn.Module, teacher: Agent, settings: Dagger, purpose: str, setup: Setup, work: Work
) -> Arrays:
    tables, key = _tables(setup, work, network), jax.random.key(work.seed("weights"))
    learner = setup.ruled(Policy.untrained(_for_training(network, setup), tables, key))
    expert = questioner_of(teacher, setup, work, settings.rounds)
    options = work.options(f"{purpose} {setup.setting}")
    return setup.unruled(train_dagger(learner, expert, tables, settings, **options)).params


def reinforce_stage(
    setup: Setup,
    key: StageKey[Arrays],
    start: StageKey[Arrays],
    network: nn.Module,
    settings: Reinforce,
    rounds: int,
) -> Stage:
    """Improves the weights that the stage `start` left, at games of that length."""
    train = partial(_reinforce, start, network, settings, rounds)
    return setup.stage(key, train, [start, *axes_keys(setup, network)])


def _reinforce(
    start: StageKey[Arrays],
    network: nn.Module,
    settings: Reinforce,
    rounds: int,
    setup: Setup,
    work: Work,
) -> Arrays:
    policy = setup.ruled(Policy(_for_training(network, setup), work.read(start)))
    options = work.options(f"reinforce {setup.setting} {rounds}")
    options["padded_to"] = shared_length(rounds, setup.config.rounds)
    improved = train_reinforce(policy, _tables(setup, work, network), rounds, settings, **options)
    return setup.unruled(improved).params


def trained(setup: Setup, store: Store, network: nn.Module, key: StageKey[Arrays]) -> Questioner:
    """The network with the weights that the stage left, ready to play."""
    policy: Questioner = Policy(network, replicate(store.read(key)))
    for axes in axes_keys(setup, network):
        policy = OnAxes(policy, replicate(store.read(axes)))
    return policy


def axes_keys(setup: Setup, network: nn.Module) -> list[StageKey[Axes]]:
    """The image's axes, if the network reads its coordinates."""
    key = StageKey(setup.recipe, "image-axes", form=fields_of(Axes))
    return [key] if getattr(network, "on_axes", False) else []


def _axes(recipe: str, work: Work) -> Axes:
    features = work.train.features if work.train.features.size else np.zeros((1, 1))
    return principal_axes(features, work.config.plan(recipe).image_axes)


def _tables(setup: Setup, work: Work, network: nn.Module) -> Tables:
    tables = setup.tables(work)
    for axes in axes_keys(setup, network):
        tables = tables._replace(features=all_coordinates(work.read(axes), tables.features))
    return tables


def shared_length(rounds: int, longest: int) -> int:
    """What games are padded to, so that progressive training compiles few programs."""
    return min([longest, *(length for length in tuning().game_lengths if length >= rounds)])


def learning_memory(
    setup: Setup, train: Split, flag: str, settings: Recipe | Sighted
) -> Iterator[Needs]:
    """Of a network with those settings, which are the flags that begin with `flag`."""
    config, questions = setup.config, setup.questions
    width, dagger = settings.width, settings.dagger
    yield from TEACHERS[dagger.teacher].memory(setup, train)
    weights = width * (12 * questions + 8 * width + train.features.shape[1])
    kept = dagger.iterations * dagger.scenes * (dagger.lesson == "moves")
    buffer = 8 * kept * dagger.targets * dagger.rounds
    for stage, rounds in (dagger, dagger.rounds), (settings.reinforce, config.rounds):
        rows = 4 * questions * int(padded_sizes(train.games.scenes.counts).min()) // stage.targets
        game = rounds * (16 * width + 4 * questions) + rows
        yield {
            f"--{flag}.width": weight_bytes(weights),
            f"--{flag}.dagger.scenes": copies() * buffer,
            "--chunk": activation_bytes(game, stage.batch * stage.targets, config.chunk, rounds),
        }


def _for_training(network: nn.Module, setup: Setup) -> nn.Module:
    """The network in the precision that it is trained in. All else is in float32."""
    return network.clone(dtype=setup.config.dtype) if hasattr(network, "dtype") else network
