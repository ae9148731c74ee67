"""The word-level game, against enumeration on a tiny vocabulary."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy import special, stats

from gw_jax.agents.words import rewarded
from gw_jax.agents.words.agents import STRUB, TPG
from gw_jax.agents.words.decoding import beam_search, tempered
from gw_jax.agents.words.games import WordOracle, WordScenes
from gw_jax.agents.words.guessers import Guesser
from gw_jax.agents.words.reading import Lstm
from gw_jax.agents.words.recorded import asked_and_repeated, transcribed, wordings
from gw_jax.agents.words.speech import END, Transcript, Writer, converse, recite, uniforms
from gw_jax.agents.words.supervised import initial_words
from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import OracleNetwork
from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.core.belief import success
from gw_jax.core.choice import sample
from gw_jax.data.packed import Games
from gw_jax.settings.answers import Oracle
from gw_jax.settings.words import Rewarded, Supervised
from gw_jax.training.loop import fit

KNOWN, A, B = ("a", "b"), 2, 3
WORDS, WIDTH = len(Vocabulary(KNOWN)), 4
EACH_FAMILY = pytest.mark.parametrize("family", [STRUB, TPG], ids=lambda family: family.name)


def random_weights(initialise, seed):
    """Larger than at the start of training, so that every one matters."""
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda x: jnp.asarray(rng.normal(0, 0.7, x.shape), "f4"), initialise())


@cache
def scenes():
    rng = np.random.default_rng(0)
    boxes, features = rng.normal(size=(5, 8)).astype("f4"), rng.normal(size=(2, 3)).astype("f4")
    objects = Objects(np.arange(5), boxes, np.zeros((5, 6, 2), int), np.zeros((5, 10)))
    parts = np.array([0, 3]), np.array([3, 2]), features, objects
    return WordScenes(*jax.tree.map(jnp.asarray, parts))


def deal(size=3, target=1):
    return scenes().deal(jnp.int32(0), jnp.int32(target), size)


@cache
def team(family):
    def made(kind, network):
        network = network(WORDS, Supervised(embedding=3, width=WIDTH))
        traced = initial_words.trace(network, scenes(), np.uint32(0))
        return kind(network, random_weights(lambda: traced.out_info, 1))

    critic = random_weights(lambda: rewarded.initial_critic(WIDTH, np.uint32(0)), 2)
    critic = jax.tree.map(lambda x: abs(x) / 20, critic)
    return rewarded.Team(made(Writer, family.generator), made(Guesser, family.guesser), critic)


@cache
def oracle():
    own = Vocabulary(("?", "a", "ab", "b"))
    network = OracleNetwork(len(own), Oracle(embedding=3, lstm=4, category=2, hidden=8))
    inputs = jax.random.key(0), jnp.zeros(1, int), scenes().objects.take(0)
    params = random_weights(lambda: jax.eval_shape(network.init, *inputs)["params"], 5)
    made = WordOracle.of(network, False, params, own, Vocabulary(KNOWN))
    return jax.tree.map(jnp.asarray, made)


def all_questions(length):
    spelt = (words for count in range(length + 1) for words in product((A, B), repeat=count))
    return np.array([[*words, *[END] * (length - len(words))] for words in spelt])


@jax.jit
def chances(writer, said):
    return jax.vmap(lambda one: jnp.exp(recite(writer, deal().view, one).log_probs.sum()))(said)


def all_dialogues(game):
    """Of up to two questions of up to two words, with the oracle's answers."""
    pairs = product(all_questions(2), repeat=2)
    questions = jnp.array([pair for pair in pairs if pair[0][0] != END or pair[1][0] == END])
    answer = partial(oracle().answer, game.objects.take(game.target), uniform=jnp.float32(0))
    return Transcript(questions, jax.jit(jax.vmap(jax.vmap(answer)))(questions))


@pytest.mark.parametrize(("family", "baseline"), [(STRUB, "learned"), (TPG, "running")])
def test_the_gradient_is_that_of_the_enumerated_reward(family, baseline):
    players = team(family)

    def rewards(game, said):
        def won(one):
            belief = players.guesser.log_probs(one, game.objects, game.present)[-1]
            return success(belief, game.target)

        return jax.vmap(won)(said)

    @jax.jit
    def exact(game, said):
        weighted = lambda writer: chances(writer, said) @ rewards(game, said)  # noqa: E731
        return ravel_pytree(jax.grad(weighted)(players.writer))[0]

    def estimated(game, key):
        tally = rewarded.Tally(jnp.float32(0.3), jnp.zeros(WORDS))
        settings = Rewarded(rounds=2, baseline=baseline)
        loss = lambda x: rewarded.game_loss(settings, 2, x, oracle(), tally, game, key)["loss"]  # noqa: E731
        grads = jax.grad(loss)(players)
        return -ravel_pytree(grads.writer)[0], ravel_pytree(grads.guesser)[0]

    game, keys = deal(), jax.random.split(jax.random.key(0), 20_000)
    said = all_dialogues(game)
    assert chances(players.writer, said).sum() == pytest.approx(1, abs=1e-5)
    truth = np.asarray(exact(game, said))
    draws, of_guesser = map(np.asarray, jax.jit(jax.vmap(estimated, (None, 0)))(game, keys))
    error = stats.sem(draws)
    assert (abs(draws.mean(axis=0) - truth) <= 4.5 * error + 1e-6).all()
    assert np.linalg.norm(truth) > 8 * np.linalg.norm(error) and not of_guesser.any()


@EACH_FAMILY
def test_a_wide_beam_finds_what_exhaustive_search_does(family):
    questions, found = all_questions(4), set()
    said = Transcript(jnp.asarray(questions[:, None]), jnp.zeros((len(questions), 1), int))
    lengths = np.minimum((questions != END).sum(axis=1) + 1, 4)
    search = jax.jit(lambda x: beam_search(x, x.init(deal().view), len(questions), 4))
    for seed in range(12):
        writer = team(family).writer
        writer = replace(writer, params=random_weights(lambda: writer.params, seed))  # noqa: B023
        best = questions[np.argmax(np.log(chances(writer, said)) / lengths)]
        assert search(writer).tolist() == best.tolist()
        found.add(tuple(best))
    assert len(found) > 3


@pytest.mark.parametrize(
    ("temperature", "expected"),
    [
        (lambda _: 1.5, 1.5),
        (
            partial(rewarded.dynamic_temperature, Rewarded(rounds=8), jnp.array([9.0, 2, 9, 9])),
            0.75,
        ),
    ],
)
def test_tempered_words_follow_a_power_of_the_probabilities(temperature, expected):
    logits, count = jnp.array([0.0, 2, -1, 1]), 10_000
    choose = partial(tempered(temperature)(None, 0), logits, place=0)
    drawn = jax.vmap(choose)((jnp.arange(count) + 0.5) / count)
    powers = special.softmax(np.asarray(logits)) ** (1 / expected)
    np.testing.assert_allclose(np.bincount(drawn) / count, powers / powers.sum(), atol=2e-4)


@EACH_FAMILY
def test_padding_and_the_rounds_after_the_end_change_nothing(family):
    writer, guesser, _ = team(family)
    short = Transcript(jnp.array([[A, B, END], [B, END, END], [END] * 3]), jnp.array([1, 0, 0]))
    long = Transcript(jnp.pad(short.questions, (0, 2)), jnp.array([1, 0, 2, 1, 2]))

    @jax.jit
    def results(game, said):
        def total(writer):
            return recite(writer, game.view, said).log_probs.sum()

        beliefs = jnp.exp(guesser.log_probs(said, game.objects, game.present))
        return ravel_pytree(jax.value_and_grad(total)(writer))[0], beliefs

    (plain, beliefs), (padded, more) = results(deal(), short), results(deal(size=7), long)
    np.testing.assert_allclose(padded, plain, atol=1e-5)
    np.testing.assert_allclose(more[:, :3], np.asarray(beliefs)[[0, 1, 1, 1, 1]], atol=1e-5)
    assert not more[:, 3:].any() and abs(beliefs[0] - beliefs[1]).max() > 1e-4
    changed = results(deal(), short._replace(answers=jnp.array([1, 2, 0])))[1]
    assert (changed[0] == beliefs[0]).all() and (changed[1] != beliefs[1]).any()


def test_nothing_is_said_after_an_end_and_no_unknown_word_ever():
    def game(key):
        uniform, reply = uniforms(key, 4, 3), lambda *_: jnp.int32(1)
        return converse(team(STRUB).writer, deal().view, uniform, lambda *_: sample, reply)[0]

    questions, answers = jax.jit(jax.vmap(game))(jax.random.split(jax.random.key(0), 500))
    said = np.asarray(questions) != END
    assert set(np.unique(questions)) == {END, A, B} and (answers == said[..., 0]).all()
    assert (said[..., 1:] <= said[..., :-1]).all() and (said[:, 1:, 0] <= said[:, :-1, 0]).all()


def test_the_oracle_answers_a_written_question_as_it_does_its_text():
    questions, own = all_questions(3)[1:], Vocabulary(("?", "a", "ab", "b"))
    places, texts = wordings(questions, KNOWN)
    tokens = own.encode([texts[place] for place in places])
    apply = partial(oracle().network.apply, {"params": oracle().params})
    item, sampling = scenes().objects.take(1), replace(oracle(), samples=True)
    probs = np.asarray(jax.nn.softmax(jax.vmap(apply, (0, None))(jnp.asarray(tokens), item)))
    grid = (jnp.arange(1000) + 0.5) / 1000
    for answerer, expected in (oracle(), np.eye(3)[probs.argmax(axis=1)]), (sampling, probs):
        answer = jax.vmap(jax.vmap(partial(answerer.answer, item), (None, 0)), (0, None))
        given = np.eye(3)[jax.jit(answer)(jnp.asarray(questions), grid)].mean(axis=1)
        np.testing.assert_allclose(given, expected, atol=2e-3)


def test_the_lstm_is_flaxs():
    rng = np.random.default_rng(0)
    lstm = Lstm(*(jnp.asarray(rng.normal(size=s), "f4") for s in ((3, 8), (2, 8), (8,))))
    vectors, params = jnp.asarray(rng.normal(size=(5, 3)), "f4"), {}
    for gate, *parts in zip("ifgo", *(jnp.split(each, 4, -1) for each in lstm), strict=True):
        params[f"i{gate}"] = {"kernel": parts[0]}
        params[f"h{gate}"] = {"kernel": parts[1], "bias": parts[2] + (gate == "f")}
    state = lstm.blank
    for vector in vectors[:4]:
        state = nn.LSTMCell(2).apply({"params": params}, state, vector)[0]
    np.testing.assert_allclose(lstm.read(lstm.blank, vectors, jnp.arange(5) < 4), state, atol=1e-5)


def test_training_tallies_the_words_and_moves_the_guesser_only_if_asked():
    settings = Rewarded(rounds=2, steps=3, batch=8, baseline="running", tempering="parallel")
    before, moved = team(TPG)._replace(critic=None), []
    for rate in 0.0, 0.1:
        inputs = before, scenes(), oracle(), replace(settings, guesser_rate=rate), 1
        state = fit(rewarded.rewarded_training(*inputs))
        moved.append(abs(ravel_pytree(state.params.guesser)[0] - ravel_pytree(before.guesser)[0]))
        usage = np.asarray(state.extra.usage)
        assert 1 < usage.sum() <= 2 and usage[END] < 1 and usage[1] == 0
    assert moved[0].max() == 0 < moved[1].max() < 0.1 * settings.steps * settings.learning_rate


def test_recorded_dialogues_are_cut_and_read_back():
    texts = "A b?", "?", "b a  B a", "a zebra."
    asked, games = np.array([0, 1, 2, 3, 3]), np.zeros(3, int)
    turns = np.array([0, 4, 4, 5]), asked, np.array([1, 0, 2, 0, 1])
    recorded = Games.__new__(Games)
    vars(recorded).update(zip(("offsets", "questions", "answers"), turns, strict=True))
    vars(recorded).update(ids=games, scene=games, target=games, texts=texts)
    questions, answers = transcribed(recorded, KNOWN, 2, 3).said
    assert answers.tolist() == [[1, 2], [0, 0], [1, 0]] and questions[2, 0].tolist() == [A, 1, END]
    places, spelt = wordings(questions[:2], KNOWN)
    assert [spelt[place] for place in places.ravel()] == ["a b?", "b a b?", "", ""]


def test_a_repeat_is_the_very_same_question():
    questions = np.array([[[A, B], [A, END], [A, B], [END, END], [END, END]]])
    asked, again = asked_and_repeated(questions)
    assert asked.tolist() == [[1, 1, 1, 0, 0]] and again.tolist() == [[0, 0, 1, 0, 0]]
