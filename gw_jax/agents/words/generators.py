"""The two networks that write questions. They see the image, and no object."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gw_jax.agents.image import of_unit_length
from gw_jax.agents.words.reading import State, WordNetwork
from gw_jax.answers.vocabulary import UNKNOWN
from gw_jax.core.choice import NEVER
from gw_jax.core.views import Observation


class Draft(NamedTuple):
    """A generator's carry."""

    cell: Float[Array, " width"]
    hidden: Float[Array, " width"]
    context: Any  # what no word of the question at hand changes


class Generator(WordNetwork):
    sees = Observation

    def setup(self) -> None:
        self.embed, self.decoder = self.embedding(), self.lstm("decoder")
        self.head = nn.Dense(self.words, dtype=self.dtype)

    def logits(self, draft: Draft) -> Float[Array, " words"]:
        """It never says a word that it does not know."""
        logits = self.head(draft.hidden).astype(jnp.float32)
        return jnp.where(jnp.arange(self.words) == UNKNOWN, NEVER, logits)


class StrubGenerator(Generator):
    """Strub et al. (2017): one LSTM through the whole dialogue, given the image with each token."""

    def setup(self) -> None:
        super().setup()
        self.image = nn.Dense(self.sizes.embedding, dtype=self.dtype)
        self.from_image = nn.Dense(4 * self.sizes.width, use_bias=False, dtype=self.dtype)

    def start(self, view: Observation) -> Draft:
        # The image adds the same to the gates at every token, so it is part of their bias.
        bias = self.decoder.bias + self.from_image(self.image(of_unit_length(view)))
        return self.say(Draft(*self.decoder.blank, bias), jnp.int32(self.start_token))

    def say(self, draft: Draft, word: Int[Array, ""]) -> Draft:
        decoder = self.decoder._replace(bias=draft.context)
        return Draft(*decoder.step(draft[:2], self.embed(word)), draft.context)

    def observe(self, draft: Draft, question: Array, answer: Array) -> Draft:
        return self.say(draft, self.words + answer)


class TpgGenerator(Generator):
    """Zhao and Tresp (2018): an encoder of the history starts a decoder for each question."""

    def setup(self) -> None:
        super().setup()
        self.encoder = self.lstm("encoder")
        self.image = nn.Dense(self.sizes.width, dtype=self.dtype)
        self.from_history = nn.Dense(self.sizes.width, use_bias=False, dtype=self.dtype)

    def start(self, view: Observation) -> Draft:
        return self.next_question(self.image(of_unit_length(view)), self.encoder.blank)

    def next_question(self, image: Float[Array, " width"], history: State) -> Draft:
        hidden = jnp.tanh(image + self.from_history(history[1]))
        return self.say(Draft(history[0], hidden, (image, history)), jnp.int32(self.start_token))

    def say(self, draft: Draft, word: Int[Array, ""]) -> Draft:
        return Draft(*self.decoder.step(draft[:2], self.embed(word)), draft.context)

    def observe(self, draft: Draft, question: Array, answer: Array) -> Draft:
        """Going on from the encoder's last state gives what encoding the history anew would."""
        (image, history), (tokens, real) = draft.context, self.turn(question, answer)
        return self.next_question(image, self.encoder.read(history, self.embed(tokens), real))
