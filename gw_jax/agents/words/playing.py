"""Many word-level games at once: with the oracle on the devices, or with anyone by rounds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gw_jax.agents.words.decoding import decoder
from gw_jax.agents.words.games import WordOracle, WordScenes, games_in_a_chunk
from gw_jax.agents.words.guessers import Guesser
from gw_jax.agents.words.recorded import Recorded, wordings
from gw_jax.agents.words.speech import END, Transcript, Writer, converse, uniforms, write
from gw_jax.core.arena import Outcomes
from gw_jax.core.belief import success
from gw_jax.core.sizes import padded_sizes
from gw_jax.core.views import Observation
from gw_jax.runtime.parallel import map_items
from gw_jax.runtime.rows import take
from gw_jax.settings.words import Words

# (the numbers of some games, a question for each) -> their answers
Outsider = Callable[[list[int], list[str]], list[int]]


class Player(NamedTuple):
    """A writer and its guesser, ready to play."""

    writer: Writer
    guesser: Guesser
    known: tuple[str, ...]
    settings: Words
    seed: int

    def mapped(self, function: Callable, rounds: int, shared: Any, items: Any) -> Any:
        beams = self.settings.beam if self.settings.decoding == "beam" else 1
        chunk = games_in_a_chunk(None, self.settings.length * beams)
        shared = self.writer, np.uint32(self.seed), shared
        return map_items(function, (self.settings, rounds), shared, items, chunk)


def _uniforms(static: tuple[Words, int], seed: Array, game: Array) -> Array:
    return uniforms(jax.random.fold_in(jax.random.key(seed), game), static[1], static[0].length)


def _with_oracle(static: tuple[Words, int], shared: tuple, item: tuple) -> Transcript:
    (writer, seed, (scenes, oracle)), (game, scene, target) = shared, item
    reply = partial(oracle.answer, scenes.objects.take(scenes.first[scene] + target))
    view, decode = Observation(scenes.features[scene]), decoder(writer, static[0])
    return converse(writer, view, _uniforms(static, seed, game), decode, reply)[0]


def _next_question(static: tuple[Words, int], shared: tuple, item: tuple) -> tuple[Any, Array]:
    (writer, seed, (scenes, turn)), (game, scene, last) = shared, item
    if last is None:
        carry, playing = writer.init(Observation(scenes.features[scene])), jnp.bool(True)
    else:
        carry, playing = writer.observe(*last), last[1][0] != END
    choose, uniform = decoder(writer, static[0])(carry, turn), _uniforms(static, seed, game)
    return write(writer, carry, playing, choose, uniform[turn, :-1])[:2]


@dataclass(frozen=True, eq=False)
class Exchange:
    """Games that wait for answers. `answer` returns new ones, so to undo is to keep the old."""

    player: Player
    scenes: WordScenes
    scene: Int[np.ndarray, " games"]
    said: Transcript  # with room for all rounds
    turn: int = 0
    carries: Any = None
    questions: Any = None  # those to answer next

    @classmethod
    def start(
        cls, player: Player, scenes: WordScenes, scene: np.ndarray, rounds: int
    ) -> "Exchange":
        blank = np.full((len(scene), rounds, player.settings.length), END, np.int32)
        said = Transcript(blank, np.zeros(blank.shape[:2], np.int32))
        return cls(player, scenes, scene, said)._asking(None)

    @property
    def texts(self) -> list[str]:
        """The questions to answer next. That of a game that has ended is empty."""
        places, texts = wordings(self.questions, self.player.known)
        return [texts[place] for place in places]

    def answer(self, answers: Int[np.ndarray, " games"]) -> "Exchange":
        said = Transcript(*map(np.copy, self.said))
        said.questions[:, self.turn], said.answers[:, self.turn] = self.questions, answers
        last = self.carries, self.questions, said.answers[:, self.turn]
        return replace(self, said=said, turn=self.turn + 1)._asking(last)

    def _asking(self, last: tuple | None) -> "Exchange":
        games, rounds = self.said.answers.shape
        items = np.arange(games, dtype=np.int32), self.scene, last
        shared = self.scenes, np.int32(self.turn)
        carries, questions = self.player.mapped(_next_question, rounds, shared, items)
        return replace(self, carries=carries, questions=np.asarray(questions))


def _with_outsider(
    player: Player, scenes: WordScenes, scene: np.ndarray, outsider: Outsider, rounds: int
) -> Transcript:
    exchange = Exchange.start(player, scenes, scene, rounds)
    for _ in range(rounds):
        asked = {game: text for game, text in enumerate(exchange.texts) if text}
        answers = np.zeros(len(scene), np.int32)
        answers[list(asked)] = outsider(list(asked), list(asked.values()))
        exchange = exchange.answer(answers)
    return exchange.said


def _judged(size: int, shared: tuple[Guesser, WordScenes], item: Recorded) -> tuple[Array, Array]:
    guesser, scenes = shared
    game = scenes.deal(item.scenes, item.targets, size)
    log_probs = guesser.log_probs(item.said, game.objects, game.present)
    return jnp.exp(log_probs), jax.vmap(success, (0, None))(log_probs, game.target)


def _judge(guesser: Guesser, scenes: WordScenes, games: Recorded) -> tuple[np.ndarray, np.ndarray]:
    size = int(np.asarray(scenes.counts)[games.scenes].max())
    chunk = games_in_a_chunk(None, max(games.said.questions[0].size, size))
    return jax.device_get(map_items(_judged, size, (guesser, scenes), games, chunk))


def guesser_posteriors(
    guesser: Guesser, scenes: WordScenes, scene: Int[np.ndarray, " games"], said: Transcript
) -> Float[np.ndarray, "games rounds objects"]:
    """The belief after each answer, with zeros up to the largest of those scenes."""
    return _judge(guesser, scenes, Recorded(scene, np.zeros_like(scene), said))[0]


def guesser_successes(
    guesser: Guesser, scenes: WordScenes, games: Recorded
) -> Float[np.ndarray, "games rounds"]:
    """Its success, had the game stopped after each round."""
    sizes = padded_sizes(np.asarray(scenes.counts)[games.scenes])
    won = np.empty(games.said.answers.shape, np.float32)
    for size in np.unique(sizes):
        won[sizes == size] = _judge(guesser, scenes, take(games, sizes == size))[1]
    return won


def play_words(
    player: Player, scenes: WordScenes, hidden: tuple, answerer: WordOracle | Outsider, rounds: int
) -> Outcomes:
    """A game for each scene and target that is `hidden`. Each question is a row of words."""
    scene, target = (each.astype(np.int32) for each in hidden)
    if isinstance(answerer, WordOracle):
        items = np.arange(len(scene), dtype=np.int32), scene, target
        said = jax.device_get(player.mapped(_with_oracle, rounds, (scenes, answerer), items))
    else:
        said = _with_outsider(player, scenes, scene, answerer, rounds)
    won = guesser_successes(player.guesser, scenes, Recorded(scene, target, said))
    return Outcomes(said.questions, said.answers, won)


@dataclass(frozen=True, eq=False)
class WordConversation:
    """One game with a person, as `Conversation` is for a bank's questioner."""

    exchange: Exchange
    question: str  # empty once the writer has ended the dialogue
    posterior: Float[np.ndarray, " objects"]

    @classmethod
    def of(cls, exchange: Exchange) -> "WordConversation":
        guesser, scenes = exchange.player.guesser, exchange.scenes
        posterior = guesser_posteriors(guesser, scenes, exchange.scene, exchange.said)[0, -1]
        return cls(exchange, exchange.texts[0], posterior)

    def answer(self, answer: int) -> "WordConversation":
        return self.of(self.exchange.answer(np.array([answer])))

    @property
    def guess(self) -> int:
        return int(self.posterior.argmax())
