"""What the online loop needs of numba: inner loops, methods, and a word to the waiting user."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core import event
from numba.extending import overload, register_jitable

from .._runtime import progress

INNER: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}


def inner(**options: Any) -> Callable[[Callable], Any]:
    """Mark a loop that only compiled code calls. With no entry from Python, it compiles sooner."""
    return register_jitable(**INNER, **options)


def method(name: str) -> Callable:
    """Return a function by which compiled code can call the method `name` of a named tuple.

    ``method("push")(loss, x)`` is ``loss.push(x)``. The class is known while compiling, so only
    the variant in use is compiled, and no step has to ask which one that is.
    """

    def call(instance: Any, *args: Any) -> Any:
        return getattr(instance, name)(*args)

    @overload(call, strict=False, jit_options=INNER)
    def find(instance: Any, *args: Any) -> Callable:
        return getattr(instance.instance_class, name)

    return call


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
