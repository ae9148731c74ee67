"""The commands that make and judge runs. They import their work when run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import Positional, arg

from gw_jax.cli.agents import load_agents
from gw_jax.cli.machine import Machine
from gw_jax.errors import InputError
from gw_jax.settings.config import Config, IfChanged, RecipeName


@dataclass(frozen=True)
class Reproduce:
    """Train the oracles and questioners, and print Table 1. The same command again resumes."""

    out: Path | None = None
    """The run's folder. Default: runs/DATA-PRESET, as in runs/world-quick."""
    config: Path | None = None
    """A TOML file of settings, such as a run's config.toml. Flags override it."""
    seeds: tuple[int, ...] = ()
    """Make a run for each of these seeds under --out, and report across them."""
    agents: tuple[str, ...] = ()
    """Agents of your own, each as FILE.py:CLASS, to train and score beside the others."""
    changed: IfChanged = "stop"
    """What becomes of the stored stages that other code made."""
    redo: tuple[str, ...] = ()
    """Remake these stages, as in '*-tree-*', and all that need them. To resume, leave it out."""
    settings: Annotated[Config, arg(name="")] = Config()
    machine: Annotated[Machine, arg(name="")] = Machine()

    def run(self) -> None:
        settings = self.settings
        data = Path(settings.data).resolve().name if settings.data else "world"
        seed = "-seeds" if self.seeds else f"-seed{settings.seed}" if settings.seed else ""
        out = self.out or Path("runs", f"{data}-{settings.preset}{seed}")
        with self.machine.ready():
            from gw_jax.cli.printing import print_results
            from gw_jax.experiment.reproduce import reproduce
            from gw_jax.experiment.run import load_run
            from gw_jax.experiment.seeds import reproduce_seeds
            from gw_jax.report.page import write_report
            from gw_jax.runtime.progress import say

            options: dict[str, Any] = {"changed": self.changed, "redo": self.redo}
            options["agents"] = load_agents(self.agents)
            if self.seeds:
                print_results(reproduce_seeds(settings, out, list(self.seeds), **options))
                runs = [load_run(out / f"seed-{seed}") for seed in self.seeds]
            else:
                runs = [reproduce(settings, out, **options)]
                print_results(runs[0].results())
            write_report(runs, out / "report.html")
            say(f"Wrote the report to {out / 'report.html'}")


@dataclass(frozen=True)
class Evaluate:
    """Judge a run by an outside answerer, on recorded dialogues, or on your own scenes."""

    folder: Annotated[Positional[Path], arg(metavar="RUN")]
    """The run's folder."""
    answers: Path | None = None
    """An .npz with object_ids [N], questions [Q] and answers [N, Q] (0 yes, 1 no, 2 n/a)."""
    dialogues: Path | None = None
    """A games file, to score the oracle and the guesser on."""
    instances: Path | None = None
    """A COCO instances file to play in place of a split, each object being the target once."""
    keep_crowds: bool = False
    """Also take the annotations of --instances that are marked `iscrowd`."""
    split: Literal["valid", "test"] = "test"
    """The games to play. Choose between designs on valid."""
    recipe: RecipeName | None = None
    """Judge only this recipe."""
    agents: tuple[str, ...] = ()
    """Agents of your own, each as FILE.py:CLASS, which the run was made with."""
    json: bool = False
    """Print JSON."""

    def run(self) -> None:
        if self.dialogues and (self.answers or self.instances):
            raise InputError("--dialogues cannot be combined with --answers or --instances")
        with Machine(processes=1).ready():
            from gw_jax.cli.printing import print_fields, print_results
            from gw_jax.data.parser import read_games
            from gw_jax.experiment.evaluate import evaluate
            from gw_jax.experiment.outside import Answers
            from gw_jax.experiment.recorded import evaluate_dialogues
            from gw_jax.experiment.run import load_run

            run = load_run(self.folder, load_agents(self.agents))
            if self.dialogues:
                result = evaluate_dialogues(run, read_games(self.dialogues))
            else:
                answers = Answers.load(self.answers) if self.answers else None
                result = evaluate(
                    run,
                    answers,
                    split=self.split,
                    instances=self.instances,
                    recipe=self.recipe,
                    keep_crowds=self.keep_crowds,
                )
            if self.json:
                print(json.dumps(result, indent=1))
            else:
                (print_fields if self.dialogues else print_results)(result)
