"""Time gw_jax beside PyTorch and pymdp, on the same arrays, and check that they agree.

Needs `pip install ".[peers]"`. Prints a JSON line for each comparison. PyTorch is given its
best chunk size, found by a search, both eager and compiled, and on a GPU as one CUDA graph.
"""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch_peers
import torch_words
import tyro
from torch.nn.functional import normalize
from torch_peers import Mode
from tyro.conf import arg

import gw_jax as gw
from gw_jax.agents.words.agents import STRUB, word_oracle
from gw_jax.agents.words.games import WordOracle, WordScenes
from gw_jax.agents.words.playing import guesser_posteriors
from gw_jax.agents.words.rewarded import Team, rewarded_training
from gw_jax.agents.words.speech import Transcript, recite
from gw_jax.answers.fitting import Examples, initial_oracle, oracle_training
from gw_jax.answers.networks import OracleNetwork
from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.bench import measure, reference
from gw_jax.bench.tasks import TASKS, Job, steady, table_inputs, untrained_policy, world_examples
from gw_jax.bench.workload import PLAY_ROUNDS, Workload
from gw_jax.cli.machine import Machine
from gw_jax.core.choice import scripted
from gw_jax.core.sizes import padded_sizes, scenes_at_once
from gw_jax.data.corpus import load_corpus
from gw_jax.data.subset import take_games
from gw_jax.data.wording import question_counts
from gw_jax.runtime.parallel import map_items
from gw_jax.runtime.progress import say
from gw_jax.runtime.tuning import ACCELERATOR
from gw_jax.settings.answers import Oracle
from gw_jax.training.loop import fit

Task = Literal["expert", "tpe", "reinforce", "dagger", "table", "pymdp", "oracle", "words"]
TRAINING = ("reinforce", "dagger")
ON_GPU = torch.cuda.is_available()
TOLERANCE = 5e-3 if ON_GPU else 1e-4
CONTENDER = 0.7  # of the best rate so far; a setting that is slower is timed only once
FINALISTS, TURNS = 3, 7


@dataclass(frozen=True)
class Options:
    only: tuple[Task, ...] = get_args(Task)
    sweep: bool = False
    """Visit every point of `gw-jax bench --sweep`."""
    compile: bool = True
    """Also try torch.compile, which needs a C++ compiler and a minute or so for each point."""
    data: Path | None = None
    """The corpus that the oracles train on. Default: the generated world."""
    epochs: int = 3
    words: Path | None = None
    """A run of the words recipe, whose `strub` and scenes are used. Default: a quick one."""
    games: int | None = None
    """This and the next three are those of `gw-jax bench`."""
    scenes: int | None = None
    width: int = 256
    dtype: Literal["float32", "bfloat16"] = "float32"
    machine: Annotated[Machine, arg(name="")] = Machine()


def seconds(run: Callable[[], Any]) -> float:
    return measure.seconds(lambda: (run(), ON_GPU and torch.cuda.synchronize()))


def modes(compiled: bool, graphed: bool = ON_GPU) -> dict[str, Mode]:
    """A graph only spares launches, so compiled code is not tried without one where it can be."""
    ways = {"eager": Mode()} | ({"graph": Mode(graphed=True)} if graphed else {})
    name = "compiled graph" if graphed else "compiled"
    return ways | ({name: Mode(True, graphed)} if compiled else {})


def forms(task: str, work: Workload, mode: Mode) -> Iterator[tuple[str, Callable, int, int]]:
    """PyTorch's ways of doing a task: a builder for any chunk, a first chunk, and the largest."""
    if task in TRAINING:
        build = partial(torch_peers.training, task, work, untrained_policy(work).params, mode)
        scenes, _, updates = work.batch  # DAgger can collect for all its updates at once
        yield "scenes", build, 16_384 if ON_GPU else 128, scenes * updates ** (task == "dagger")
    elif task == "table":
        inputs, pairs = table_inputs(work)[1:], 2**22 if ON_GPU else 6400
        build, objects = partial(torch_peers.table, *inputs, mode), len(inputs[2].categories)
        yield "objects", build, max(1, pairs // work.questions), objects
    else:
        large = work.questions * work.counts.mean() > 3000  # twice the usual scene's table
        first = 65_536 if ON_GPU else 32 if large else 256
        for most in (1, ACCELERATOR.games_per_scene) if task == "expert" else (1,):
            build = partial(torch_peers.expert, task, work, mode, most=most)
            yield f"rows of up to {most} games", build, first, work.games
        if task == "expert" and mode.compiled and work.counts.max() <= 20:
            build = partial(torch_peers.expert, task, work, mode, most=1, fused=True)
            yield "term by term", build, first, work.games


def climb(rate: Callable[[int], float], first: int, largest: int) -> None:
    """Double and halve the chunk until two sizes on each side of the best have been tried."""
    first = min(first, largest)
    ladder = sorted({min(largest, max(1, int(first * 2.0**power))) for power in range(-20, 20)})
    rates, wanted = {}, [first]
    while wanted:
        rates |= {chunk: rate(chunk) for chunk in wanted}
        top = ladder.index(max(rates, key=rates.get))
        wanted = [chunk for chunk in ladder[max(0, top - 2) : top + 3] if chunk not in rates]


def disagreement(task: str, work: Workload, ours: Any, theirs: Any) -> float:
    if task == "table":
        return float(np.abs(np.asarray(ours.probs) - theirs[:, :3].cpu().numpy()).max())
    if task in TRAINING:  # the two draw other games, so compare the networks
        policy, script = untrained_policy(work), np.arange(5) % work.questions
        game = work.tables.game(0, 0, int(work.counts[0]))
        logits = gw.play(policy, game, jax.random.key(0), 5, scripted(jnp.asarray(script))).logits
        inputs = work.features[:1], game.answerer.answers[None, None], script[None, None]
        peer = torch_peers.Policy(policy.params)(*map(torch_peers.tensor, inputs))[0]
        return float(np.abs(jax.nn.log_softmax(logits) - peer.detach().cpu().numpy()[0, 0]).max())
    # Once scores saturate, their argmax is rounding noise, so compare what the questions score.
    score = reference.target_posterior if task == "tpe" else reference.information_gain
    gaps = []
    for scene, target, questions in list(zip(*work.hidden, theirs, strict=True))[:32]:
        probs = work.scene_probs(scene)
        answers = probs[target].argmax(axis=0)[questions]
        gaps.append(reference.regret(score, probs, target, questions, answers))
    return max(gaps)


def warm_seconds(run: Callable) -> float:
    """Once the other's threads are asleep. A brief job is repeated, so that it is timed warm."""
    time.sleep(0.05)
    times = [seconds(run)]
    while sum(times) < 0.05:
        times.append(seconds(run))
    return statistics.median(times)


def race(amount: int, ours: Callable, *theirs: Callable) -> dict[str, float]:
    """Median rates, ours and their best, taking turns: a shared machine's speed comes in bursts."""
    times = [[warm_seconds(run) for run in (ours, *theirs)] for _ in range(TURNS)]
    own, *peers = amount / np.median(times, axis=0)
    return {"gw_jax": own, "peer": max(peers), "ratio": own / max(peers)}


def against_torch(task: str, work: Workload, compiled: bool) -> dict[str, Any]:
    job = TASKS[task].build(work)
    gap = partial(disagreement, task, work, job.run())
    return against_best(task, job, partial(forms, task, work), gap, compiled)


def against_best(
    task: str, job: Job, forms: Callable, distance: Callable[[Any], float], compiled: bool
) -> dict[str, Any]:
    """`distance` says how far a result of PyTorch's is from ours."""
    tried, finalists = {}, {}

    def rate(form: str, build: Callable, chunk: int) -> float:
        name, run = f"{form}, {chunk} at once", build(chunk)
        gap = distance(run())
        assert gap < TOLERANCE, f"{task}: PyTorch ({name}) is {gap} away"
        tried[name] = job.amount / warm_seconds(run)
        if tried[name] > CONTENDER * max(tried.values()):
            times = measure.repeated(partial(seconds, run), 0.5)
            tried[name] = job.amount / statistics.median(times)
        finalists[name] = run
        if len(finalists) > FINALISTS:
            del finalists[min(finalists, key=tried.get)]
        say(f"{task}: PyTorch, {name}: {tried[name]:,.0f} a second")
        return tried[name]

    for name, mode in modes(compiled).items():
        torch.compiler.reset()
        for form, build, first, largest in forms(mode):
            climb(partial(rate, f"{name}, {form}", build), first, largest)
    for run in finalists.values():
        run()  # a later mode may have dropped its compiled code
    return race(job.amount, job.run, *finalists.values()) | {"tried": tried}


def words_disagreement(run: gw.Run, team: Team, oracle: WordOracle) -> float:
    """The two draw other words, so compare the three networks on games that gw_jax played."""
    few, rounds = take_games(run.split(), range(32)), run.config.words.strub.reinforce.rounds
    said = Transcript(*run.agent("strub").play(run.setup("words"), run.store, few, rounds)[:2])
    scenes, tensor = WordScenes.of(few), torch_peers.tensor
    notes = jax.vmap(recite, (None, 0, 0))(team.writer, gw.Observation(scenes.features), said)
    beliefs = guesser_posteriors(team.guesser, scenes, few.games.scene, said)[:, -1]

    peer = torch_words.Games(team, scenes, oracle)
    tokens, heard, written = torch_words.joined(*map(tensor, said), peer.writer.words)
    log_probs = peer.writer.recite(peer.writer.image(normalize(peer.features)), tokens, written)[1]
    pairs = (
        (np.asarray(notes.log_probs)[np.asarray(notes.chosen)], log_probs.detach()),
        (beliefs, peer.scores(tensor(few.games.scene), tokens, heard).softmax(1)),
        (
            said.answers[:, 0],
            peer.answer(tensor(said.questions[:, 0]), tensor(few.games.target_rows)),
        ),
    )
    return max(float(np.abs(ours - theirs.cpu().numpy()).max()) for ours, theirs in pairs)


def words(run: gw.Run, options: Options) -> dict[str, Any]:
    """Strub's REINFORCE from trained weights, since its questions' lengths decide the work."""
    settings, team = run.config.words.strub.reinforce, STRUB.team(run.store, rewarded=True)
    settings = replace(
        settings, batch=options.games or settings.batch, steps=10, learning_rate=1e-9
    )
    rest = WordScenes.of(run.split()), word_oracle(run.store), settings, run.config.words.length
    training = rewarded_training(team, *rest)
    team, job = jax.device_get(training.state.params), steady(training, settings.batch)
    job.run()

    def forms(mode: Mode) -> Iterator[tuple[str, Callable, int, int]]:
        for shrinks, recites in product((False, True)[: 2 - mode.graphed], repeat=2):
            name = (
                f"{'shrinking' if shrinks else 'masked'}, {'two passes' if recites else 'one pass'}"
            )
            build = partial(torch_words.training, (team, *rest), mode, shrinks, recites)
            yield name, build, settings.batch, settings.batch

    gap = words_disagreement(run, team, rest[1])
    return against_best("words", job, forms, lambda _: gap, options.compile)


def pymdp_game(size: int, tables: gw.Tables, hidden: tuple) -> jax.Array:
    """IGE scored by pymdp, with a modality for each question."""
    from pymdp.control import compute_info_gain  # no other comparison needs it

    game = tables.deal(*hidden, size)
    likelihoods = game.scene.model.probs.transpose(2, 1, 0)

    def gain(belief: jax.Array, likelihood: jax.Array) -> jax.Array:
        return compute_info_gain([belief], [likelihood @ belief], [likelihood], [[0]])

    def one_round(belief: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        belief /= belief.sum()
        question = jax.vmap(gain, (None, 0))(belief, likelihoods).argmax()
        return belief * likelihoods[question, game.answerer.answers[question]], question

    return jax.lax.scan(one_round, game.scene.present.astype(float), length=PLAY_ROUNDS)[1]


def against_pymdp(work: Workload) -> Iterator[dict[str, Any]]:
    """pymdp under jit and vmap as it comes, then with gw_jax's size groups, chunks and devices."""
    scenes, targets = work.hidden
    sizes = padded_sizes(work.counts[scenes], work.games * PLAY_ROUNDS)
    local = jax.device_put(jax.device_get(work.tables))

    @jax.jit
    def mapped(tables: gw.Tables, hidden: tuple) -> jax.Array:
        one_game = partial(pymdp_game, int(sizes.max()), tables)
        return jax.lax.map(one_game, hidden, batch_size=8000 if ON_GPU else 240)

    def grouped() -> np.ndarray:
        asked = np.empty((work.games, PLAY_ROUNDS), int)
        for size in np.unique(sizes).tolist():
            group, chunk = sizes == size, scenes_at_once(work.tables, size)
            hidden = scenes[group], targets[group]
            asked[group] = map_items(pymdp_game, size, work.tables, hidden, chunk)
        return asked

    job = TASKS["expert"].build(work)
    job.run()
    for name, run in {"vmap": partial(mapped, local, work.hidden), "grouped": grouped}.items():
        assert disagreement("expert", work, None, np.asarray(run())) < TOLERANCE
        yield {"as": name} | race(job.amount, job.run, run)


class Clock:
    """When each validation loss was reached. It also serves as gw_jax's training monitor."""

    def __init__(self) -> None:
        self.start, self.reached = time.perf_counter(), []

    def note(self, loss: float) -> None:
        self.reached.append((time.perf_counter() - self.start, loss))

    def begin(self, state: Any, steps: int) -> Any:
        return state

    def pause(self, step: int, state: Any) -> None:
        pass

    def record(self, step: int, metrics: dict[str, float]) -> None:
        if "valid_loss" in metrics:
            self.note(metrics["valid_loss"])


def oracles(options: Options) -> dict[str, Any]:
    """Seconds to a validation loss that both reach, from the same weights; compilation counts."""
    if options.data:
        corpus = load_corpus(options.data, image_features=False)
        vocabulary = Vocabulary.of(question_counts(corpus.train.games), 3)
        train, valid = (
            Examples.of(s.games, vocabulary, True) for s in (corpus.train, corpus.valid)
        )
        words = len(vocabulary)
    else:
        examples, words = world_examples()
        train, valid = map(examples.take, np.s_[5000:, :5000])
    network = OracleNetwork(words, replace(Oracle(), epochs=options.epochs))
    params = initial_oracle(network, train, np.uint32(0))
    clocks = {"gw_jax": Clock()}
    fit(oracle_training(network, train, valid), clocks["gw_jax"])
    for name, mode in modes(options.compile, graphed=False).items():
        with torch.compiler.config.patch(force_disable_caches=True):  # as gw_jax's cache is
            clocks[name] = Clock()
            torch_peers.train_oracle(params, network.sizes, train, valid, mode, clocks[name].note)
    curves = {name: clock.reached for name, clock in clocks.items()}
    goal = max(min(loss for _, loss in curve) for curve in curves.values())
    own, *peers = (next(t for t, loss in curve if loss <= goal) for curve in curves.values())
    return {
        "valid_loss": goal,
        "gw_jax_seconds": own,
        "peer_seconds": min(peers),
        "ratio": min(peers) / own,
        "curves": curves,
    }


def compare(options: Options) -> None:
    jax.config.update("jax_enable_compilation_cache", False)
    torch.set_float32_matmul_precision("high" if ON_GPU else "highest")  # TF32, even for experts
    torch._dynamo.config.recompile_limit = 256  # each size and chunk is compiled for
    torch._dynamo.config.fail_on_recompile_limit_hit = True  # else it would quietly run eager
    for task in options.only:
        if task == "oracle":
            print(json.dumps({"task": task} | oracles(options)), flush=True)
        elif task == "words":
            with TemporaryDirectory() as folder:
                quick = gw.preset("quick", recipe="words", words={"questioners": ["strub"]})
                run = gw.load_run(options.words) if options.words else gw.reproduce(quick, folder)
                print(json.dumps({"task": task} | words(run, options)), flush=True)
        elif task == "pymdp":
            for row in against_pymdp(Workload(24_000)):
                print(json.dumps({"task": task} | row), flush=True)
        else:
            sizes = {"scenes": options.scenes, "width": options.width, "dtype": options.dtype}
            base = Workload(options.games or TASKS[task].games, **sizes)
            for work in measure.points(TASKS[task], base, options.sweep):
                point = {"task": task} | {axis: getattr(work, axis) for axis in measure.SWEEP}
                print(json.dumps(point | against_torch(task, work, options.compile)), flush=True)


if __name__ == "__main__":
    options = tyro.cli(Options, description=__doc__)
    with options.machine.ready():
        compare(options)
