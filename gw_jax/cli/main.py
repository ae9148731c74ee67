"""The entry point: pick the command, parse its flags, and turn failures into one line."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from gw_jax.errors import InputError, Interrupted

_COMMANDS = {
    "reproduce": ("runs", "Train the oracles and questioners, and print Table 1"),
    "evaluate": ("runs", "Judge a run by an outside answerer, recorded games or your own scenes"),
    "report": ("report", "Write an HTML report of one or more runs"),
    "play": ("play", "Hide an object and answer the questioner yourself"),
    "bench": ("bench", "Measure throughput"),
    "inspect": ("data", "Check and summarise a games file"),
    "download": ("data", "Fetch the official games files"),
    "features": ("data", "Compute VGG16 fc8 features from photos"),
}


def main(argv: Sequence[str] | None = None) -> None:
    try:
        parse(list(sys.argv[1:] if argv is None else argv)).run()
    except BrokenPipeError:  # as after `| head`
        os._exit(141)
    except (InputError, OSError) as error:
        _leave(f"gw-jax: {error}", 1)
    except Interrupted as stop:
        _leave(f"gw-jax: {stop}", 128 + stop.signal_number)
    except KeyboardInterrupt:
        _leave("gw-jax: stopped", 130)


def _leave(message: str, status: int) -> None:
    print(message, file=sys.stderr, flush=True)
    jax = sys.modules.get("jax")
    if status == 1 and jax and jax.distributed.is_initialized():
        os._exit(status)  # an orderly exit would wait for hosts that are waiting for this one
    sys.exit(status)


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
    return tyro.cli(command, **options)


def _defaults(argv: list[str]) -> Any:
    """The settings that --preset and --config give, for the other flags to override."""
    from gw_jax.presets import preset, read_config

    parser = argparse.ArgumentParser("gw-jax reproduce", add_help=False, allow_abbrev=False)
    parser.add_argument("--preset")
    parser.add_argument("--config", type=Path)
    given = parser.parse_known_args(argv)[0]
    if given.config:
        return read_config(given.config, given.preset)
    return preset(given.preset or "quick")
