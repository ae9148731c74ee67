"""Each stage as a job to time, built on the functions that users call."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import softmax

from gw_jax.agents.blind import BlindNetwork
from gw_jax.agents.policy import Policy
from gw_jax.answers.fitting import Examples, initial_oracle, oracle_training
from gw_jax.answers.networks import OracleNetwork
from gw_jax.answers.predict import Predictor
from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.bench import reference
from gw_jax.bench.stepping import at_random, by_questioner
from gw_jax.bench.workload import Workload
from gw_jax.core.arena import Outcomes, play_games
from gw_jax.core.conversation import Conversation
from gw_jax.core.env import Env
from gw_jax.core.experts import InformationGainExpert, TargetPosteriorExpert, mixture_of_experts
from gw_jax.core.replay import posteriors
from gw_jax.core.rollout import Questioner, check_questioner
from gw_jax.core.views import Scene
from gw_jax.data.corpus import load_corpus
from gw_jax.data.wording import question_counts
from gw_jax.data.world import temporary_world
from gw_jax.experiment.intervals import bootstrap
from gw_jax.runtime.devices import replicate
from gw_jax.settings.answers import Oracle
from gw_jax.settings.config import Dagger, Reinforce
from gw_jax.training.dagger import dagger_training
from gw_jax.training.loop import Training, fit
from gw_jax.training.reinforce import reinforce_training

_CHECKED = 32  # games that are compared with the reference


class Job(NamedTuple):
    run: Callable[[], Any]
    amount: int  # of work in one run, in the task's unit
    error: Callable[[Any], float] | None = None  # of a run's result, against float64
    rounds: int | None = None  # of its games
    updates: int | None = None  # in one run of training


def _worst(work: Workload, error: Callable[[int, np.ndarray, int], float]) -> float:
    scenes, targets = work.hidden
    games = range(0, work.games, max(1, work.games // _CHECKED))
    return max(
        error(game, work.scene_probs(int(scenes[game])), int(targets[game])) for game in games
    )


def _playing(questioner: Questioner, work: Workload) -> Job:
    run = partial(play_games, questioner, work.tables, *work.hidden, work.play_rounds)
    return Job(run, work.games * work.play_rounds, rounds=work.play_rounds)


def _expert(expert: Questioner, score: reference.Score, work: Workload) -> Job:
    def error(played: Outcomes) -> float:
        said = played.questions, played.answers
        return _worst(work, lambda g, *game: reference.regret(score, *game, *(x[g] for x in said)))

    return _playing(expert, work)._replace(error=error)


def _posterior(work: Workload) -> Job:
    rng, shape = np.random.default_rng(4), (work.games, work.play_rounds)
    questions, answers = (rng.integers(n, size=shape, dtype=np.int32) for n in (work.questions, 3))

    def error(beliefs: np.ndarray) -> float:
        def gap(game: int, probs: np.ndarray, _: int) -> float:
            exact = reference.posteriors(probs, questions[game], answers[game])[1:]
            return float(np.abs(beliefs[game, :, : len(probs)] - exact).max())

        return _worst(work, gap)

    run = partial(posteriors, work.tables, work.hidden[0], questions, answers)
    return Job(run, work.games * work.play_rounds, error, work.play_rounds)


def untrained_policy(work: Workload, dtype: str = "float32") -> Policy:
    network = BlindNetwork(work.questions, work.width, dtype=dtype)
    return Policy.untrained(network, work.tables, jax.random.key(0))


def steady(training: Training, batch: int, rounds: int | None = None) -> Job:
    """Each run goes on from the last one's weights and optimiser, so only updates are timed."""

    def run() -> None:
        nonlocal training
        state = fit(training)._replace(step=np.int32(0))  # type: ignore[arg-type]
        training = training._replace(state=state)

    return Job(run, batch * training.steps, None, rounds, training.steps)


def _reinforce(work: Workload) -> Job:
    scenes, targets, steps = work.batch
    settings = Reinforce(batch=scenes, targets=targets, steps=steps)
    policy = untrained_policy(work, work.dtype)
    training = reinforce_training(policy, work.tables, work.train_rounds, settings)
    return steady(training, work.games, work.train_rounds)


def _dagger(work: Workload) -> Job:
    """Collect and label games, then learn from as many."""
    scenes, targets, steps = work.batch
    settings = Dagger(
        batch=scenes, targets=targets, iterations=1, scenes=scenes * steps, steps=steps
    )
    settings = replace(settings, rounds=work.train_rounds)
    players = untrained_policy(work, work.dtype), mixture_of_experts(settings.rounds)
    return steady(dagger_training(*players, work.tables, settings), work.games, settings.rounds)


def _evaluation(work: Workload) -> Job:
    policy = untrained_policy(work)

    def run() -> Outcomes:
        played = play_games(policy, work.tables, *work.hidden, work.play_rounds)
        bootstrap(played.success, work.hidden[0])
        return played

    def error(played: Outcomes) -> float:
        def gap(game: int, probs: np.ndarray, target: int) -> float:
            beliefs = reference.posteriors(probs, played.questions[game], played.answers[game])[1:]
            return float(np.abs((beliefs.argmax(axis=1) == target) - played.success[game]).max())

        return _worst(work, gap)

    return Job(run, work.games, error, work.play_rounds)


def _env(work: Workload) -> Job:
    run = partial(at_random, Env(work.tables, work.play_rounds), work.games)
    return Job(run, work.games * work.play_rounds, rounds=work.play_rounds)


def _env_expert(work: Workload) -> Job:
    env = Env(work.tables, work.play_rounds, Scene)

    def error(result: tuple) -> float:
        games = zip(*(each[:_CHECKED] for each in (*result[:2], *result[2][:2])), strict=True)
        score = reference.information_gain
        return max(
            reference.regret(score, work.scene_probs(int(scene)), int(target), *said)
            for scene, target, *said in games
        )

    run = partial(by_questioner, env, InformationGainExpert(), work.games)
    return Job(run, work.games * work.play_rounds, error, work.play_rounds)


def _live(work: Workload) -> Job:
    start = Conversation.start(InformationGainExpert(), work.tables, int(work.counts.argmax()))
    return Job(lambda: [start.answer(turn % 3).question for turn in range(100)], 100)


@cache
def world_examples() -> tuple[Examples, int]:
    """The generated world's training answers, and the size of its vocabulary."""
    with temporary_world() as folder:
        games = load_corpus(folder, image_features=False).train.games
    vocabulary = Vocabulary.of(question_counts(games), 3)
    return Examples.of(games, vocabulary, successful_only=False), len(vocabulary)


def _some(examples: Examples, count: int) -> Examples:
    return examples.take(np.arange(count) % len(examples.answers))


def table_inputs(work: Workload) -> tuple[OracleNetwork, Any, Any, Any]:
    """An untrained oracle, a bank's tokens, and the objects of the workload's scenes."""
    examples, words = world_examples()
    network = OracleNetwork(words, Oracle())
    params = initial_oracle(network, examples, np.uint32(0))
    objects = _some(examples, int(work.counts.sum())).objects
    return network, params, examples.tokens[_some(examples, work.questions).questions], objects


def _table(work: Workload) -> Job:
    network, params, tokens, objects = table_inputs(work)

    def error(model: Any) -> float:
        weights = jax.tree.map(lambda x: np.asarray(x, np.float64), params)
        kind = weights["category"]["embedding"][objects.categories[-1]]
        part = np.append(kind, objects.spatial[-1]) @ weights["from_object"]["kernel"]
        encoded = Predictor.of(network, [params], tokens).encoded[0]
        hidden = np.maximum(np.asarray(encoded, np.float64) + part, 0)
        logits = hidden @ weights["head"]["kernel"] + weights["head"]["bias"]
        return float(np.abs(softmax(logits, axis=1).T - np.asarray(model.probs[-1])).max())

    pairs, uploaded = len(objects.categories) * len(tokens), replicate(objects)
    return Job(lambda: Predictor.of(network, [params], tokens).model(uploaded), pairs, error)


def _oracle(work: Workload) -> Job:
    examples, words = world_examples()
    network = OracleNetwork(words, replace(Oracle(), batch=work.games, epochs=1), work.dtype)
    train = _some(examples, work.games * work.updates(100))
    return steady(oracle_training(network, train, _some(examples, 64)), work.games)


class Task(NamedTuple):
    build: Callable[[Workload], Job]
    unit: str
    games: int  # by default; for training, in one update
    axes: tuple[str, ...] = ("games", "questions", "objects")  # those that change its work


TASKS = {
    "posterior": Task(_posterior, "updates", 24_000),
    "expert": Task(
        partial(_expert, InformationGainExpert(), reference.information_gain), "decisions", 24_000
    ),
    "tpe": Task(
        partial(_expert, TargetPosteriorExpert(), reference.target_posterior), "decisions", 24_000
    ),
    "table": Task(_table, "pairs", 1, ("questions", "objects")),
    "oracle": Task(_oracle, "examples", 512, ("games",)),
    "dagger": Task(_dagger, "games", 1024),
    "reinforce": Task(_reinforce, "games", 1024),
    "evaluation": Task(_evaluation, "games", 24_000),
    "env": Task(_env, "steps", 24_000),
    "env-expert": Task(_env_expert, "steps", 24_000),
    "live": Task(_live, "decisions", 1, ("questions", "objects")),
}


def own_task(name: str, given: Any) -> Task:
    """As `expert`, for a user's questioner, or a function that makes one for the tables."""

    def build(work: Workload) -> Job:
        made = (
            given(work.tables) if callable(given) and not isinstance(given, Questioner) else given
        )
        check_questioner(name, made)
        return _playing(made, work)

    return TASKS["expert"]._replace(build=build)
