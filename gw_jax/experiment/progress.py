"""What a run says while it works: bars or plain lines, JSON Lines, and TensorBoard events."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from gw_jax.hosts import is_writer

_SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    if is_writer():
        print(message, file=sys.stderr, flush=True)


class Log:
    """The metrics of one stage."""

    def __init__(self, stage: str, bars: Progress, folder: Path, events: Any) -> None:
        self.stage, self.bars, self.folder, self.events = stage, bars, folder, events
        self.task = bars.add_task(stage, total=None, metrics="")
        self.last_line = time.monotonic()

    def record(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        if not is_writer():
            return
        with (self.folder / "metrics.jsonl").open("a", encoding="utf-8") as lines:
            lines.write(json.dumps({"stage": self.stage, "step": step} | metrics) + "\n")
        for name, value in metrics.items():
            summary = scalar(f"{self.stage}/{name}", value)
            self.events.write_event(Event(wall_time=time.time(), step=step, summary=summary))
        self.events.flush()
        shown = " ".join(
            f"{name} {metrics[name]:.3f}" for name in ("loss", "success") if name in metrics
        )
        self.bars.update(self.task, completed=step, total=steps, metrics=shown)
        if self.bars.disable and time.monotonic() - self.last_line > _SECONDS_BETWEEN_LINES:
            self.last_line = time.monotonic()
            say(f"{self.stage}: step {step} of {steps}, {shown}")


@contextmanager
def event_file(folder: Path) -> Iterator[Any]:
    if not is_writer():
        yield None
        return
    (folder / "tensorboard").mkdir(exist_ok=True)
    events = EventsWriter(str(folder.absolute() / "tensorboard" / "events"))
    try:
        yield events
    finally:
        events.close()


@contextmanager
def logged(stage: str, folder: Path, events: Any) -> Iterator[Log]:
    """Show a stage at work, and say how long it took."""
    columns = TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn()
    bars = Progress(
        *columns,
        TextColumn("{task.fields[metrics]}"),
        console=Console(stderr=True),
        transient=True,
        disable=not (sys.stderr.isatty() and is_writer()),
    )
    start = time.monotonic()
    bars.start()
    try:
        yield Log(stage, bars, folder, events)
    finally:
        bars.live.stop()
    say(f"{stage}: done in {time.monotonic() - start:.1f} s")


def read_metrics(folder: Path) -> dict[str, list[dict[str, Any]]]:
    """Each stage's reports in order of step. Steps that a resumed run repeated count once."""
    stages: dict[str, dict[int, dict[str, Any]]] = {}
    path = folder / "metrics.jsonl"
    for line in path.read_text("utf-8").splitlines() if path.exists() else []:
        try:
            report = json.loads(line)
        except ValueError:  # cut short by a full disk
            continue
        stages.setdefault(report["stage"], {})[report["step"]] = report
    return {stage: [steps[step] for step in sorted(steps)] for stage, steps in stages.items()}
