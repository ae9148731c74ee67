"""Plays and trains on the mesh that its arguments describe, and saves the numbers."""

import sys

import jax
import numpy as np

import gw_jax as gw
from gw_jax.agents.blind import BlindNetwork
from gw_jax.agents.planning import plan_tree
from gw_jax.agents.policy import Policy
from gw_jax.runtime.tuning import ACCELERATOR, tuned
from gw_jax.settings.config import Dagger, Reinforce
from gw_jax.training.dagger import train_dagger
from gw_jax.training.reinforce import train_reinforce

out, devices, *cluster = sys.argv[1:]
gw.configure(int(devices), *cluster[:1], *map(int, cluster[1:]))

rng, counts = np.random.default_rng(0), [3, 5, 8]
probs = rng.dirichlet(np.ones(3), (16, 10)).transpose(0, 2, 1).astype(np.float32)
tables = gw.Tables.of(probs, counts, gw.SampledAnswers(probs), rng.standard_normal((3, 4)))
expert = gw.InformationGainExpert()
few, played = (gw.play_games(expert, tables, *[np.arange(n) % 3] * 2, 3) for n in (7, 37))
assert np.array_equal(few.questions, played.questions[:7])

# Seven scenes fill neither the devices nor the chunks.
policy = Policy.untrained(BlindNetwork(10, 8), tables, jax.random.key(0))
imitation = Dagger(batch=7, rounds=2, iterations=2, scenes=7, steps=1, unroll=False)
policy = train_dagger(policy, expert, tables, imitation, chunk=16)
policy = train_reinforce(policy, tables, 2, Reinforce(batch=7, steps=2, unroll=False), chunk=16)
weights = {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(policy)}
with tuned(ACCELERATOR):  # tables are then gathered on the devices
    tree = plan_tree(gw.Tables.of(probs, counts, features=tables.features), 2, roots=2)
np.savez(out, tree=tree.question, entropy=tables.model.entropy, **played._asdict(), **weights)
