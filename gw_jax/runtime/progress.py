"""What a run says while it works: bars or plain lines, JSON Lines, and TensorBoard events."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from gw_jax.runtime.files import writing
from gw_jax.runtime.hosts import is_writer, write_text
from gw_jax.runtime.terminal import printable

SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    if is_writer():
        print(printable(message), file=sys.stderr, flush=True)


class Log:
    """The metrics of one stage."""

    def __init__(self, stage: str, bars: Progress, folder: Path, events: Any) -> None:
        self.stage, self.bars, self.folder, self.events = stage, bars, folder, events
        self.task = bars.add_task(stage, total=None, metrics="")
        self.last_line = time.monotonic()

    def record(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        if not is_writer():
            return
        path = self.folder / "metrics.jsonl"
        with writing(path), path.open("a", encoding="utf-8") as lines:
            lines.write(json.dumps({"stage": self.stage, "step": step} | metrics) + "\n")
        with writing(self.folder / "tensorboard"):
            for name, value in metrics.items():
                summary = scalar(f"{self.stage}/{name}", value)
                self.events.write_event(Event(wall_time=time.time(), step=step, summary=summary))
            self.events.flush()
        shown = " ".join(
            f"{name} {metrics[name]:.3f}" for name in ("loss", "success") if name in metrics
        )
        self.bars.update(self.task, completed=step, total=steps, metrics=shown)
        if self.bars.disable and time.monotonic() - self.last_line > SECONDS_BETWEEN_LINES:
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
        with suppress(OSError):  # each record was flushed, so any failure has been raised already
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
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError, KeyError, msgspec.DecodeError):  # as when a disk was full
            report = msgspec.json.decode(line, type=dict)
            stage = msgspec.convert(report.pop("stage"), str)
            metrics = msgspec.convert(report, dict[str, float])
            step = msgspec.convert(report["step"], int)
            stages.setdefault(stage, {})[step] = metrics | {"step": step}
    return {stage: [steps[step] for step in sorted(steps)] for stage, steps in stages.items()}


def forget_metrics(folder: Path, stages: Iterable[str]) -> None:
    path, starts = folder / "metrics.jsonl", [json.dumps({"stage": name})[:-1] for name in stages]
    if path.exists():
        lines = path.read_text("utf-8", "replace").splitlines(keepends=True)
        write_text(path, "".join(line for line in lines if not line.startswith(tuple(starts))))
