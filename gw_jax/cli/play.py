"""The command in which a person answers the questioner. It imports its work when run."""

import random
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from gw_jax.cli.agents import load_agents
from gw_jax.cli.machine import Machine
from gw_jax.errors import InputError


@dataclass(frozen=True)
class Play:
    """Think of an object in a scene, and answer yes, no or n/a until the questioner guesses."""

    folder: Annotated[Positional[Path], arg(metavar="RUN")]
    """The run's folder."""
    scene: int | None = None
    """The scene's place in the test split or in --instances, from 0. Default: one at random."""
    image: int | None = None
    """The scene, by its image's id."""
    seed: int | None = None
    """Makes the random scene the same each time."""
    instances: Path | None = None
    """A COCO instances file, to play on your own scenes."""
    keep_crowds: bool = False
    """Also take the annotations of --instances that are marked `iscrowd`."""
    questioner: str | None = None
    """Who asks: a name from the run's rows, such as sighted, policy or strub. Default: ige."""
    agents: tuple[str, ...] = ()
    """Agents of your own, each as FILE.py:CLASS, which the run was made with."""
    rounds: int | None = None
    """Questions before the guess. Default: the run's longest game."""

    def run(self) -> None:
        if sum(choice is not None for choice in (self.scene, self.image, self.seed)) > 1:
            raise InputError("give only one of --scene, --image and --seed")
        if self.rounds is not None and self.rounds < 1:
            raise InputError(f"--rounds must be positive, not {self.rounds}")
        with Machine(processes=1).ready():
            from gw_jax.cli.interview import Interview, begin
            from gw_jax.data.subset import take_games
            from gw_jax.experiment.own_scenes import own_scenes
            from gw_jax.experiment.run import load_run

            run = load_run(self.folder, load_agents(self.agents))
            recipe, rounds = run.recipe_of(self.questioner), self.rounds or run.config.rounds
            setup = run.setup(recipe)
            name = self.questioner or ("ige" if setup.banked else run.config.words.questioners[-1])
            if setup.banked and (setting := setup.setting) != "people":
                print(
                    f"This run has no model of people, so the {recipe} recipe's {setting} plays: "
                    "it expects the oracle's answers, and may be misled by yours.",
                    file=sys.stderr,
                )
            if self.instances:
                split, left_out = own_scenes(run, self.instances, self.keep_crowds)
                for reason in left_out:
                    print(f"Left out {reason}.", file=sys.stderr)
            else:
                split = run.split("test")
            scene = self._scene(split.games.scenes.image_ids.tolist())
            one = take_games(split, [split.games.scene.tolist().index(scene)])
            start = begin(run, recipe, name, one, rounds)
            data = repr(self.instances.name) if self.instances else run.manifest.data
            title = f"Scene {scene} (image {one.games.scenes.image_ids[0]}) of {data}"
            bank = run.bank(recipe) if setup.banked else ()
            Interview(title, one.games.scenes, bank, start, rounds).hold()

    def _scene(self, image_ids: list[int]) -> int:
        if self.image is not None:
            if self.image not in image_ids:
                raise InputError(f"no scene to play has the image id {self.image}")
            return image_ids.index(self.image)
        if self.scene is None:
            return random.Random(self.seed).randrange(len(image_ids))
        if not 0 <= self.scene < len(image_ids):
            raise InputError(f"--scene must be from 0 to {len(image_ids) - 1}, not {self.scene}")
        return self.scene
