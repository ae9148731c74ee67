"""A rough estimate of the memory that a run needs, so that one that cannot fit never starts."""

from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from typing import Any

from gw_jax.agents.agent import Agent, Setup
from gw_jax.answers.predict import MODEL_BYTES
from gw_jax.data.packed import Corpus, Split
from gw_jax.errors import InputError
from gw_jax.experiment.roster import players, setups
from gw_jax.runtime.hosts import device_bytes, table_room
from gw_jax.runtime.resources import host_bytes
from gw_jax.runtime.tuning import on_cpu
from gw_jax.settings.config import Config
from gw_jax.training.memory import Needs, activation_bytes, weight_bytes

_LSTM_STEPS = 14  # words in a longish question
_PIECES = 10_000  # words, pairs and spellings
_LIBRARY_BYTES = 1_500_000_000  # Python, the compiler and what it has compiled
_CORPUS_COPIES = 3  # with the examples and the subsets that are made of it


def _oracle_needs(config: Config, name: str) -> Needs:
    sizes = getattr(config, name)
    if name == "people" and sizes.encoder == "pieces":
        return {
            "--people.embedding": weight_bytes(_PIECES * sizes.embedding),
            "--people.hidden": weight_bytes(5 * sizes.hidden**2),
        }
    weights = 4 * sizes.lstm * (sizes.lstm + sizes.embedding) + 2 * sizes.hidden * sizes.lstm
    widest = "lstm" if sizes.lstm >= sizes.hidden else "hidden"
    return {
        f"--{name}.{widest}": weight_bytes(weights),
        "--chunk": activation_bytes(_LSTM_STEPS * 10 * sizes.lstm, sizes.batch, config.chunk),
    }


def _recipe_needs(setup: Setup, train: Split, own: Sequence[Agent]) -> Iterator[Needs]:
    config, tables = setup.config, _table_needs(setup, train) if setup.banked else {}
    yield tables
    if setup.banked and setup.plan.calibrated:
        weights = config.student.hidden * (config.student.hidden + 3 * setup.questions)
        yield {"--student.hidden": weight_bytes(weights)}
    for agent in players(setup, own):
        yield from (tables | needs for needs in agent.memory(setup, train))


def _table_needs(setup: Setup, train: Split) -> Needs:
    pairs = len(train.games.scenes.categories) * setup.questions
    model_and_answerer = MODEL_BYTES, MODEL_BYTES if setup.config.answers == "sampled" else 1
    held = sum(size * pairs for size in model_and_answerer if size * pairs <= table_room())
    return {f"--{setup.recipe}.bank.size": held + train.features.nbytes}


def _bytes(value: Any) -> int:
    if is_dataclass(value):
        return sum(map(_bytes, vars(value).values()))
    return getattr(value, "nbytes", 0)


def check_fits(config: Config, corpus: Corpus, own: Sequence[Agent]) -> None:
    stages = [_oracle_needs(config, name) for name in ("oracle", "people")]
    stages += [needs for each in setups(config) for needs in _recipe_needs(each, corpus.train, own)]
    parts = max(stages, key=lambda parts: sum(parts.values()))
    needed, remedy = sum(parts.values()), f"lower {max(parts, key=parts.__getitem__)}"
    resident = _LIBRARY_BYTES + _CORPUS_COPIES * _bytes(corpus)
    _check("the host", resident, host_bytes(), "ask for more memory")
    if on_cpu():
        _check("the host", resident + needed, host_bytes(), remedy)
    else:
        _check("each device", needed, device_bytes(), remedy)


def _check(where: str, needed: int, available: int, remedy: str) -> None:
    if needed > available:
        raise InputError(
            f"these settings need about {needed / 1e9:,.1f} GB on {where}, and there are "
            f"{available / 1e9:,.1f} GB: {remedy}"
        )
