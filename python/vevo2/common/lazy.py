"""Values that are computed once, even when several threads ask at the same time."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

from vevo2.errors import ClosedError

POLL_SECONDS = 0.05  # between two looks at whether a waiting request has been cancelled
Value = TypeVar("Value")


class lazy(Generic[Value]):
    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return cast(Value, self)
        # Once stored, the instance's own attribute hides this descriptor.
        state = vars(instance)
        with state.setdefault(f"_{self._name}_lock", threading.Lock()):
            if self._name not in state:
                state[self._name] = self._compute(instance)
        return cast(Value, state[self._name])


class SharedLoad(Generic[Value]):
    """A value that takes long to make. A thread that waits for another's can stop waiting."""

    def __init__(self) -> None:
        self.value: Value | None = None
        self._closed = False
        self._lock = threading.Lock()

    def get(self, make: Callable[[], Value], check: Callable[[], None]) -> Value:
        if (value := self.value) is not None:
            return value
        while not self._lock.acquire(timeout=POLL_SECONDS):
            check()
        try:
            if self.value is None and not self._closed:
                self.value = make()
            if self._closed:  # perhaps while it was being made
                self.value = None
            if (value := self.value) is None:
                raise ClosedError
            return value
        finally:
            self._lock.release()

    def close(self) -> None:
        self._closed = True
        self.value = None
