"""Train a run's blind policy again in float32 and in bfloat16, and compare on `valid`.

Both get the run's trueA tables and settings, and the same seeds. Prints a JSON line for each.
"""

import json
from pathlib import Path
from typing import Literal

import jax
import tyro
from tyro.conf import Positional

import gw_jax as gw
from gw_jax.agents.blind import BlindNetwork
from gw_jax.agents.policy import Policy
from gw_jax.core.experts import mixture_of_experts
from gw_jax.data.corpus import load_corpus
from gw_jax.training.dagger import train_dagger
from gw_jax.training.reinforce import train_reinforce


def main(
    folder: Positional[Path],
    data: Path,
    seeds: tuple[int, ...] = (0, 1, 2),
    dtypes: tuple[Literal["float32", "bfloat16"], ...] = ("float32", "bfloat16"),
) -> None:
    gw.configure()
    run = gw.load_run(folder)
    plan, corpus = run.config.plan("paper"), load_corpus(data, run.config.image_features)
    train, valid = (run.tables("paper", split, "trueA") for split in (corpus.train, corpus.valid))
    network, rounds = BlindNetwork(plan.bank.size, plan.width), plan.dagger.rounds

    def success(policy: Policy) -> float:
        games, exact = corpus.valid.games, Policy(network, policy.params)
        played = gw.play_games(exact, valid, games.scene, games.target, rounds)
        return round(100 * float(played.success[:, -1].mean()), 2)

    for seed in seeds:
        for dtype in dtypes:
            policy = Policy.untrained(network.clone(dtype=dtype), train, jax.random.key(seed))
            taught = train_dagger(policy, mixture_of_experts(rounds), train, plan.dagger, seed=seed)
            improved = train_reinforce(taught, train, rounds, plan.reinforce, seed=seed)
            scores = {"dagger": success(taught), "policy": success(improved)}
            print(json.dumps({"seed": seed, "dtype": dtype, "rounds": rounds} | scores), flush=True)


if __name__ == "__main__":
    try:
        tyro.cli(main, description=__doc__)
    except (gw.InputError, OSError) as error:
        raise SystemExit(error) from None
