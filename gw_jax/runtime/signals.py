"""Stopping safely when asked to."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from gw_jax.errors import Interrupted
from gw_jax.runtime.hosts import on_any_host


class Signals:
    """SIGTERM and Ctrl-C. They wait while there is progress to save, or other hosts to tell."""

    def __init__(self) -> None:
        self.received = 0
        self.waiting = False

    def handle(self, number: int, frame: Any) -> None:
        again, self.received = self.received == signal.SIGINT, number
        if again:
            raise KeyboardInterrupt
        if not (self.waiting or jax.process_count() > 1):
            raise Interrupted(number)

    def agreed(self) -> bool:
        return on_any_host(bool(self.received))

    def stop(self) -> Interrupted:
        return Interrupted(self.received or signal.SIGTERM)

    def check(self) -> None:
        if self.agreed():
            raise self.stop()

    @contextmanager
    def installed(self) -> Iterator["Signals"]:
        main = threading.current_thread() is threading.main_thread()  # no other may set handlers
        old = {n: signal.signal(n, self.handle) for n in (signal.SIGINT, signal.SIGTERM) if main}
        try:
            yield self
        finally:
            for number, handler in old.items():
                signal.signal(number, handler or signal.SIG_DFL)
