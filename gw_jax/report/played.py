"""The games that a run scored, as official records."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gw_jax.data.export import keyed, write_records
from gw_jax.errors import InputError
from gw_jax.experiment.dialogues import GameJson, played_records
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, score_key
from gw_jax.experiment.venues import Venue, venue_of


def _dialogues(
    run: Run, entry: Entry, venue: Venue, rounds: int, chosen: list[int] | slice
) -> Sequence[np.ndarray]:
    """The questions and answers that were scored or, if those are not stored, fresh ones."""
    agent = run.agent(entry.questioner)
    same_player = rounds == run.config.rounds or not agent.by_length(venue.setup)
    if same_player and run.store.has(key := score_key(run, entry)):
        _, questions, answers = run.store.read(key)
        if questions is not None and answers is not None:
            return questions[chosen, :rounds], answers[chosen, :rounds]
    return venue.play(agent, rounds)[:2]


def scored_records(
    run: Run,
    entry: Entry,
    venue: Venue,
    rounds: int,
    chosen: list[int] | slice = slice(None),
) -> Iterator[GameJson]:
    """The `chosen` games of the entry's split, which the venue has, played for that many rounds."""
    said = _dialogues(run, entry, venue, rounds, chosen)
    return played_records(run, entry, venue.games, venue, venue.games.scene, said)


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
    config, recipe = run.config, recipe or run.recipe_of(questioner)
    plan, rounds = config.lineup(recipe), config.rounds if rounds is None else rounds
    if not 1 <= rounds <= config.rounds:
        raise InputError(f"--rounds must be from 1 to the run's {config.rounds}, not {rounds}")
    usual = "ige" if recipe in config.banked else plan.questioners[-1]
    questioner = questioner or ("policy" if "policy" in plan.questioners else usual)
    if recipe == "words" and questioner not in plan.questioners:
        raise InputError(f"the words recipe has {', '.join(plan.questioners)}, not {questioner!r}")
    entry = Entry(recipe, questioner, setting or plan.settings[0], "oracle", config.split)
    venue = venue_of(run, run.setup(recipe, entry.oracle), run.split(config.split))
    records = scored_records(run, entry, venue, rounds)
    write_records(path, map(keyed, records) if layout == "keyed" else records)
    return entry
