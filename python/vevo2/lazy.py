"""A property that is computed once, even when several threads ask at the same time."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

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
