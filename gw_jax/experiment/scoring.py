"""Playing a run's questioners on recorded targets, and the rows that report how they did."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from gw_jax.arena import Outcomes, play_games
from gw_jax.choice import greedy, sample
from gw_jax.data.packed import Games, Scenes
from gw_jax.experiment.answer_stages import seed_for
from gw_jax.experiment.intervals import bootstrap
from gw_jax.experiment.run import Run
from gw_jax.tables import Tables

SEES = {
    "random": "nothing",
    "aqm": "detected objects",
    "ige": "objects",
    "tpe": "objects and the target",
    "tree": "image",
    "dagger": "image",
    "dagger-ige": "image",
    "dagger-mixture": "image",
    "policy": "image",
    "sighted": "objects",
}
_RIVALS = [("policy", "ige"), ("policy", "dagger"), ("policy", "tree"), ("sighted", "ige")]
_RIVALS += [("dagger-mixture", "dagger-ige")]


class Entry(NamedTuple):
    """Whose scores these are."""

    recipe: str
    questioner: str
    oracle: str
    answerer: str
    split: str


Scores = dict[Entry, Float[np.ndarray, "games rounds"]]


def play_entry(
    run: Run,
    entry: Entry,
    tables: Tables,
    games: Games,
    policy_rounds: int | None = None,
    seen: Tables | None = None,
) -> Outcomes:
    """The entry's games at full length, by the policy trained for `policy_rounds` if it matters."""
    name = entry.questioner.removesuffix("-mixture")
    questioner = run.questioner(entry.recipe, name, entry.oracle, policy_rounds)
    return play_games(
        questioner, tables, games.scene, games.target, run.config.rounds,
        choose=sample if name == "random" else greedy, seed=seed_for(run, "scoring"), seen=seen,
    )  # fmt: skip


def successes_of(
    run: Run, entry: Entry, tables: Tables, games: Games, seen: Tables | None = None
) -> Float[np.ndarray, "games rounds"]:
    """Each game's success at each length, by the questioner meant for that length."""
    if entry.questioner != "policy" or not run.recipe(entry.recipe).progressive:
        return play_entry(run, entry, tables, games, seen=seen).success
    lengths = range(1, run.config.rounds + 1)
    return np.stack(
        [play_entry(run, entry, tables, games, t).success[:, t - 1] for t in lengths], 1
    )


def detected_tables(run: Run, entry: Entry, detections: Scenes, tables: Tables) -> Tables:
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
    model = run.answer_model(entry.recipe, entry.oracle, scenes)
    return Tables.assemble(model, counts, tables.answerer)


def rows(run: Run, scores: Scores, games: Games) -> list[dict[str, Any]]:
    """A row for each entry and length of game."""
    unseen = None if run.config.image_features else "image"
    sees = {name: "nothing" if view == unseen else view for name, view in SEES.items()}
    labels = [entry._asdict() | {"sees": sees[entry.questioner]} for entry in scores]
    return summarised(labels, list(scores.values()), games, "accuracy")


def differences(scores: Scores, games: Games) -> list[dict[str, Any]]:
    """Paired differences: between rivals within a recipe, and from the paper's IGE."""
    pairs = [
        (entry, entry._replace(questioner=rival))
        for entry in scores
        for name, rival in _RIVALS
        if entry.questioner == name
    ]
    for entry in scores:
        if entry.recipe == "improved" and entry.questioner in ("ige", "policy", "sighted"):
            oracle = "trueA" if entry.oracle == "people" else entry.oracle
            pairs.append((entry, entry._replace(recipe="paper", questioner="ige", oracle=oracle)))
    pairs = [(entry, rival) for entry, rival in pairs if rival in scores]
    labels = [entry._asdict() | {"minus": "/".join(rival[:3])} for entry, rival in pairs]
    return summarised(labels, [scores[a] - scores[b] for a, b in pairs], games, "difference")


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
