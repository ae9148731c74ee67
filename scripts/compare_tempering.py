"""Does tempering help? Train a run's supervised TPG again by each kind, with several seeds.

All get the run's settings and number of updates, so `parallel` plays twice as many games. Prints
a JSON line for each, with its greedy success in percent after each question.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import tyro
from tyro.conf import Positional

import gw_jax as gw
from gw_jax.agents.words.agents import TPG, TpgAgent, word_oracle
from gw_jax.agents.words.games import WordScenes
from gw_jax.agents.words.playing import play_words
from gw_jax.agents.words.rewarded import rewarded_training
from gw_jax.settings.words import Tempering
from gw_jax.training.loop import fit


def main(
    folder: Positional[Path],
    seeds: tuple[int, ...] = (0, 1, 2),
    temperings: tuple[Tempering, ...] = get_args(Tempering),
    split: Literal["valid", "test"] = "valid",
) -> None:
    gw.configure()
    run = gw.load_run(folder)
    config, player = run.config, TpgAgent().player(run.setup("words"), run.store)
    train, played = WordScenes.of(run.split("train")), run.split(split)
    games = WordScenes.of(played), (played.games.scene, played.games.target)
    taught, oracle = TPG.team(run.store, False, config.dtype), word_oracle(run.store)
    for seed in seeds:
        for tempering in temperings:
            settings = replace(config.words.tpg.reinforce, tempering=tempering)
            inputs = taught, train, oracle, settings, config.words.length
            team = fit(rewarded_training(*inputs, seed=seed)).params
            player = player._replace(
                writer=replace(player.writer, params=team.writer.params),
                guesser=replace(player.guesser, params=team.guesser.params),
            )
            success = play_words(player, *games, oracle, config.rounds).success.mean(axis=0)
            about = {"data": run.manifest.data, "split": split, "seed": seed}
            scores = {
                "tempering": tempering,
                "success": [round(100 * x, 2) for x in success.tolist()],
            }
            print(json.dumps(about | scores), flush=True)


if __name__ == "__main__":
    try:
        tyro.cli(main, description=__doc__)
    except (gw.InputError, OSError) as error:
        raise SystemExit(error) from None
