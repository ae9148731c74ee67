"""The rows that report how each questioner did, and the paired differences between them."""

from typing import Any

import numpy as np
from jaxtyping import Float

from gw_jax.agents.experts import IgeAgent
from gw_jax.agents.words.recorded import asked_and_repeated
from gw_jax.data.packed import Games
from gw_jax.experiment.intervals import bootstrap
from gw_jax.experiment.manifest import FORMAT
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry
from gw_jax.settings.config import Config
from gw_jax.settings.departures import departures

Scores = dict[Entry, Float[np.ndarray, "games rounds"]]


def described(run: Run, entry: Entry) -> dict[str, str]:
    agent = run.agent(entry.questioner)
    label = {"label": agent.label} if agent.name in run.own else {}
    return entry._asdict() | {"sees": agent.shown(run.config)} | label


def rows(run: Run, scores: Scores, games: Games) -> list[dict[str, Any]]:
    """A row for each entry and length of game."""
    labels = [described(run, entry) for entry in scores]
    return summarised(labels, list(scores.values()), games, "accuracy")


def differences(run: Run, scores: Scores, games: Games) -> list[dict[str, Any]]:
    """Between rivals within a recipe, and from the paper recipe's IGE or policy."""
    rivals = {entry: run.agent(entry.questioner).rivals for entry in scores}
    pairs = [(entry, entry._replace(questioner=name)) for entry in scores for name in rivals[entry]]
    for entry in scores:
        if entry.recipe == "improved" and IgeAgent.name in rivals[entry]:
            oracle = "trueA" if entry.oracle == "people" else entry.oracle
            pairs.append((entry, Entry("paper", IgeAgent.name, oracle, *entry[3:])))
        if entry.recipe == "words":
            pairs += [(entry, Entry("paper", name, *entry[2:])) for name in rivals[entry]]
    pairs = [(entry, rival) for entry, rival in pairs if rival in scores and rival != entry]
    labels = [entry._asdict() | {"minus": "/".join(rival[:3])} for entry, rival in pairs]
    return summarised(labels, [scores[a] - scores[b] for a, b in pairs], games, "difference")


def wording_rows(config: Config, questions: dict[Entry, np.ndarray]) -> list[dict[str, Any]]:
    """For games of each length, how many questions were written, and the share that are repeats."""
    found = []
    for entry, written in questions.items():
        asked, again = (x.mean(axis=0).cumsum().tolist() for x in asked_and_repeated(written))
        found += [
            entry._asdict()
            | {"decoding": config.words.decoding, "rounds": rounds}
            | {"repeated": round(repeats / (count or 1), 6), "mean_rounds": round(count, 6)}
            for rounds, (count, repeats) in enumerate(zip(asked, again, strict=True), 1)
        ]
    return found


def summarised(
    labels: list[dict[str, Any]], values: list[np.ndarray], games: Games, name: str
) -> list[dict[str, Any]]:
    """The mean and interval of each [games, rounds] array, a row for each round."""
    if not values:
        return []
    columns = np.concatenate(values, axis=1)
    means = columns.mean(axis=0, dtype=np.float64).round(6).tolist()
    intervals = bootstrap(columns, games.scenes.image_ids[games.scene]).round(6).tolist()
    keys = [label | {"rounds": t + 1} for label in labels for t in range(values[0].shape[1])]
    return [
        key | {name: mean, "ci95": interval, "games": len(games)}
        for key, mean, interval in zip(keys, means, intervals, strict=True)
    ]


def heading(run: Run) -> dict[str, Any]:
    """What every set of results says of where it comes from."""
    config = run.config
    return {
        "format": FORMAT,
        "data": run.manifest.data,
        "image_features": config.image_features,
        "preset": config.preset,
        "seed": config.seed,
        "answers": config.answers,
        "departures": departures(config),
    }
