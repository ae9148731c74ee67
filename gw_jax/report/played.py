"""The games that a run scored, as official records."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gw_jax.core.tables import Tables
from gw_jax.data.export import keyed, write_records
from gw_jax.data.packed import Games
from gw_jax.errors import InputError
from gw_jax.experiment.dialogues import GameJson, played_records
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, play_agent, score_key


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


def scored_records(
    run: Run,
    entry: Entry,
    tables: Tables,
    games: Games,
    rounds: int,
    chosen: list[int] | slice = slice(None),
) -> Iterator[GameJson]:
    """The `chosen` games of the entry's split, which `games` holds, played for that many rounds."""
    said = _dialogues(run, entry, tables, games, rounds, chosen)
    return played_records(run, entry, games, tables, games.scene, *said)


def export_games(
    run: Run,
    path: Path,
    recipe: str | None = None,
    questioner: str | None = None,
    setting: str | None = None,
    rounds: int | None = None,
    layout: str = "list",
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
    records = scored_records(run, entry, tables, split.games, rounds)
    write_records(path, map(keyed, records) if layout == "keyed" else records)
    return entry
