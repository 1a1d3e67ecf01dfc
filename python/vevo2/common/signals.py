"""PyAV swallows what a signal's handler raises inside its callbacks, and loses those bytes."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

ENDING = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
ITEMS_AT_ONCE = 64
Item = TypeVar("Item")


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Ctrl-C and its like take effect when the block ends."""
    # Python runs handlers in the main thread alone.
    numbers = ENDING if threading.current_thread() is threading.main_thread() else []
    handlers = {number: each for number in numbers if callable(each := signal.getsignal(number))}
    arrived: list[int] = []
    try:
        for number in handlers:
            signal.signal(number, lambda which, _: arrived.append(which))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in arrived:
            handlers[number](number, None)


def with_signals_deferred(items: Iterator[Item]) -> Iterator[Item]:
    while True:
        with signals_deferred():
            some = list(islice(items, ITEMS_AT_ONCE))
        if not some:
            return
        yield from some
