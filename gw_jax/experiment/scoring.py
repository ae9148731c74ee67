"""Playing an agent on recorded targets, and the stages that keep how it went."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gw_jax.agents.agent import Agent, Setup, questioner_of
from gw_jax.agents.words.agents import LEXICON, Family, WordAgent, families
from gw_jax.answers.fitting import Examples
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import (
    TRUE_ORACLE,
    VOCABULARY,
    answer_model,
    answer_network,
    held_tables,
    member_keys,
    members,
    model_needs,
    people_recipe,
    reader,
    reader_keys,
)
from gw_jax.answers.stages import oracle_keys
from gw_jax.core.arena import Outcomes, play_games
from gw_jax.core.choice import greedy, sample
from gw_jax.core.tables import Tables
from gw_jax.data.packed import Games, Scenes, Split
from gw_jax.errors import InputError
from gw_jax.experiment.run import Run
from gw_jax.settings.config import Config
from gw_jax.stages.keys import Arrays, StageKey, Store, fields_of, seed_for
from gw_jax.stages.stage import Stage, Work


class Entry(NamedTuple):
    """Whose scores these are."""

    recipe: str
    questioner: str
    oracle: str
    answerer: str
    split: str


class Played(NamedTuple):
    """Each game's success at each length, and what was said at the longest."""

    success: Float[np.ndarray, "games rounds"]
    questions: Int[np.ndarray, "games rounds *words"] | None = None  # format 1 kept no dialogues
    answers: Int[np.ndarray, "games rounds"] | None = None


def play_agent(
    agent: Agent,
    setup: Setup,
    store: Store,
    tables: Tables,
    games: Games,
    rounds: int,
    seen: Tables | None = None,
) -> Outcomes:
    """The games at full length, by the agent's questioner for `rounds`."""
    if agent.needs_detections and seen is None:
        raise InputError(f"{agent.name} plays only in `reproduce --detections FILE`")
    return play_games(
        questioner_of(agent, setup, store, rounds), tables, games.scene, games.target,
        setup.config.rounds, choose=sample if agent.samples else greedy,
        seed=seed_for(setup.config, "scoring"), seen=seen,
    )  # fmt: skip


def play_each_length(play: Callable[[int], Outcomes], by_length: bool, longest: int) -> Played:
    """The success at each length is that of the questioner meant for it."""
    questions, answers, success = play(longest)
    if by_length:
        shorter = [play(t).success[:, t - 1] for t in range(1, longest)]
        success = np.stack([*shorter, success[:, -1]], axis=1)
    return Played(success, questions, answers)


def score_key(run: Run, entry: Entry) -> StageKey[Played]:
    tag = run.detections_tag if run.agent(entry.questioner).needs_detections else None
    kind = f"scores-{entry.split}-{entry.questioner}"
    return StageKey(entry.recipe, kind, entry.oracle, tag, fields_of(Played))


def score_stage(run: Run, entry: Entry, split: Split, detections: Scenes | None) -> Stage[Played]:
    """The entry's games against the run's own oracle."""
    agent, setup = run.agent(entry.questioner), run.setup(entry.recipe, entry.oracle)
    trained = [stage.key for stage in agent.stages(setup)]
    if isinstance(agent, WordAgent):
        play = partial(_score_words, agent, setup, split)
        return Stage(score_key(run, entry), (VOCABULARY, TRUE_ORACLE, *trained), play)
    model = model_needs(run.config, entry.recipe, entry.oracle)
    needs: tuple[StageKey, ...] = VOCABULARY, TRUE_ORACLE, *model, *trained
    boxes = detections if agent.needs_detections else None
    return Stage(score_key(run, entry), needs, partial(_score, agent, setup, split, boxes))


def _score(agent: Agent, setup: Setup, split: Split, boxes: Scenes | None, work: Work) -> Played:
    tables = held_tables(work, setup.recipe, setup.setting, split, by_oracle=True)
    seen = None if boxes is None else _detected_tables(setup, work, boxes, tables)
    play = partial(play_agent, agent, setup, work, tables, split.games, seen=seen)
    return play_each_length(play, agent.by_length(setup), setup.config.rounds)


def _score_words(agent: WordAgent, setup: Setup, split: Split, work: Work) -> Played:
    questions, answers, success = agent.play(setup, work, split, setup.config.rounds)
    return Played(success, questions, answers)


def _detected_tables(setup: Setup, store: Store, detections: Scenes, tables: Tables) -> Tables:
    """What AQM is shown. An image with no detection is shown as one object that fills it."""
    empty = np.flatnonzero(detections.counts == 0)
    at, counts = detections.offsets[empty], np.maximum(detections.counts, 1)
    whole = np.pad(detections.image_sizes[empty], ((0, 0), (2, 0)))
    scenes = Scenes(
        detections.image_ids,
        detections.image_sizes,
        detections.file_names,
        np.append(0, np.cumsum(counts)),
        np.insert(detections.object_ids, at, -1),
        np.insert(detections.categories, at, 0),
        np.insert(detections.boxes, at, whole, axis=0),
    )
    model = answer_model(store, setup.recipe, setup.setting, Objects.of(scenes))
    return Tables.assemble(model, counts, tables.answerer)


def accuracy_stages(config: Config, split: Split) -> Iterator[Stage[Arrays]]:
    """Each answer model's accuracy on the recorded answers of the successful games."""
    settings = dict.fromkeys(str(key.setting) for key in oracle_keys(config))
    for setting in settings if split.games.successful[split.games.owners].any() else ():
        recipe = people_recipe(config) if setting == "people" else None
        needs = *reader_keys(config, setting), *member_keys(config, setting, recipe)
        key: StageKey[Arrays] = StageKey(None, f"oracle-scores-{config.split}", setting)
        yield Stage(key, needs, partial(_accuracy, setting, recipe, split))


def _accuracy(setting: str, recipe: str | None, split: Split, work: Work) -> Arrays:
    examples = Examples.of(split.games, reader(work, setting), successful_only=True)
    scores = examples.score(answer_network(work, setting), members(work, setting, recipe))
    return {"accuracy": np.float32(scores["accuracy"])}


def guesser_stages(config: Config, split: Split) -> dict[str, Stage[Arrays]]:
    """Each supervised guesser's success on the recorded dialogues of the successful games."""
    return {
        family.name: Stage(
            family.key(f"guesser-scores-{config.split}"),
            (LEXICON, family.key("guesser")),
            partial(_guesser_accuracy, family, split),
        )
        for family in (families(config) if split.games.successful.any() else ())
    }


def _guesser_accuracy(family: Family, split: Split, work: Work) -> Arrays:
    won = family.recorded_successes(work, split.games)
    return {"accuracy": won[split.games.successful].mean()}
