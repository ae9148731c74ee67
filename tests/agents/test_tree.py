import jax
import jax.numpy as jnp
import numpy as np

import gw_jax as gw
from gw_jax.agents.planning import image_clusters, plan_tree
from gw_jax.agents.tree import TreeExpert
from gw_jax.core.choice import scripted
from gw_jax.runtime.devices import replicate


def test_images_are_clustered_by_direction_and_no_cluster_is_empty():
    kind = np.array([0, 0, 0, 1, 1, 1, 0, 1])
    features = (np.array([[-1, 0], [0, -1]])[kind] * np.arange(1, 9)[:, None]).astype(np.float32)
    centres, cluster, used = jax.device_get(image_clusters(4, features, np.arange(8) % 4))
    assert used == 2
    np.testing.assert_allclose(centres[cluster], np.array([[-1, 0], [0, -1]])[kind], atol=1e-6)
    assert cluster.max() == 1


def planned(tables, depth):
    return TreeExpert(replicate(plan_tree(tables, depth)), tables.questions, depth)


def test_the_tree_asks_what_each_branch_needs(nested):
    played = gw.play_games(planned(nested, 2), nested, [0] * 4, np.arange(4), 2)
    assert played.questions.tolist() == [[2, 0], [2, 0], [2, 3], [2, 3]]
    assert played.success[:, -1].tolist() == [1] * 4


def test_the_tree_advises_a_learner_that_left_it(nested, each_tuning):
    tree, script = planned(nested, 3), scripted(jnp.array([0, 2, 1]))
    advice = gw.play(tree, nested.game(0, 1, 4), jax.random.key(0), 3, script).logits.argmax(1)
    assert advice[:2].tolist() == [2, 2]
    assert advice[2] not in (0, 2)  # both have been answered
