"""The command that judges a finished run. It imports its work when run."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import Positional, arg

from gw_jax.cli.agents import load_agents, load_named
from gw_jax.cli.machine import Machine
from gw_jax.errors import InputError
from gw_jax.settings.config import RecipeName, Setting
from gw_jax.settings.presets import flag
from gw_jax.settings.words import Decoding

_OF_PLAY = "questioners", "only", "setting", "instances", "games", "rounds", "stop_at", "decoding"


@dataclass(frozen=True)
class Evaluate:
    """Judge a run: beside your questioners, by your answerer, or on your games or scenes."""

    folder: Annotated[Positional[Path], arg(metavar="RUN")]
    """The run's folder. One made with --seeds gives the means over its runs."""
    questioners: tuple[str, ...] = ()
    """Questioners of your own, each as FILE.py:NAME, to compare with the run's."""
    only: tuple[str, ...] | None = None
    """Those of the run's questioners that play, such as ige. Default: all."""
    answerer: str | None = None
    """A function that answers a list of queries, as FILE.py:NAME or MODULE:NAME."""
    answerer_name: str | None = None
    """What its answers are kept under. Default: a name made from its code and values."""
    answerer_folder: Path | None = None
    """Where they are kept. Default: RUN/answers."""
    answerer_batch: int = 256
    """The most queries in one call."""
    answers: Path | None = None
    """An .npz with object_ids [N], questions [Q] and answers [N, Q] (0 yes, 1 no, 2 n/a)."""
    dialogues: Path | None = None
    """A games file, to score the oracle and the guesser on."""
    instances: Path | None = None
    """A COCO instances file to play in place of a split, each object being the target once."""
    keep_crowds: bool = False
    """Also take the annotations of --instances that are marked `iscrowd`."""
    split: Literal["train", "valid", "test"] = "test"
    """The games to play. Choose between designs on valid."""
    games: int | None = None
    """Play a random sample of this many, which is the same each time. Default: all."""
    rounds: int | None = None
    """The longest game. Default: the run's."""
    stop_at: tuple[float, ...] = ()
    """Also score games that end once the guesser's belief reaches each of these, as in 0.95."""
    recipe: RecipeName | None = None
    """Judge only this recipe."""
    setting: Setting | None = None
    """The answer model. Default: the recipe's first or, for an outside answerer, people."""
    decoding: Decoding | None = None
    """How the words recipe's questioners choose their words. Default: the run's."""
    agents: tuple[str, ...] = ()
    """Agents of your own, each as FILE.py:CLASS, which the run was made with."""
    json: bool = False
    """Print JSON, which `gw-jax report --outside` takes."""

    def run(self) -> None:
        self._check()
        with Machine(processes=1).ready():
            from gw_jax.cli.printing import print_fields, print_results
            from gw_jax.data.parser import read_games
            from gw_jax.experiment.recorded import evaluate_dialogues
            from gw_jax.experiment.run import load_run

            if self.dialogues:
                result = evaluate_dialogues(load_run(self.folder), read_games(self.dialogues))
            else:
                with redirect_stdout(sys.stderr):  # whatever the user's code prints is no result
                    result = self._played()
            if self.json:
                print(json.dumps(result, indent=1))
            else:
                (print_fields if self.dialogues else print_results)(result)

    def _check(self) -> None:
        given = [name for name in ("answerer", "answers", *_OF_PLAY) if getattr(self, name)]
        if self.dialogues and given:
            raise InputError(f"--dialogues cannot be combined with {flag(given[0])}")
        if self.answerer and self.answers:
            raise InputError("give only one of --answerer and --answers")
        if (self.answerer_name or self.answerer_folder) and not self.answerer:
            raise InputError("--answerer-name and --answerer-folder need --answerer")

    def _played(self) -> dict[str, Any]:
        from gw_jax.agents import BUILT_IN
        from gw_jax.experiment.evaluate import evaluate
        from gw_jax.experiment.live import LiveAnswers
        from gw_jax.experiment.manifest import seed_folders
        from gw_jax.experiment.outside import Answers
        from gw_jax.experiment.run import load_run
        from gw_jax.experiment.seeds import summary_of

        agents = load_agents(self.agents)
        runs = [load_run(each, agents) for each in seed_folders(self.folder) or [self.folder]]
        passed = *_OF_PLAY, "recipe", "split", "keep_crowds"
        options = {name: getattr(self, name) for name in passed}
        options["questioners"] = load_named(self.questioners, "--questioners", BUILT_IN)
        answers: Any = Answers.load(self.answers) if self.answers else None
        if self.answerer:
            (function,) = load_agents([self.answerer], "--answerer")
            folder = self.answerer_folder or self.folder / "answers"
            answers = LiveAnswers(function, self.answerer_name, folder, self.answerer_batch)
        results = [evaluate(run, answers, **options) for run in runs]
        return summary_of(results) if len(results) > 1 else results[0]
