"""A run folder, opened for use: its banks, answer tables and questioners."""

import json
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from gw_jax.agents import BUILT_IN
from gw_jax.agents.agent import Agent, Setup, questioner_of
from gw_jax.agents.words.agents import WordAgent
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import answer_model, bank_key, true_answers
from gw_jax.core.rollout import Questioner
from gw_jax.core.tables import Tables
from gw_jax.core.views import Answerer
from gw_jax.data.corpus import load_train
from gw_jax.data.packed import SPLITS, Split
from gw_jax.data.store import load_split
from gw_jax.data.world import temporary_world
from gw_jax.errors import InputError
from gw_jax.experiment.manifest import Manifest
from gw_jax.experiment.roster import AbsentAgent, checked_agents
from gw_jax.experiment.store import RunStore
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.rows import Computed
from gw_jax.settings.config import Config


def load_run(folder: str | Path, agents: Iterable[Agent] = ()) -> "Run":
    """Open what `reproduce` wrote. Your own agents can play only if they are given again."""
    folder = local_path(folder)
    return Run(RunStore(folder, Manifest.read(folder)), checked_agents(agents))


class Run:
    """`recipe` is such as "paper"; `setting` names the answer model, such as "trueA"."""

    def __init__(self, store: RunStore, agents: Sequence[Agent] = ()) -> None:
        self.store, self.folder = store, store.folder
        self.detections_tag = store.manifest.detections_tag  # `reproduce` may be given other boxes
        absent = {name: AbsentAgent(name, card) for name, card in store.manifest.agents.items()}
        self.given = {agent.name: agent for agent in agents}  # those of `own` that can play
        self.own: dict[str, Agent] = absent | self.given

    @property
    def manifest(self) -> Manifest:
        return self.store.manifest

    @property
    def config(self) -> Config:
        return self.store.config

    def setup(self, recipe: str, setting: str | None = None) -> Setup:
        """By default, with the answer model that faces people and other outside answerers."""
        settings = self.config.lineup(recipe).settings
        if setting not in (None, "trueA", *settings):
            raise InputError(f"the {recipe} recipe has {', '.join(settings)}, not {setting!r}")
        outside = "people" if "people" in settings else settings[0]
        return Setup(self.config, recipe, setting or outside)

    def agent(self, name: str) -> Agent:
        if name not in (known := BUILT_IN | self.own):
            raise InputError(f"no questioner is called {name!r}: choose from {', '.join(known)}")
        return known[name]

    def recipe_of(self, name: str | None) -> str:
        """Where that questioner plays, unless another recipe is asked for."""
        writes = name and isinstance(self.agent(name), WordAgent)
        return "words" if writes or not self.config.banked else self.config.banked[-1]

    def split(self, name: str = "test", data: str | Path | None = None) -> Split:
        """Its own copy of "valid" or "test". "train" is read from its data, or from `data`."""
        if name not in SPLITS:
            raise InputError(f"the splits are {', '.join(SPLITS)}, not {name!r}")
        if name != "train":
            return load_split(self.folder / "games" / f"{name}.npz")
        given = data or self.config.data
        if given and not local_path(given).is_dir():
            raise InputError(
                f"{given}: no such folder. A run keeps no training games: if they have moved, "
                'say where with run.split("train", data=FOLDER)'
            )
        with nullcontext(local_path(given)) if given else temporary_world() as folder:
            return load_train(folder, list(self.manifest.inputs.values()))

    def results(self) -> dict[str, Any]:
        path = self.folder / "results.json"
        if not path.is_file():
            raise InputError(f"{self.folder}: the run has not finished; `reproduce` resumes it")
        try:
            return json.loads(path.read_bytes())
        except ValueError:
            raise InputError(f"{path}: damaged; `reproduce` writes it again") from None

    def bank(self, recipe: str) -> tuple[str, ...]:
        """The questions that the recipe's questioners choose from."""
        self.config.plan(recipe)  # refuses one that has no bank
        return self.store.read(bank_key(recipe))

    def questioner(
        self, recipe: str, name: str, setting: str | None = None, rounds: int | None = None
    ) -> Questioner:
        """One of the recipe's questioners; `rounds` picks among progressively trained policies."""
        setup = self.setup(recipe, setting)
        return questioner_of(self.agent(name), setup, self.store, rounds or self.config.rounds)

    def tables(
        self,
        recipe: str,
        split: Split,
        setting: str | None = None,
        answerer: Answerer | Computed | None = None,
    ) -> Tables:
        """The setting's tables for those scenes. By default, the true oracle answers."""
        self.config.plan(recipe)  # refuses one that has no bank
        scenes = split.games.scenes
        objects = replicate(Objects.of(scenes))
        model = answer_model(self.store, recipe, self.setup(recipe, setting).setting, objects)
        answerer = true_answers(self.store, recipe, objects) if answerer is None else answerer
        return Tables.assemble(model, scenes.counts, answerer, split.features)
