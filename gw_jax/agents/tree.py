"""The blind expert: a decision tree that sees the image and the answers, but no object."""

from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from gw_jax.agents.agent import Agent, Setup
from gw_jax.agents.planning import Nodes, plan_tree, widest_level
from gw_jax.answers.networks import ANSWER_COUNT
from gw_jax.core.choice import best
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import Observation
from gw_jax.data.packed import Split
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.tuning import tuning
from gw_jax.stages.keys import StageKey, Store, fields_of
from gw_jax.stages.stage import Stage, Work
from gw_jax.training.memory import Needs, copies

UNHEARD = -1
Place = tuple[Int[Array, ""], Int[Array, " questions"]]  # the node, and the answers heard


@struct.dataclass
class TreeExpert:
    nodes: Nodes
    questions: int = struct.field(pytree_node=False)
    depth: int = struct.field(pytree_node=False)
    sees = Observation

    def init(self, view: Observation) -> Place:
        likeness = jnp.dot(self.nodes.centres, view.features, precision="highest")
        return best(likeness), jnp.full(self.questions, UNHEARD, jnp.int32)

    def logits(self, place: Place) -> Float[Array, " questions"]:
        return jax.nn.one_hot(self.nodes.question[place[0]], self.questions)

    def observe(self, place: Place, question: Array, answer: Array) -> Place:
        """Go down as far as the answers allow, in whatever order a learner asked for them."""
        node, heard = place
        heard = heard.at[question].set(answer)

        def answered(node: Array) -> Array:
            return (self.nodes.question[node] >= 0) & (heard[self.nodes.question[node]] != UNHEARD)

        def descend(node: Array) -> Array:
            return self.nodes.child[node, heard[self.nodes.question[node]]]

        def try_descending(_: Array, node: Array) -> Array:
            return jnp.where(answered(node), descend(node), node)

        if tuning().stops_early:
            return jax.lax.while_loop(answered, descend, node), heard
        return jax.lax.fori_loop(0, self.depth, try_descending, node), heard


class TreeAgent(Agent):
    name, label, sees = "tree", "Tree", Observation
    rivals = ()

    def stages(self, setup: Setup) -> Sequence[Stage]:
        return [setup.stage(_key(setup), _plan)]

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return TreeExpert(replicate(store.read(_key(setup))), setup.questions, _depth(setup))

    def memory(self, setup: Setup, train: Split) -> Iterator[Needs]:
        scenes, settings = train.games.scenes, setup.config.tree
        games = len(scenes) * settings.targets
        nodes = widest_level(settings.roots, ANSWER_COUNT, _depth(setup), games)
        held = 16 * nodes * setup.questions + 24 * games * _depth(setup)
        yield {"--tree.targets": copies() * held}


def _key(setup: Setup) -> StageKey[Nodes]:
    return StageKey(setup.recipe, "tree", setup.setting, form=fields_of(Nodes))


def _depth(setup: Setup) -> int:
    return max(setup.config.rounds, setup.plan.dagger.rounds)


def _plan(setup: Setup, work: Work) -> Nodes:
    settings, seed = setup.config.tree, work.seed("tree")
    return plan_tree(setup.tables(work), _depth(setup), settings.targets, settings.roots, seed)
