"""Played games as official records, with the belief after each answer, and which ones to show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from gw_jax.agents import BUILT_IN
from gw_jax.data.export import game_records
from gw_jax.data.packed import STATUSES, Games, ranges
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry
from gw_jax.experiment.venues import Venue
from gw_jax.settings.departures import departures
from gw_jax.stages.keys import seed_for

GameJson = dict[str, Any]
_READABLE = 6  # objects: enough to need a dialogue, few enough to tell apart in a thumbnail


def played_records(
    run: Run,
    entry: Entry,
    games: Games,
    venue: Venue,
    scenes: Int[np.ndarray, " games"],
    said: Sequence[np.ndarray],
) -> Iterator[GameJson]:
    """The games with those questions and answers. `scenes` gives their places in the venue."""
    replayed = venue.replay(run.agent(entry.questioner), scenes, said, seed_for(run.config, "ties"))
    beliefs_by_game, guessed, questions, texts = replayed
    won, turns = guessed == games.target, ranges(replayed.lengths)
    played = replace(
        games,
        status=np.where(won, STATUSES.index("success"), STATUSES.index("failure")),
        offsets=np.append(0, np.cumsum(replayed.lengths)),
        questions=questions[turns],
        answers=said[1][turns],
        texts=texts,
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


def pairs[T](named: Mapping[str, T]) -> Iterator[list[T]]:
    """The first two of our agents, and then the first beside each of the user's."""
    ours = [named[n] for n, agent in BUILT_IN.items() if n in named and not agent.needs_detections]
    if ours:
        yield ours[:2]
    yield from ([*ours[:1], each] for name, each in named.items() if name not in BUILT_IN)


def telling_games(
    games: Games,
    successes: Sequence[np.ndarray],
    preferred: Bool[np.ndarray, " games"] | None = None,
) -> list[int]:
    """A game for each way that some questioners win and lose, those in which they differ first."""
    won = np.stack(successes, axis=1)
    tied = ~np.isin(won, (0, 1)).all(axis=1)  # such a game is shown only for want of others
    plain = np.zeros(len(games), bool) if preferred is None else ~preferred
    candidates = np.lexsort((abs(games.scenes.counts[games.scene] - _READABLE), plain, tied))
    outcomes, first = np.unique(won[candidates] == 1, axis=0, return_index=True)
    alike = outcomes.all(axis=1) | ~outcomes.any(axis=1)
    return candidates[first[np.lexsort((-outcomes.sum(axis=1), alike))]].tolist()
