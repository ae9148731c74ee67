"""Growing the tree, a level at a time, on games in the training scenes.

A node asks the question with the most information gain summed over the games that reach it.
That is IGE with the objects averaged out, which is all that a blind questioner can imitate.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gw_jax.core.belief import Belief, log_weights_by_round
from gw_jax.core.choice import best
from gw_jax.core.experts import information_gain
from gw_jax.core.sizes import padded_sizes, scenes_at_once
from gw_jax.core.tables import Tables
from gw_jax.runtime.devices import program, replicate
from gw_jax.runtime.parallel import Sum, map_chunks, sum_chunks
from gw_jax.runtime.rows import take

_CLUSTERING_PASSES = 15
_PARENT_GAMES = 2.0  # a node that few games reach leans on its parent, by this many games


class Nodes(NamedTuple):
    """Node k is the root for images like `centres[k]`. The last node ends every branch."""

    centres: Any  # Float[Array, "roots features"], of unit length
    question: Any  # Int[Array, "nodes"]; -1 at the end
    child: Any  # Int[Array, "nodes answers"]


class Level(NamedTuple):
    """Where the games stand. Every level has room for the widest, so that one program serves."""

    targets: Int[Array, "scenes games"]
    said: tuple[Int[Array, "scenes games depth"], ...]  # the questions and the answers so far
    node: Int[Array, "scenes games"]  # numbered within the level
    inherited: Float[Array, "nodes questions"]  # the parent's scores; -inf for what has been asked


def widest_level(roots: int, answers: int, depth: int, games: int) -> int:
    """The most nodes that a level can have."""
    return min(games, roots * answers ** (depth - 1))


@program(static=1)
def image_clusters(
    count: int, features: Float[Array, "scenes features"], cluster: Int[Array, " scenes"]
) -> tuple[Float[Array, "count features"], Int[Array, " scenes"], Int[Array, ""]]:
    """Spherical k-means from a first guess: centres, each image's, and how many are in use.

    Those in use come first.
    """

    def norms(rows: Array) -> Array:
        return jnp.maximum(jnp.linalg.norm(rows, axis=1, keepdims=True), 1e-12)

    def improve(_: Array, last: tuple[Array, Array]) -> tuple[Array, Array]:
        members = jax.nn.one_hot(last[1], count)
        sums = (members / lengths).T @ features
        centres = sums / norms(sums)
        return centres, jnp.where(members.any(0)[None], features @ centres.T, -jnp.inf).argmax(1)

    lengths, blank = norms(features), jnp.zeros((count, features.shape[1]))
    centres, cluster = jax.lax.fori_loop(0, _CLUSTERING_PASSES, improve, (blank, cluster))
    used = jnp.bincount(cluster, length=count) > 0
    return centres[jnp.flatnonzero(used, size=count)], jnp.cumsum(used)[cluster] - 1, used.sum()


@program(static=3)
def first_level(
    depth: int, games: int, nodes: int, tables: Tables, cluster: Array, offsets: Array
) -> Level:
    # Evenly spaced targets cover a scene better than independent draws.
    counts = tables.counts[:, None]
    spread = (jnp.arange(games)[None] + offsets[:, None]) / games
    targets = jnp.minimum((spread * counts).astype(jnp.int32), counts - 1)
    blank, node = jnp.zeros((*targets.shape, depth), jnp.int32), cluster[:, None].repeat(games, 1)
    return Level(targets, (blank, blank), node, jnp.zeros((nodes, tables.questions)))


@program(arithmetic=True)
def grow(tables: Tables, level: Level, groups: dict[int, Array], seed: Array, turn: Array) -> tuple:
    """The next level; and this one's questions and children, and how many nodes the next has.

    `groups` lists the scenes that are padded to each size.
    """
    nodes, (scenes, games) = len(level.inherited), level.node.shape
    sums = (
        Sum(partial(_add_gains, size), len(members), scenes_at_once(tables, size, games))
        for size, members in groups.items()
    )
    gains = sum_chunks((tables, level, groups, turn), *sums)
    visits = jnp.bincount(level.node.ravel(), length=nodes)[:, None]
    scores = (gains + _PARENT_GAMES * level.inherited) / (visits + _PARENT_GAMES)
    asked = jax.vmap(best)(scores)

    uniform = jax.random.uniform(jax.random.fold_in(jax.random.key(seed), turn), level.node.shape)
    items = jnp.arange(scenes), level.targets, asked[level.node], uniform
    heard = map_chunks(_answers, None, scenes_at_once(tables, 1, games), tables, items)
    said = jax.tree.map(lambda old, new: old.at[..., turn].set(new), level.said, (items[2], heard))
    node, parent, children = _branch(level.node, heard, nodes, tables.answers)
    inherited = jnp.where(jax.nn.one_hot(asked, tables.questions), -jnp.inf, scores)[parent]
    return Level(level.targets, said, node, inherited), (asked, children, node.max() + 1)


def _add_gains(size: int, total: Array | None, shared: tuple, items: Array, real: Array) -> Array:
    """Add each game's information gains to its node's."""
    tables, level, groups, turn = shared

    def gains(index: Array, questions: Array, answers: Array) -> Array:
        scene = tables.scene(index, size)
        after = log_weights_by_round(scene, questions, answers)[turn - 1]
        belief = Belief(scene.model, jnp.where(turn, after, Belief.prior(scene).log_weights))
        return information_gain(belief.posterior, scene.model)

    said, node = take((level.said, level.node), scenes := groups[size][items])
    total = jnp.zeros_like(level.inherited) if total is None else total
    node = jnp.where(real[:, None], node, len(total))
    return total.at[node].add(jax.vmap(jax.vmap(gains, (None, 0, 0)))(scenes, *said), mode="drop")


def _answers(_: None, tables: Tables, item: tuple) -> Int[Array, " games"]:
    """What each game of a scene is answered."""

    def one_game(target: Array, question: Array, uniform: Array) -> Array:
        return tables.deal(item[0], target, 1).answerer.answer(question, uniform)

    return jax.vmap(one_game)(*item[1:])


def _branch(
    node: Int[Array, "*games"], heard: Int[Array, "*games"], nodes: int, answers: int
) -> tuple[Array, Array, Array]:
    """Each game's node in the next level, each such node's parent, and each old node's children."""
    branch = node * answers + heard
    visits = jnp.bincount(branch.ravel(), length=nodes * answers).reshape(nodes, answers)
    number = jnp.cumsum(visits > 0).reshape(nodes, answers) - 1
    # An answer that no game gave follows the commonest.
    commonest = jnp.take_along_axis(number, visits.argmax(axis=1)[:, None], axis=1)
    parent = jnp.flatnonzero(visits, size=nodes) // answers
    return number.ravel()[branch], parent, jnp.where(visits > 0, number, commonest)


def plan_tree(tables: Tables, depth: int, targets: int = 8, roots: int = 1, seed: int = 0) -> Nodes:
    """A tree for games of up to `depth` rounds, planned on `targets` games in each scene."""
    rng, scenes = np.random.default_rng(seed), len(tables.counts)
    answers, offsets = tables.answers, rng.random(scenes)
    centres, cluster, used = image_clusters(roots, tables.features, rng.permutation(scenes) % roots)
    nodes = widest_level(roots, answers, depth, scenes * targets)
    level = first_level(depth, targets, nodes, tables, cluster, offsets)
    sizes = padded_sizes(np.asarray(tables.counts), scenes * targets * depth)
    groups = replicate({size: np.flatnonzero(sizes == size) for size in np.unique(sizes).tolist()})

    width, end, levels, children = int(used), 0, [], []
    for number in range(depth):
        level, grown = grow(tables, level, groups, np.uint32(seed), np.int32(number))
        asked, child, next_width = jax.device_get(grown)
        end += width
        levels.append(asked[:width])
        children.append(end + child[:width] * (number < depth - 1))  # the last leads to the end
        width = int(next_width)

    # The end fills all spare places, so that trees of one size share their compiled code.
    spare = (0, 2 ** end.bit_length() - end)
    question = np.pad(np.concatenate(levels), spare, constant_values=-1)
    child = np.pad(np.concatenate(children), (spare, (0, 0)), constant_values=end)
    return Nodes(np.asarray(centres)[: int(used)], question, child)
