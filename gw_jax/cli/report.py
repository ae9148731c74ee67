"""The command that reports on finished runs. It imports its work when run."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, UseAppendAction, arg

from gw_jax.cli.agents import load_agents
from gw_jax.cli.machine import Machine
from gw_jax.errors import InputError
from gw_jax.runtime.terminal import printable
from gw_jax.settings.config import RecipeName, Setting


@dataclass(frozen=True)
class Report:
    """Write one self-contained HTML page about a run, or comparing runs, and export from it."""

    folders: Annotated[Positional[tuple[Path, ...]], arg(metavar="RUN...")]
    """The runs' folders. A folder made with --seeds stands for all its runs."""
    out: Path | None = None
    """The page. Default: report.html, in RUN if there is one, or else in this folder."""
    photos: Path | None = None
    """A folder with some or all of the images' photos, to draw the dialogues on."""
    outside: UseAppendAction[tuple[Path, ...]] = ()
    """What `gw-jax evaluate --answers ... --json` printed, to add to the table."""
    csv: Path | None = None
    """Also write the table as CSV."""
    latex: Path | None = None
    """Also write the table as LaTeX."""
    games: Path | None = None
    """Also write one run's played games in the official format, as .jsonl or .jsonl.gz."""
    recipe: RecipeName | None = None
    """For --games. Default: improved, if the run has it."""
    questioner: str | None = None
    """For --games: a name from the rows. Default: policy, or ige if the run has none."""
    agents: tuple[str, ...] = ()
    """For --games that the run did not store: your own agents, each as FILE.py:CLASS."""
    setting: Setting | None = None
    """For --games: the answer model. Default: the recipe's first."""
    rounds: int | None = None
    """For --games. Default: the run's longest game."""

    def run(self) -> None:
        player = self.recipe, self.questioner, self.setting, self.rounds
        if not self.folders:
            raise InputError("give the folder of at least one run")
        if not self.games and any(choice is not None for choice in player):
            raise InputError("--recipe, --questioner, --setting and --rounds need --games FILE")
        out = self.out or (self.folders[0] if len(self.folders) == 1 else Path()) / "report.html"
        with Machine(processes=1).ready():
            from gw_jax.experiment.manifest import seed_folders
            from gw_jax.experiment.outputs import check_outputs
            from gw_jax.experiment.run import load_run
            from gw_jax.report.formats import as_csv, as_latex
            from gw_jax.report.page import write_report
            from gw_jax.report.played import export_games
            from gw_jax.runtime.hosts import write_text

            folders = [run for given in self.folders for run in seed_folders(given) or [given]]
            if self.games and len(folders) > 1:
                raise InputError(f"--games takes one run, not {len(folders)}")
            agents = load_agents(self.agents)
            runs = [load_run(folder, agents) for folder in folders]
            flags = "out", "csv", "latex", "games"
            outputs = {f"--{flag}": getattr(self, flag) for flag in flags} | {"--out": out}
            check_outputs(outputs, runs, self.outside, self.photos)
            if self.games:
                entry = export_games(runs[0], self.games, *player)
                _wrote(f"the {entry.split} games of {'/'.join(entry[:3])}", self.games)
            rows = write_report(runs, out, self.photos, self.outside)
            _wrote("the report", out)
            for path, formatted in (self.csv, as_csv), (self.latex, as_latex):
                if path:
                    write_text(path, formatted(rows))
                    _wrote("the table", path)


def _wrote(what: str, path: Path) -> None:
    print(printable(f"Wrote {what} to {path}"), file=sys.stderr)
