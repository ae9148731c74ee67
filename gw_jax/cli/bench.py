"""The benchmark command."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import arg

from gw_jax.cli.agents import load_named
from gw_jax.cli.machine import Machine
from gw_jax.errors import InputError
from gw_jax.settings.presets import MAX_ROUNDS

TaskName = Literal[
    "posterior", "expert", "tpe", "table", "oracle", "dagger", "reinforce", "evaluation",
    "env", "env-expert", "live",
]  # fmt: skip
# No input, and no file of a run, ends so.
_SUFFIXES = {"csv": (".csv",), "latex": (".tex",), "plot": (".png", ".svg", ".pdf")}


@dataclass(frozen=True)
class Bench:
    """Time each stage, by the code that `reproduce` runs, on random answer tables."""

    only: tuple[TaskName, ...] = ()
    """The tasks to time. Default: all; with --questioners, expert."""
    questioners: tuple[str, ...] = ()
    """Also time your own, each as FILE.py:NAME: a questioner, or a function of the tables."""
    data: Path | None = None
    """Take the scenes' sizes from this folder's test split. Default: GuessWhat?!'s."""
    sweep: bool = False
    """Also vary games (1 to 65,536), questions (200 to 2,000) and objects (3 to 100)."""
    games: int | None = None
    """Games played at once, or in one update. Default: 24,000, or 1,024 for a policy."""
    questions: int = 200
    objects: int | None = None
    """Give every scene this many objects."""
    scenes: int | None = None
    """Scenes in the tables. Default: 9,899, or as many as fit in 512 MB."""
    rounds: int | None = None
    """The length of a game. Default: 10, or 5 in training."""
    width: int = 256
    """Of the policy."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The precision of training."""
    json: bool = False
    """Print JSON."""
    csv: Path | None = None
    """Also write the rows to this .csv file."""
    latex: Path | None = None
    """Also write the table to this .tex file."""
    plot: Path | None = None
    """Draw the rates in this .png, .svg or .pdf file."""
    machine: Annotated[Machine, arg(name="")] = Machine()

    def run(self) -> None:
        self._check()
        with self.machine.ready():
            from gw_jax.bench import formats
            from gw_jax.bench.measure import processor
            from gw_jax.bench.plot import plot_throughput
            from gw_jax.cli.printing import print_table
            from gw_jax.experiment.manifest import environment
            from gw_jax.runtime.files import atomic
            from gw_jax.runtime.hosts import is_writer, write_text

            machine, rows = environment(), self._rows()
            result = {"processor": processor(), "device": machine.pop("devices")}
            result |= {"dtype": self.dtype, **machine, "rows": rows}
            if self.json:
                print(json.dumps(result, indent=1))
            else:
                title = f"{formats.title(result)}; the error is against float64"
                print_table(title, formats.HEADER, formats.lines(result))
            for path, formatted in (self.csv, formats.as_csv), (self.latex, formats.as_latex):
                if path:
                    write_text(path, formatted(result))
            if self.plot and is_writer():
                with atomic(self.plot) as temporary:
                    plot_throughput(result).savefig(temporary)

    def _check(self) -> None:
        for name in "games", "questions", "objects", "scenes", "width":
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name} must be positive, not {value}")
        if self.rounds is not None and not 1 <= self.rounds <= MAX_ROUNDS:
            raise InputError(f"--rounds must be from 1 to {MAX_ROUNDS}, not {self.rounds}")
        for name, suffixes in _SUFFIXES.items():
            if (path := getattr(self, name)) and (path.suffix not in suffixes or path.is_dir()):
                raise InputError(
                    f"--{name} {path}: give a file that ends in {' or '.join(suffixes)}"
                )

    def _tasks(self) -> dict[str, Any]:
        """The user's come first, so that a mistake in one shows at once."""
        from gw_jax.bench.tasks import TASKS, own_task

        own = load_named(self.questioners, "--questioners", TASKS).items()
        ours = self.only or (["expert"] if self.questioners else TASKS)
        return {name: own_task(name, each) for name, each in own} | {n: TASKS[n] for n in ours}

    def _rows(self) -> list[dict[str, Any]]:
        import jax

        from gw_jax.bench.measure import measure, points
        from gw_jax.bench.workload import Workload
        from gw_jax.data.corpus import games_file
        from gw_jax.data.parser import read_games
        from gw_jax.runtime.progress import say

        jax.config.update("jax_enable_compilation_cache", False)  # it would hide the compile time
        sizes, rows = Workload.sizes, []
        if self.data:
            sizes = tuple(read_games(games_file(self.data, "test")).scenes.counts.tolist())
        shape = self.questions, self.objects, self.scenes, self.rounds, self.width, self.dtype
        for name, task in self._tasks().items():
            for work in points(task, Workload(self.games or task.games, *shape, sizes), self.sweep):
                rows.append(measure(name, task, work))
                say(f"{name}: {rows[-1]['per_second']:,.0f} {rows[-1]['unit']} a second")
        return rows
