"""The user's own code, as a flag names it. A run folder never does."""

import importlib.util
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from gw_jax.errors import InputError
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.terminal import printable


def load_agents(names: Sequence[str], flag: str = "--agents") -> list[Any]:
    """Each is FILE.py:NAME or MODULE:NAME, where NAME is an agent or its class."""
    return [_load(name, flag) for name in names]


def load_named(given: Sequence[str], flag: str, taken: Iterable[str]) -> dict[str, Any]:
    """Each under its NAME or, if those would clash, under all that the flag says."""
    names = [each.rpartition(":")[2] for each in given]
    if len(set(names).difference(taken)) < len(names):
        names = list(given)
    return dict(zip(map(printable, names), load_agents(given, flag), strict=True))


def _load(given: str, flag: str) -> Any:
    source, _, name = given.rpartition(":")
    if not source:
        raise InputError(f"{flag} {given}: write FILE.py:NAME or MODULE:NAME")
    load = _run_file if source.endswith(".py") else _import
    try:
        found = getattr(load(source), name)
        return found() if isinstance(found, type) else found
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(f"{flag} {given}: {error}") from None


def _import(module: str) -> Any:
    """Also from the current folder, which an installed command does not search by itself."""
    sys.path.append("")
    return importlib.import_module(module)


def _run_file(source: str) -> Any:
    """As a module named by its whole path, which can import its neighbours."""
    path = local_path(source).absolute()
    spec: Any = importlib.util.spec_from_file_location(str(path).replace(".", "_"), path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    return module
