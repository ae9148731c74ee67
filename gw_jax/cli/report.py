"""The command that reports on finished runs. It imports its work when run."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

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
    """What `gw-jax evaluate --json` printed, to add to the tables, plots and dialogues."""
    csv: Path | None = None
    """Also write the table as CSV."""
    latex: Path | None = None
    """Also write the table and the paired differences as LaTeX."""
    table1: Path | None = None
    """Also write one LaTeX table in the layout of the paper's Table 1."""
    differences: Path | None = None
    """Also write the paired differences as CSV."""
    games: Path | None = None
    """Also write one run's played games in the official format, as .jsonl or .jsonl.gz."""
    layout: Literal["list", "keyed"] | None = None
    """For --games: which of the two official layouts. Default: list."""
    recipe: RecipeName | None = None
    """For --games, by default the last that suits the questioner; for --table1, the first."""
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
        if not self.games and any(choice is not None for choice in (*player[1:], self.layout)):
            raise InputError("--questioner, --setting, --rounds and --layout need --games FILE")
        if self.recipe and not (self.games or self.table1):
            raise InputError("--recipe needs --games FILE or --table1 FILE")
        out = self.out or (self.folders[0] if len(self.folders) == 1 else Path()) / "report.html"
        with Machine(processes=1).ready():
            from gw_jax.experiment.manifest import seed_folders
            from gw_jax.experiment.outputs import check_outputs
            from gw_jax.experiment.run import load_run
            from gw_jax.report.comparison import experiments
            from gw_jax.report.formats import as_csv, as_latex, differences_as_csv
            from gw_jax.report.page import write_report
            from gw_jax.report.paper_table import as_paper_table
            from gw_jax.report.played import export_games
            from gw_jax.runtime.hosts import write_text

            folders = [run for given in self.folders for run in seed_folders(given) or [given]]
            if self.games and len(folders) > 1:
                raise InputError(f"--games takes one run, not {len(folders)}")
            agents = load_agents(self.agents)
            runs = [load_run(folder, agents) for folder in folders]
            if self.table1 and len(experiments(runs)) > 1:
                raise InputError("--table1 takes one run, or runs that differ only in their seed")
            flags = "out", "csv", "latex", "table1", "differences", "games"
            outputs = {f"--{flag}": getattr(self, flag) for flag in flags} | {"--out": out}
            check_outputs(outputs, runs, self.outside, self.photos)
            if self.games:
                entry = export_games(runs[0], self.games, *player, self.layout or "list")
                _wrote(f"the {entry.split} games of {'/'.join(entry[:3])}", self.games)
            rows, differences, each_seed = write_report(runs, out, self.photos, self.outside)
            _wrote("the report", out)
            own = [row for row in rows if row["source"] == rows[0]["source"]]
            recipe = self.recipe or runs[0].config.recipes[0]
            for what, path, text in (
                ("the table", self.csv, lambda: as_csv(rows + each_seed)),
                ("the tables", self.latex, lambda: as_latex(rows, differences)),
                ("Table 1", self.table1, lambda: as_paper_table(own, recipe)),
                ("the differences", self.differences, lambda: differences_as_csv(differences)),
            ):
                if path:
                    write_text(path, text())
                    _wrote(what, path)


def _wrote(what: str, path: Path) -> None:
    print(printable(f"Wrote {what} to {path}"), file=sys.stderr)
