"""Games played by a run's questioner, with the belief after each answer, as official records."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from gw_jax.core.arena import beliefs_and_guesses
from gw_jax.core.tables import Tables
from gw_jax.data.export import game_records, write_records
from gw_jax.data.packed import STATUSES, Games
from gw_jax.errors import InputError
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, play_agent, score_key
from gw_jax.settings.departures import departures
from gw_jax.stages.keys import seed_for

GameJson = dict[str, Any]


def _dialogues(
    run: Run, entry: Entry, tables: Tables, games: Games, rounds: int, chosen: list[int] | slice
) -> list[np.ndarray]:
    """The questions and answers that were scored or, if those are not stored, fresh ones."""
    agent, setup = run.agent(entry.questioner), run.setup(entry.recipe, entry.oracle)
    same_player = rounds == run.config.rounds or not agent.by_length(setup)
    if same_player and run.store.has(key := score_key(run, entry)):
        _, questions, answers = run.store.read(key)
        if questions is not None and answers is not None:
            return [questions[chosen, :rounds], answers[chosen, :rounds]]
    return [x[:, :rounds] for x in play_agent(agent, setup, run.store, tables, games, rounds)[:2]]


def played_records(
    run: Run,
    entry: Entry,
    tables: Tables,
    games: Games,
    rounds: int,
    chosen: list[int] | slice = slice(None),
) -> Iterator[GameJson]:
    """The `chosen` games of the entry's split, which `games` holds, played for that many rounds."""
    questions, answers = _dialogues(run, entry, tables, games, rounds, chosen)
    seed = seed_for(run.config, "ties")
    beliefs_by_game, guessed = beliefs_and_guesses(tables, games.scene, questions, answers, seed)
    won = guessed == games.target
    played = replace(
        games,
        status=np.where(won, STATUSES.index("success"), STATUSES.index("failure")),
        offsets=np.arange(len(games) + 1) * rounds,
        questions=questions.ravel(),
        answers=answers.ravel(),
        texts=run.bank(entry.recipe),
    )
    player = entry._asdict() | {"data": run.manifest.data}
    if entry.questioner in run.own:
        player["label"] = run.agent(entry.questioner).label
    if entry.recipe == "paper":
        player["departures"] = departures(run.config)
    for record, guess, beliefs in zip(game_records(played), guessed, beliefs_by_game, strict=True):
        yield _with_beliefs(record, int(guess), beliefs) | {"played_by": player}


def _with_beliefs(
    record: GameJson, guess: int, beliefs: Float[np.ndarray, "rounds objects"]
) -> GameJson:
    """Named as in the games that the reference code generates."""
    objects, after = record["objects"], beliefs.astype(np.float64).round(6).tolist()
    return record | {
        "image": record["image"] | {"coco_url": ""},
        "objects": [item | {"segment": []} for item in objects],
        "qas": [qa | {"id": turn, "p": after[turn]} for turn, qa in enumerate(record["qas"])],
        "guess_object_id": objects[guess]["id"],
        "posterior": after[-1],
    }


def export_games(
    run: Run,
    path: Path,
    recipe: str | None = None,
    questioner: str | None = None,
    setting: str | None = None,
    rounds: int | None = None,
) -> Entry:
    """Play the split that the run reports on, and write it as `.jsonl` or `.jsonl.gz`."""
    config, recipe = run.config, recipe or run.config.recipes[-1]
    plan, rounds = config.plan(recipe), config.rounds if rounds is None else rounds
    if not 1 <= rounds <= config.rounds:
        raise InputError(f"--rounds must be from 1 to the run's {config.rounds}, not {rounds}")
    questioner = questioner or ("policy" if "policy" in plan.questioners else "ige")
    entry = Entry(recipe, questioner, setting or plan.settings[0], "oracle", config.split)
    split = run.split(config.split)
    tables = run.tables(recipe, split, entry.oracle)
    write_records(path, played_records(run, entry, tables, split.games, rounds))
    return entry
