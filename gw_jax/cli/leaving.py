"""Turning failures and signals into one line and an exit status."""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from gw_jax.errors import InputError, Interrupted
from gw_jax.runtime.terminal import printable

_LOST_PEER = ("Gloo", "NCCL operation", "DEADLINE_EXCEEDED", "UNAVAILABLE")  # in XLA's errors


def run_or_explain(command: Callable[[], None]) -> None:
    try:
        with _ctrl_c_never_lost():
            command()
    except BrokenPipeError:  # as after `| head`
        os._exit(141)
    except (InputError, OSError) as error:
        _leave(str(error), 1, at_once=_has_peers())
    except Interrupted as stop:  # every process stops at the same point
        _leave(str(stop), 128 + stop.signal_number, at_once=False)
    except KeyboardInterrupt:
        _leave("stopped", 130, at_once=_has_peers())
    except Exception as error:
        if not _has_peers():
            raise
        if not any(sign in str(error) for sign in _LOST_PEER):
            traceback.print_exc()
            _leave("this process failed", 1, at_once=True)
        cause = str(error).partition("\n")[0]
        _leave(f"another process has stopped or cannot be reached ({cause})", 1, at_once=True)


def _has_peers() -> bool:
    """An orderly exit would then wait for hosts that are gone, or are waiting for this one."""
    distributed = sys.modules.get("jax.distributed")
    return hasattr(distributed, "is_initialized") and distributed.is_initialized()  # type: ignore[union-attr]


def _leave(message: str, status: int, at_once: bool) -> NoReturn:
    print(f"gw-jax: {printable(message)}", file=sys.stderr, flush=True)
    if at_once:
        os._exit(status)
    sys.exit(status)


@contextmanager
def _ctrl_c_never_lost() -> Iterator[None]:
    """Modules that are loading swallow a KeyboardInterrupt, and so does the garbage collector."""

    def interrupt(number: int, frame: Any) -> None:
        callers = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
        if any(name.startswith("<frozen importlib") for name in callers):
            _leave("stopped", 130, at_once=True)
        raise KeyboardInterrupt

    def unraisable(lost: Any) -> None:
        if lost.exc_type is KeyboardInterrupt:
            _leave("stopped", 130, at_once=True)
        noted = lost.exc_type is Interrupted  # the stages have seen that signal, and will stop
        late = str(lost.exc_value) == "Event loop is closed"  # the rest of a failed checkpoint
        if not (noted or late):
            hook(lost)

    handler, hook = signal.signal(signal.SIGINT, interrupt), sys.unraisablehook
    sys.unraisablehook = unraisable  # for good: other threads can fail while the process exits
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
