"""The programs that a run compiles, traced on shapes alone. `compile_for_h100.py` weighs them.

Each job calls what `reproduce` calls. Nothing is run: every program gives zeros.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from inspect import isfunction
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from jax.sharding import Mesh

import gw_jax as gw
from gw_jax.agents import planning
from gw_jax.agents.blind import NETWORKS
from gw_jax.agents.image import Axes, OnAxes, all_coordinates
from gw_jax.agents.learning import shared_length
from gw_jax.agents.policy import Policy
from gw_jax.agents.random import RandomQuestioner
from gw_jax.agents.sighted import SightedNetwork
from gw_jax.agents.tree import TreeExpert
from gw_jax.agents.words.agents import STRUB, TPG, Family
from gw_jax.agents.words.games import WordOracle, WordScenes
from gw_jax.agents.words.guessers import Guesser
from gw_jax.agents.words.playing import Player, play_words
from gw_jax.agents.words.recorded import Recorded
from gw_jax.agents.words.rewarded import Team, initial_critic, rewarded_training
from gw_jax.agents.words.speech import Transcript, Writer
from gw_jax.agents.words.supervised import initial_words, supervised_training
from gw_jax.answers import bank as questions
from gw_jax.answers import calibration
from gw_jax.answers import fitting as oracle
from gw_jax.answers.bank_stage import SCENES_FOR_USEFULNESS, SEPARATING_CANDIDATES
from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import OracleNetwork, StudentNetwork
from gw_jax.answers.people import PeopleNetwork
from gw_jax.answers.predict import Predictor
from gw_jax.bench.tasks import TASKS
from gw_jax.bench.workload import TEST_COUNTS, Workload
from gw_jax.core.choice import greedy
from gw_jax.core.experts import mixture_of_experts
from gw_jax.core.views import AnswerModel
from gw_jax.runtime import devices
from gw_jax.runtime.tuning import ACCELERATOR, tuned
from gw_jax.training import dagger, epochs, loop, reinforce

# The official split's images and test games. The rest differs between releases, and is rounded up.
TRAIN_SCENES, TEST_GAMES = 46_794, 23_785
TRAIN_ANSWERS, VALID_ANSWERS, VOCABULARY, LONGEST_QUESTION = 600_000, 130_000, 6000, 50
TRAIN_GAMES = 120_000
PIECES = VOCABULARY + 3072


class Job(NamedTuple):
    """Only what `run(*prepare())` compiles is weighed."""

    items: int
    unit: str
    run: Callable[..., Any]
    prepare: Callable[[], tuple] = tuple


def zeros(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    """They take no memory."""
    return np.broadcast_to(np.zeros((), dtype), shape)


def name_of(program: devices.Program, *args: Any) -> str:
    """A map or a dispatch is named after the function that it repeats."""
    return (args[0] if isfunction(args[0]) else program.function).__name__


def traced(job: Job, mesh: Mesh) -> list[tuple[str, Any]]:
    """The job's distinct programs for that mesh, by name, with the accelerator's choices."""
    found = []

    def shape_of(array: Any) -> jax.ShapeDtypeStruct:
        dtype = jax.numpy.result_type(array)
        return jax.ShapeDtypeStruct(np.shape(array), dtype, sharding=devices.everywhere())

    def trace(program: devices.Program, *args: Any) -> Any:
        static, arrays = args[: program.static], args[program.static :]
        found.append(
            (name_of(program, *args), program.trace(*static, *jax.tree.map(shape_of, arrays)))
        )
        return jax.tree.map(lambda x: zeros(*x.shape, dtype=x.dtype), found[-1][1].out_info)

    with (
        mock.patch.multiple(devices, mesh=lambda: mesh, place=np.asarray),
        mock.patch.object(devices.Program, "in_place", trace),
        tuned(ACCELERATOR),
    ):
        prepared = job.prepare()
        found.clear()
        job.run(*prepared)
    return list({id(program.jaxpr): (name, program) for name, program in found}.values())


def objects(count: int) -> Objects:
    return Objects(
        zeros(count, dtype="i4"), zeros(count, 8), zeros(count, 6, 2, dtype="i4"), zeros(count, 10)
    )


def examples(count: int) -> oracle.Examples:
    """No question is asked twice, which is the costliest case."""
    tokens, asked = zeros(count, LONGEST_QUESTION, dtype="i4"), np.arange(count, dtype="i4")
    return oracle.Examples(tokens, asked, objects(count), zeros(count, dtype="i4"))


def tables(scenes: int, bank: int, sampled: bool = False, counts: Any = None) -> gw.Tables:
    counts = np.resize(TEST_COUNTS, scenes) if counts is None else counts
    model = AnswerModel(zeros(counts.sum(), 3, bank), zeros(counts.sum(), bank))
    fixed = gw.FixedAnswers(zeros(counts.sum(), bank, dtype="i1"))
    answerer = gw.SampledAnswers(model.probs) if sampled else fixed
    return gw.Tables.assemble(model, counts, answerer, zeros(scenes, 1000))


def update(training: loop.Training, start: int = 0) -> None:
    training.update(training.state, start, start + 1)


Jobs = Iterator[tuple[str, Job]]


def answer_jobs(config: gw.Config) -> Jobs:
    """Training the answer networks, and filling tables with them."""
    bank, count = config.improved.bank.size, int(np.resize(TEST_COUNTS, TRAIN_SCENES).sum())
    train, valid = examples(TRAIN_ANSWERS), examples(VALID_ANSWERS)
    networks = {
        "oracle": OracleNetwork(VOCABULARY, config.oracle),
        "people": PeopleNetwork(PIECES, config.people),
    }

    def training(network: Any) -> tuple:
        network = network.clone(dtype=config.dtype)
        return (oracle.oracle_training(network, train, valid, chunk=config.chunk),)

    def ensemble(network: Any) -> tuple:
        return network, [
            oracle.initial_oracle(network, train, np.uint32(0))
        ] * config.improved.ensemble

    def table(network: Any, members: list) -> None:
        Predictor.of(network, members, train.tokens[:bank]).model(objects(count))

    def score(network: Any, members: list) -> None:
        valid.score(network.clone(dtype=config.dtype), members[:1])  # after each epoch
        valid.score(network, members)

    for name, network in networks.items():
        trained = partial(ensemble, network)
        yield name, Job(network.sizes.batch, "examples", update, partial(training, network))
        yield f"{name}-scores", Job(VALID_ANSWERS, "examples", score, trained)
        yield f"{name}-table", Job(count * bank, "pairs", table, trained)

    def labels(network: Any, members: list) -> None:
        train.relabelled(network, members[0], 0 if config.answers == "sampled" else None)
        Predictor.of(network, members[:1], train.tokens[:bank]).answers(objects(count))

    yield (
        "oracle-answers",
        Job(count * bank, "pairs", labels, partial(ensemble, networks["oracle"])),
    )

    student = StudentNetwork(bank, config.student.hidden)

    def student_training() -> tuple:
        teacher = tables(TRAIN_SCENES, bank, config.answers == "sampled").answerer
        data = student.clone(dtype=config.dtype), objects(count), teacher, config.student
        return (calibration.student_training(*data, chunk=config.chunk),)

    def student_table(training: loop.Training) -> None:
        Predictor(student, [training.state.params], [None], bank).model(objects(count))

    yield "student", Job(config.student.batch, "objects", update, student_training)
    yield "student-table", Job(count * bank, "pairs", student_table, student_training)


def bank_jobs(config: gw.Config) -> Jobs:
    """Choosing the questions, and calibrating on them."""
    paper, improved = config.paper.bank, config.improved.bank

    def count_q() -> None:
        accepted, block = questions.no_answers(paper.size, paper.sample), questions.BLOCK
        questions.admit(accepted, 0, zeros(paper.sample, block, dtype="i1"), 0)

    def by_gain() -> None:
        few = tables(SCENES_FOR_USEFULNESS, improved.candidates, sampled=True)
        questions.usefulness(few, config.rounds, 0)
        counts = np.resize(TEST_COUNTS[::-1], 2 * SCENES_FOR_USEFULNESS)
        owners, candidates = (
            np.arange(len(counts)).repeat(counts),
            SEPARATING_CANDIDATES * improved.size,
        )
        questions.confused_pairs(zeros(len(owners), improved.size, dtype="i1"), owners)
        answers = zeros(len(owners), candidates, dtype="i1")
        questions.separators(answers, zeros(len(owners), 2, dtype="i4"), improved.size)

    def calibrate() -> None:
        scenes = np.arange(config.calibration_games) % len(TEST_COUNTS)
        valid = tables(len(TEST_COUNTS), improved.size)
        calibration.calibrate(valid, scenes, 0 * scenes, config.rounds, 0)

    yield "bank-count-q", Job(questions.BLOCK, "questions", count_q)
    yield "bank-gain", Job(improved.size, "questions", by_gain)
    yield "calibration", Job(config.calibration_games, "games", calibrate)


def axes(config: gw.Config, recipe: str) -> Axes | None:
    plan = getattr(config, recipe)
    return Axes(zeros(1000), zeros(1000, plan.image_axes)) if plan.network == "sum" else None


def as_learned(config: gw.Config, recipe: str, tables: gw.Tables) -> gw.Tables:
    """With the features that the recipe's blind network reads."""
    on = axes(config, recipe)
    return tables._replace(features=all_coordinates(on, tables.features)) if on else tables


def players(config: gw.Config, recipe: str, tables: gw.Tables, dtype: str) -> dict[str, Any]:
    plan, key = getattr(config, recipe), jax.random.key(0)
    bank, depth = plan.bank.size, max(config.rounds, plan.dagger.rounds)
    nodes = 2 * planning.widest_level(
        config.tree.roots, 3, depth, TRAIN_SCENES * config.tree.targets
    )
    tree = zeros(config.tree.roots, 1000), zeros(nodes, dtype="i4"), zeros(nodes, 3, dtype="i4")
    blind = NETWORKS[plan.network](bank, plan.width, dtype=dtype)
    plain = {
        "random": RandomQuestioner(bank),
        "ige": gw.InformationGainExpert(),
        "tpe": gw.TargetPosteriorExpert(),
        "mixture": mixture_of_experts(plan.dagger.rounds),
        "tree": TreeExpert(planning.Nodes(*tree), bank, depth),
        "policy": Policy.untrained(blind, as_learned(config, recipe, tables), key),
        "sighted": Policy.untrained(SightedNetwork(bank, config.sighted.width), tables, key),
    }
    return {name: q if plan.repeats else gw.NoRepeats(q) for name, q in plain.items()}


def policy_jobs(config: gw.Config) -> Jobs:
    """Training the questioners. The improved recipe's play against sampled answers, the larger."""

    def inputs(recipe: str) -> tuple[gw.Tables, dict[str, Any]]:
        sampled = recipe == "improved" or config.answers == "sampled"
        train = tables(TRAIN_SCENES, getattr(config, recipe).bank.size, sampled)
        return train, players(config, recipe, train, config.dtype)

    def imitation(recipe: str, learner: str, settings: Any) -> tuple:
        train, who = inputs(recipe)
        pair = who[learner], who[settings.teacher]
        train = as_learned(config, recipe, train)
        return (dagger.imitation(*pair, train, settings, chunk=config.chunk),)

    def improvement(recipe: str, learner: str, rounds: int, settings: Any) -> tuple:
        train, who = inputs(recipe)
        train = as_learned(config, recipe, train)
        options = {"chunk": config.chunk, "padded_to": shared_length(rounds, config.rounds)}
        return (reinforce.reinforce_training(who[learner], train, rounds, settings, **options),)

    def plan(train: gw.Tables, _: Any) -> None:
        depth, tree = max(config.rounds, config.improved.dagger.rounds), config.tree
        planning.plan_tree(train, depth, tree.targets, tree.roots)

    paper, improved, sighted = config.paper, config.improved, config.sighted
    for name, recipe, learner, settings in [
        ("dagger", "paper", "policy", paper.dagger),
        ("dagger-ige", "paper", "policy", replace(paper.dagger, teacher="ige")),
        ("dagger-improved", "improved", "policy", improved.dagger),
        ("dagger-sighted", "improved", "sighted", sighted.dagger),
    ]:
        prepare = partial(imitation, recipe, learner, settings)
        scenes = settings.scenes if settings.lesson == "moves" else settings.batch
        yield name, Job(scenes * settings.targets, "games", update, prepare)
    for name, recipe, learner, rounds, settings in [
        ("reinforce", "paper", "policy", min(5, config.rounds), paper.reinforce),
        ("reinforce-longest", "paper", "policy", config.rounds, paper.reinforce),
        ("reinforce-improved", "improved", "policy", config.rounds, improved.reinforce),
        ("reinforce-sighted", "improved", "sighted", config.rounds, sighted.reinforce),
    ]:
        prepare = partial(improvement, recipe, learner, rounds, settings)
        yield name, Job(settings.batch * settings.targets, "games", update, prepare)
    yield (
        "tree",
        Job(TRAIN_SCENES * config.tree.targets, "games", plan, partial(inputs, "improved")),
    )


def play_jobs(config: gw.Config) -> Jobs:
    """The benchmark's IGE, and scoring each questioner."""

    def play(work: Workload, recipe: str, name: str, test: gw.Tables, who: dict) -> None:
        options = {"choose": gw.sample if name == "random" else greedy}
        options["seen"] = test if name == "aqm" else None
        player = who["ige" if name == "aqm" else name]
        if name == "policy" and (on := axes(config, recipe)):
            player = OnAxes(player, on)
        gw.play_games(player, test, *work.hidden, config.rounds, **options)

    def inputs(work: Workload, recipe: str) -> tuple:
        bank, sampled = getattr(config, recipe).bank.size, config.answers == "sampled"
        test = tables(len(work.counts), bank, sampled, work.counts)
        return test, players(config, recipe, test, "float32")

    def job(work: Workload, recipe: str, name: str) -> Job:
        run, prepare = partial(play, work, recipe, name), partial(inputs, work, recipe)
        return Job(work.games * config.rounds, "decisions", run, prepare)

    yield "expert", job(Workload(TASKS["expert"].games), "paper", "ige")
    work = Workload(TEST_GAMES)
    for recipe in config.banked:
        for name in getattr(config, recipe).questioners:
            if name != "dagger":  # it has the policy's program
                yield f"{recipe}-{name}", job(work, recipe, name)


def word_jobs(config: gw.Config) -> Jobs:
    """Training the word-level baselines, and scoring them."""
    words, seed = config.words, np.uint32(0)
    known = min(words.vocabulary, VOCABULARY)

    def recorded(count: int, rounds: int) -> tuple[WordScenes, Recorded]:
        counts, places = np.resize(TEST_COUNTS, TRAIN_SCENES), np.arange(count) % TRAIN_SCENES
        features, first = zeros(TRAIN_SCENES, 1000), np.cumsum(counts) - counts
        said = zeros(count, rounds, words.length, dtype="i4"), zeros(count, rounds, dtype="i4")
        scenes = WordScenes(first, counts, features, objects(int(counts.sum())))
        return scenes, Recorded(places, 0 * places, Transcript(*said))

    def network(family: Family, role: str, dtype: str) -> Any:
        return getattr(family, role)(known, getattr(family.settings(config), role), dtype)

    def supervised(family: Family, role: str) -> None:
        games = (recorded(count, words.history) for count in (TRAIN_GAMES, TEST_GAMES))
        learner = network(family, role, config.dtype)
        training = supervised_training(learner, *games, chunk=config.chunk)
        update(training, training.steps - 1)  # the last is validated

    def players(family: Family, dtype: str) -> tuple[Team, WordScenes, WordOracle]:
        scenes, answering = recorded(1, 1)[0], OracleNetwork(VOCABULARY, config.oracle)
        writer, guesser = (
            kind(each := network(family, role, dtype), initial_words(each, scenes, seed))
            for kind, role in ((Writer, "generator"), (Guesser, "guesser"))
        )
        params = oracle.initial_oracle(answering, examples(1), seed)
        numbers = zeros(known, dtype="i4"), np.int32(0)
        answerer = WordOracle(answering, config.answers == "sampled", params, *numbers)
        return Team(writer, guesser), scenes, answerer

    def rewarded(family: Family) -> tuple:
        inputs = *players(family, config.dtype), family.settings(config).reinforce, words.length
        return (rewarded_training(*inputs, chunk=config.chunk),)

    def play(team: Team, scenes: WordScenes, answerer: WordOracle) -> None:
        hidden = recorded(TEST_GAMES, config.rounds)[1][:2]
        play_words(Player(*team[:2], (), words, 0), scenes, hidden, answerer, config.rounds)

    for family in STRUB, TPG:
        name, settings = family.name, family.settings(config)
        for role in "generator", "guesser":
            batch = getattr(settings, role).batch
            yield f"{name}-{role}", Job(batch, "games", partial(supervised, family, role))
        batch = settings.reinforce.batch
        yield f"{name}-reinforce", Job(batch, "games", update, partial(rewarded, family))
        yield f"words-{name}", Job(TEST_GAMES, "games", play, partial(players, family, "float32"))


def setup_jobs(config: gw.Config) -> Jobs:
    """Making weights and the optimiser's state, and keeping the best."""

    def run() -> None:
        train, seed = tables(TRAIN_SCENES, config.paper.bank.size), np.uint32(0)
        network = OracleNetwork(VOCABULARY, config.oracle)
        best = oracle.oracle_training(network, *[examples(TRAIN_ANSWERS)] * 2).state.extra
        epochs.better_of(best, best)
        calibration.initial_student(
            StudentNetwork(train.questions, config.student.hidden), objects(1), seed
        )
        who = players(config, "paper", train, config.dtype)
        dagger.imitation(who["policy"], who["ige"], train, config.paper.dagger)
        as_learned(config, "improved", train)
        initial_critic(config.words.strub.generator.width, seed)

    yield "setup", Job(1, "run", run)


def jobs(config: gw.Config) -> dict[str, Job]:
    kinds = setup_jobs, answer_jobs, bank_jobs, policy_jobs, play_jobs, word_jobs
    return {name: job for kind in kinds for name, job in kind(config)}
