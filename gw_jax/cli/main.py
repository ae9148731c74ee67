"""The entry point: pick the command and parse its flags."""

import argparse
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import fields, is_dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from gw_jax.cli.leaving import run_or_explain
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.terminal import printable

_COMMANDS = {
    "reproduce": ("reproduce", "Train the oracles and questioners, and print Table 1"),
    "evaluate": ("evaluate", "Judge a run with your own questioners, answerer, games or scenes"),
    "report": ("report", "Write an HTML report of one or more runs"),
    "play": ("play", "Hide an object and answer the questioner yourself"),
    "bench": ("bench", "Measure throughput"),
    "inspect": ("data", "Check and summarise a games file"),
    "download": ("data", "Fetch the official games files"),
    "features": ("data", "Compute VGG16 fc8 features from photos"),
}


def main(argv: Sequence[str] | None = None) -> None:
    run_or_explain(lambda: parse(list(sys.argv[1:] if argv is None else argv)).run())


def parse(argv: list[str]) -> Any:
    """The command that `argv` asks for. Only its own flags are built, which keeps --help quick."""
    parser = argparse.ArgumentParser(
        prog="gw-jax",
        description="Goal-oriented visual dialog (GuessWhat?!) in JAX. Each command has --help.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    chosen = parser.parse_args(argv[:1] or ["--help"])
    if chosen.version:
        parser.exit(print(f"gw-jax {import_module('gw_jax').__version__}") or 0)

    import tyro

    module = import_module(f"gw_jax.cli.{_COMMANDS[chosen.command][0]}")
    command = getattr(module, chosen.command.capitalize())
    options: dict[str, Any] = {"prog": f"gw-jax {chosen.command}", "args": argv[1:]}
    if chosen.command == "reproduce":
        options["default"] = command(settings=_defaults(argv[1:]))
    with _echoing_safely(argv):
        return _with_local_paths(tyro.cli(command, **options))


@contextmanager
def _echoing_safely(argv: list[str]) -> Iterator[None]:
    """The parser repeats an argument that it cannot place, which may be a folder's name."""
    if all(printable(word) == word for word in argv):
        yield
        return
    try:
        with redirect_stderr(io.StringIO()) as complaint:
            yield
    finally:
        for line in complaint.getvalue().splitlines():
            print(printable(line), file=sys.stderr)


def _with_local_paths(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_with_local_paths, value))
    if is_dataclass(value) and not isinstance(value, type):
        parts = {each.name: getattr(value, each.name) for each in fields(value)}
        return replace(value, **{name: _with_local_paths(part) for name, part in parts.items()})
    return local_path(value) if isinstance(value, Path) else value


def _defaults(argv: list[str]) -> Any:
    """The settings that --preset and --config give, for the other flags to override."""
    from gw_jax.settings.presets import preset, read_config

    parser = argparse.ArgumentParser("gw-jax reproduce", add_help=False, allow_abbrev=False)
    parser.add_argument("--preset")
    parser.add_argument("--config", type=Path)
    given = parser.parse_known_args(argv)[0]
    if given.config:
        return read_config(local_path(given.config), given.preset)
    return preset(given.preset or "quick")
