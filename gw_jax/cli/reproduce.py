"""The command that makes a run. It imports its work when run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import arg

from gw_jax.cli.agents import load_agents
from gw_jax.cli.machine import Machine
from gw_jax.settings.config import Config, IfChanged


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
        bank = f"-{Path(settings.bank).stem}" if settings.bank else ""
        out = self.out or Path("runs", f"{data}-{settings.preset}{bank}{seed}")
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
