"""What a word-level game is played on: objects in place of tables, and the oracle itself."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from gw_jax.agents.words.speech import END
from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import AnswerNetwork
from gw_jax.answers.vocabulary import PADDING, UNKNOWN, Vocabulary
from gw_jax.core.choice import draw
from gw_jax.core.tables import padded_rows
from gw_jax.core.views import Observation
from gw_jax.data.packed import Split
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.tuning import tuning


class WordGame(NamedTuple):
    view: Observation  # all that the writer is given
    objects: Objects  # for the guesser
    present: Bool[Array, " objects"]
    target: Int[Array, ""]


class WordScenes(NamedTuple):
    """Scene `s` owns `counts[s]` of the objects, from `first[s]` on."""

    first: Int[Array, " scenes"]
    counts: Int[Array, " scenes"]
    features: Float[Array, "scenes features"]
    objects: Objects

    @classmethod
    def of(cls, split: Split) -> "WordScenes":
        scenes = split.games.scenes
        features = split.features if split.features.size else np.zeros((len(scenes), 1), "f4")
        first, counts = scenes.offsets[:-1].astype(np.int32), scenes.counts.astype(np.int32)
        return cls(*replicate((first, counts, features, Objects.of(scenes))))

    def deal(self, index: Array, target: Array, size: int) -> WordGame:
        rows, present = padded_rows(self.first[index], self.counts[index], size)
        return WordGame(Observation(self.features[index]), self.objects.take(rows), present, target)


@struct.dataclass
class WordOracle:
    """The true oracle, for questions in a writer's own numbers."""

    network: AnswerNetwork = struct.field(pytree_node=False)
    samples: bool = struct.field(pytree_node=False)
    params: Any
    tokens: Any  # the oracle's number for each of the writer's
    ending: Any

    @classmethod
    def of(
        cls, network: AnswerNetwork, samples: bool, params: Any, own: Vocabulary, of: Vocabulary
    ) -> "WordOracle":
        """It knows its `own` words, and is asked in those `of` a writer."""
        ending, *known = own.encode_as_written([own.ending, *of.known])[:, 0]
        return cls(network, samples, params, np.array([PADDING, UNKNOWN, *known], "i4"), ending)

    def answer(
        self, item: Objects, question: Int[Array, " words"], uniform: Float[Array, ""], *_: Any
    ) -> Int[Array, ""]:
        tokens = jnp.append(self.tokens[question], PADDING)
        tokens = jnp.where(jnp.arange(len(tokens)) == (question != END).sum(), self.ending, tokens)
        with jax.default_matmul_precision("highest"):  # even within training, as a table is
            # As in training, its loop has a fixed length, so a GPU need not ask the host.
            logits: Any = self.network.apply({"params": self.params}, tokens, item, training=True)
        return draw(jax.nn.softmax(logits), uniform) if self.samples else logits.argmax()


def games_in_a_chunk(chunk: int | None, words: int) -> int:
    """How many games of that many words a device holds the activations of."""
    return chunk or max(1, tuning().words // words)
