"""Judging a finished run: by an outside answerer, on other scenes, or beside other questioners."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gw_jax.agents.agent import Agent, Setup
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import Game, view_of
from gw_jax.data.packed import Split
from gw_jax.data.subset import take_games
from gw_jax.errors import InputError
from gw_jax.experiment.breakdowns import breakdown_rows
from gw_jax.experiment.live import LiveAnswers
from gw_jax.experiment.match import Match, play_match
from gw_jax.experiment.outside import Answers
from gw_jax.experiment.own_scenes import own_scenes
from gw_jax.experiment.roster import guests, players
from gw_jax.experiment.rows import Scores, differences, heading, rows, wording_rows
from gw_jax.experiment.run import Run
from gw_jax.experiment.stopping import checked_thresholds, stopping_rows
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.progress import say
from gw_jax.settings.presets import changed


def evaluate(
    run: Run,
    answers: Answers | LiveAnswers | Callable | None = None,
    *,
    questioners: Mapping[str, Questioner] | None = None,
    only: str | Sequence[str] | None = None,
    recipe: str | None = None,
    setting: str | None = None,
    split: str = "test",
    instances: str | Path | None = None,
    keep_crowds: bool = False,
    games: int | None = None,
    rounds: int | None = None,
    stop_at: float | Sequence[float] = (),
    decoding: str | None = None,
) -> dict[str, Any]:
    """Rows like those of results.json, on a split of the run's data or a COCO `instances` file.

    With `questioners`, the rows are theirs, and those of the run's own are the `rivals`.
    """
    thresholds, outside = checked_thresholds(stop_at), answers is not None
    rounds = run.config.rounds if rounds is None else rounds
    if not 1 <= rounds <= run.config.rounds:
        raise InputError(f"--rounds must be from 1 to the run's {run.config.rounds}, not {rounds}")
    tabular = bool(questioners) or isinstance(answers, Answers)
    setups = _setups(run, recipe, setting, outside, tabular)
    if decoding:
        setups = _decoded(setups, decoding)
    played, about = _games(run, split, instances, keep_crowds, games)
    own = _competitors(run, setups, played, only)
    visitors = guests(questioners or {}, run.own, [a.name for each in own.values() for a in each])
    if len({run.bank(setup.recipe) for setup in setups if setup.banked}) > 1:
        _refuse_weights(questioners or {})
    if not (visitors or any(own.values())):
        raise InputError(f"{run.folder}: none of its questioners can play these games")
    run, result = Run(run.store, [*run.given.values(), *visitors]), heading(run) | about

    with ExitStack() as stack:
        replies: Any = answers
        if answers is not None and not isinstance(answers, Answers):
            live = answers if isinstance(answers, LiveAnswers) else LiveAnswers(answers)
            replies, path = stack.enter_context(live.opened(run.folder))
        where = played, about["split"], replies, rounds
        parts = [
            _summary(play_match(run, setup, [*visitors, *ours], *where), thresholds)
            for setup, ours in own.items()
            if visitors or ours
        ]
        if replies is not answers:
            result["queries"] = {"asked": replies.asked, "stored": len(replies), "file": str(path)}
    return result | _joined(run, played, parts, [agent.name for agent in visitors])


def _setups(
    run: Run, recipe: str | None, setting: str | None, outside: bool, needs_bank: bool
) -> list[Setup]:
    """Unless it is asked for, the words recipe is left out where it cannot play."""
    recipes = [recipe] if recipe else list(run.config.recipes)
    if needs_bank and recipes == ["words"]:
        raise InputError(
            "the words recipe has no bank for your questioners or a table of answers: "
            "its questioners write their own questions, which only --answerer can answer"
        )
    if "words" in recipes[1:] and (needs_bank or setting not in (None, "trueA")):
        say("The words recipe has no bank and no answer models, so it is left out.")
        recipes.remove("words")
    return [
        run.setup(each, setting or (None if outside else run.config.lineup(each).settings[0]))
        for each in recipes
    ]


def _decoded(setups: list[Setup], decoding: str) -> list[Setup]:
    if all(setup.banked for setup in setups):
        raise InputError("--decoding is for the words recipe, which does not play here")
    config = changed(setups[0].config, {"words": {"decoding": decoding}})
    return [replace(setup, config=config) for setup in setups]


def _refuse_weights(questioners: Mapping[str, Questioner]) -> None:
    """Weights belong to one bank. They would play another of its size, and mean nothing."""
    for name, questioner in questioners.items():
        if jax.tree.leaves(questioner):
            raise InputError(
                f"{name} has weights, and the run's recipes have different banks: say which it "
                "learned with --recipe (recipe= in Python)"
            )


def _games(
    run: Run, split: str, instances: str | Path | None, keep_crowds: bool, count: int | None
) -> tuple[Split, dict[str, Any]]:
    """The games to play, and what the results say of them."""
    if count is not None and count < 1:
        raise InputError(f"--games must be positive, not {count}")
    about: dict[str, Any] = {"split": split}
    if instances:
        played, left_out = own_scenes(run, local_path(instances), keep_crowds)
        data = f"the scenes in {Path(instances).name!r}"
        about = {"data": data, "split": "instances", "left_out": left_out}
    else:
        played = run.split(split)
    if count is not None and count < len(played.games):
        # The same for every run, and part of any larger sample, whose answers are then reused.
        sample = np.random.default_rng(0).permutation(len(played.games))[:count]
        played = take_games(played, sorted(sample.tolist()))
    return played, about


def _competitors(
    run: Run, setups: Sequence[Setup], split: Split, only: str | Sequence[str] | None
) -> dict[Setup, list[Agent]]:
    """Those of the run's agents that are wanted, and can play there."""
    lacks_features = run.config.image_features and not split.features.size
    if lacks_features:
        say("These scenes have no image features, so the questioners that need them are left out.")
    for absent in sorted(run.own.keys() - run.given.keys()):
        say(f"The agent {absent!r} is left out: give its code with --agents, or to `load_run`.")

    def able(setup: Setup) -> Iterator[Agent]:
        for agent in players(setup, run.given.values()):
            lacking = agent.needs_detections or (agent.needs_features and lacks_features)
            if not (lacking or view_of(agent) is Game):
                yield agent

    playing = {setup: list(able(setup)) for setup in setups}
    names = list(dict.fromkeys(agent.name for each in playing.values() for agent in each))
    wanted = names if only is None else [only] if isinstance(only, str) else only
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"{unknown[0]!r} does not play these games; {', '.join(names)} do")
    return {setup: [a for a in each if a.name in wanted] for setup, each in playing.items()}


def _summary(match: Match, thresholds: Sequence[float]) -> tuple[Scores, dict[str, list]]:
    """All that needs the match's tables, so that only one recipe's are held."""
    tables = {"dialogues": list(match.dialogues())}
    if thresholds:
        tables["stopping"] = stopping_rows(match, thresholds)
    if not (setup := match.venue.setup).banked:
        written = {entry: played.questions for entry, played in match.longest.items()}
        tables["wording"] = wording_rows(setup.config, written)
    return match.scores, tables


def _joined(
    run: Run, split: Split, parts: list[tuple[Scores, dict[str, list]]], visitors: Sequence[str]
) -> dict[str, list]:
    scores = {entry: success for each, _ in parts for entry, success in each.items()}
    tables = {"rows": rows(run, scores, split.games)}
    tables["differences"] = differences(run, scores, split.games)
    longest = [row for row in tables["rows"] if row["rounds"] == tables["rows"][-1]["rounds"]]
    breakdowns = breakdown_rows(longest, [each[:, -1] for each in scores.values()], split.games)
    if visitors:
        rivals = [row for row in tables["rows"] if row["questioner"] not in visitors]
        tables = {
            name: [row for row in table if row["questioner"] in visitors]
            for name, table in tables.items()
        } | {"rivals": rivals}
    extras = {n: [row for _, each in parts for row in each.get(n, ())] for n in parts[-1][1]}
    return tables | {"breakdowns": breakdowns} | extras
