"""Growing the tree, a level at a time, on games in the training scenes.

A node asks the question with the most information gain summed over the games that reach it.
That is IGE with the objects averaged out, which is all that a blind questioner can imitate.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from gw_jax.arena import scenes_at_once
from gw_jax.belief import Belief
from gw_jax.choice import NEVER
from gw_jax.experts import information_gain
from gw_jax.parallel import map_items, replicate
from gw_jax.tables import Tables
from gw_jax.tree import TreeExpert

_CLUSTERING_PASSES = 15
_PARENT_GAMES = 2.0  # a node that few games reach leans on its parent, by this many games


def advance_scene(size: int, tables: Tables, item: tuple) -> tuple[Array, Array, Array]:
    """Ask each game of a scene its question (-1 for none): answers, beliefs and the next gains."""
    index, *games = item

    def advance(target: Array, log_weights: Array, question: Array, luck: Array) -> tuple:
        game = tables.game(index, target, size)
        answer = game.answerer.answer(question, luck)
        heard = Belief(game.scene.model, log_weights).update(question, answer).log_weights
        belief = Belief(game.scene.model, jnp.where(question < 0, log_weights, heard))
        return answer, belief.log_weights, information_gain(belief.posterior, belief.model)

    return jax.vmap(advance)(*games)


def image_clusters(
    features: Float[np.ndarray, "scenes features"], count: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "clusters features"], Int[np.ndarray, " scenes"]]:
    """Spherical k-means: up to `count` centres, none of them empty, and each image's."""

    def unit(rows: np.ndarray) -> np.ndarray:
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)

    directions = unit(features)
    cluster = rng.permutation(len(features)) % count
    for _ in range(_CLUSTERING_PASSES):
        centres = unit(_members(cluster) @ directions)
        kept, cluster = np.unique((directions @ centres.T).argmax(axis=1), return_inverse=True)
    return centres[kept], cluster


def plan_tree(
    tables: Tables, depth: int, targets: int = 8, roots: int = 1, seed: int = 0
) -> TreeExpert:
    """A tree for games of up to `depth` rounds, planned on `targets` games in each scene."""
    rng, counts, size = np.random.default_rng(seed), np.asarray(tables.counts), tables.largest
    _, answers, questions = tables.model.probs.shape
    scenes, shape = np.arange(len(counts), dtype=np.int32), (len(counts), targets)
    # Evenly spaced targets cover a scene better than independent draws.
    spread = (np.arange(targets) + rng.random((len(counts), 1))) / targets
    hidden = (spread * counts[:, None]).astype(np.int32)
    prior = np.where(np.arange(size) < counts[:, None], 0, -np.inf).astype(np.float32)
    log_weights = np.repeat(prior[:, None], targets, axis=1)

    centres, cluster = image_clusters(np.asarray(tables.features), roots, rng)
    node, parent = cluster.repeat(targets), np.arange(len(centres))  # numbered within the level
    asked, used = np.full(len(centres), -1, np.int32), np.zeros((len(centres), questions), bool)
    scores = np.zeros(used.shape, np.float32)
    levels: list[np.ndarray] = []
    children: list[np.ndarray] = []
    for level in range(depth):
        luck = rng.random(shape, np.float32)
        items = scenes, hidden, log_weights, asked[node].reshape(shape), luck
        chunk, item_bytes = scenes_at_once(tables, size, targets), 4 * targets * questions
        heard, log_weights, gains = map_items(advance_scene, size, tables, items, chunk, item_bytes)
        if level:
            node, parent, child = _branch(node, heard.ravel(), len(asked), answers)
            children.append(child + sum(map(len, levels)))
        scores = _shrunk_means(node, gains.reshape(-1, questions), scores[parent])
        used = used[parent]
        asked = np.where(used, NEVER, scores).argmax(axis=1).astype(np.int32)
        used[np.arange(len(asked)), asked] = True
        levels.append(asked)

    end = sum(map(len, levels))
    children.append(np.full((len(asked) + 1, answers), end))
    question, child = np.concatenate([*levels, [-1]]), np.concatenate(children)
    # Trees of one size share their compiled code.
    spare = (0, 2 ** end.bit_length() - len(question))
    question, child = np.pad(question, spare, "edge"), np.pad(child, (spare, (0, 0)), "edge")
    return replicate(
        TreeExpert(centres, question.astype(np.int32), child.astype(np.int32), questions)
    )


def _branch(
    node: Int[np.ndarray, " games"], heard: Int[np.ndarray, " games"], nodes: int, answers: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each game's node in the next level, each such node's parent, and each old node's children."""
    branch = node * answers + heard
    visits = np.bincount(branch, minlength=nodes * answers).reshape(nodes, answers)
    number = np.cumsum(visits > 0).reshape(nodes, answers) - 1
    # An answer that no game gave follows the commonest.
    commonest = np.take_along_axis(number, visits.argmax(axis=1)[:, None], axis=1)
    return number.ravel()[branch], np.nonzero(visits)[0], np.where(visits > 0, number, commonest)


def _shrunk_means(
    node: Int[np.ndarray, " games"],
    gains: Float[np.ndarray, "games questions"],
    inherited: Float[np.ndarray, "nodes questions"],
) -> Float[np.ndarray, "nodes questions"]:
    games = np.bincount(node).astype(np.float32)[:, None]
    return (_members(node) @ gains + _PARENT_GAMES * inherited) / (games + _PARENT_GAMES)


def _members(group: Int[np.ndarray, " items"]) -> sparse.csr_array:
    """A matrix that sums items by group."""
    return sparse.csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group)))))
