"""Telling the user that a wait is numba's, and will not come again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from numba.core import event

from .._runtime import progress


class _Notice(event.Listener):
    """Shows a bar while one of our loops compiles. One that is read from disk sends no event."""

    def __init__(self, bars: ExitStack) -> None:
        self.bars, self.depth = bars, 0

    def on_start(self, started: event.Event) -> None:
        if not self.depth and started.data["dispatcher"].__module__.startswith("owa_lib."):
            self.bars.enter_context(progress(None, "compiling, on first use only", 1, delay=0))
        self.depth += 1  # a loop compiles what it calls

    def on_end(self, ended: event.Event) -> None:
        self.depth = max(self.depth - 1, 0)  # another thread's loop may have begun before we did
        if not self.depth:
            self.bars.close()


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Say so whenever the work inside has to compile a loop."""
    with ExitStack() as bars, event.install_listener("numba:compile", _Notice(bars)):
        yield
