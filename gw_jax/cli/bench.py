"""The benchmark command."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import arg

from gw_jax.cli.machine import Machine
from gw_jax.errors import InputError

TaskName = Literal[
    "posterior", "expert", "tpe", "table", "oracle", "dagger", "reinforce", "evaluation", "live"
]


@dataclass(frozen=True)
class Bench:
    """Time each stage, by the code that `reproduce` runs, on random answer tables."""

    only: tuple[TaskName, ...] = ()
    """The tasks to time. Default: all."""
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
    width: int = 256
    """Of the policy."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The precision of training."""
    json: bool = False
    """Print JSON."""
    plot: Path | None = None
    """Draw the rates in this .png, .svg or .pdf file."""
    machine: Annotated[Machine, arg(name="")] = Machine()

    def run(self) -> None:
        for name in "games", "questions", "objects", "scenes", "width":
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name} must be positive, not {value}")
        if self.plot and self.plot.suffix not in (".png", ".svg", ".pdf"):
            raise InputError(f"--plot must end in .png, .svg or .pdf, not {self.plot.name!r}")
        with self.machine.ready():
            from gw_jax.experiment.manifest import environment
            from gw_jax.runtime.files import atomic
            from gw_jax.runtime.hosts import is_writer

            if self.plot and self.plot.is_dir():
                raise InputError(f"--plot {self.plot}: it is a folder")
            machine, rows = environment(), self._rows()
            device = machine.pop("devices")
            if self.json:
                print(
                    json.dumps(
                        {"device": device, "dtype": self.dtype, **machine, "rows": rows}, indent=1
                    )
                )
            else:
                _print(rows, device)
            if self.plot and is_writer():
                from gw_jax.bench.plot import plot_throughput

                with atomic(self.plot) as temporary:
                    plot_throughput(rows, device).savefig(temporary)

    def _rows(self) -> list[dict[str, Any]]:
        import jax

        from gw_jax.bench.measure import measure, points
        from gw_jax.bench.tasks import TASKS
        from gw_jax.bench.workload import Workload
        from gw_jax.data.corpus import games_file
        from gw_jax.data.parser import read_games
        from gw_jax.runtime.progress import say

        jax.config.update("jax_enable_compilation_cache", False)  # it would hide the compile time
        sizes = Workload.sizes
        if self.data:
            sizes = tuple(read_games(games_file(self.data, "test")).scenes.counts.tolist())
        shape = self.questions, self.objects, self.scenes, self.width, self.dtype, sizes
        rows = []
        for task in self.only or TASKS:
            for work in points(task, Workload(self.games or TASKS[task].games, *shape), self.sweep):
                rows.append(measure(task, work))
                say(f"{task}: {rows[-1]['per_second']:,.0f} {rows[-1]['unit']} a second")
        return rows


def _print(rows: list[dict[str, Any]], device: str) -> None:
    from gw_jax.cli.printing import print_table

    header = (
        "task",
        "games",
        "questions",
        "objects",
        "a second",
        "spread",
        "compile s",
        "peak MB",
        "error",
    )
    lines = [
        [
            f"{row['task']} ({row['unit']})",
            *(f"{row[axis]:,g}" for axis in ("games", "questions", "objects")),
            f"{row['per_second']:,.0f}",
            f"±{(row['spread'][1] - row['spread'][0]) / 2 / row['per_second']:.0%}",
            f"{row['compile_seconds']:.1f}",
            f"{row['peak_bytes'] / 1e6:,.0f}",
            "" if row["float64_error"] is None else f"{row['float64_error']:.0e}",
        ]
        for row in rows
    ]
    print_table(f"Median throughput on {device}; the error is against float64", header, lines)
