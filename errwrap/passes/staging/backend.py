"""What a framework implements to take over control flow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from errwrap.errors import a_or_an
from errwrap.passes.staging.own_builtins import BUILTINS

__builtins__ = BUILTINS

State = tuple[Any, ...]


class _Unset(int):
    """An `int`, so that a tracer which knows nothing of it still takes it as a number."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "UNSET"

    def __reduce__(self) -> str:
        return "UNSET"


#: Stands in a state for a value that does not exist on this path, and that nothing will read on it.
UNSET = _Unset()


class Backend:
    """Stages nothing. Override `is_staged`, and the operations that your values need.

    A `state` is a tuple of the variables that the block changes, sorted by name. After them come the
    flags and the result of any `break`, `continue` or `return`. The defaults run the block at once.
    """

    def is_staged(self, value: Any) -> bool:
        return False

    def cond(
        self, predicate: Any, then: Callable[[State], State], orelse: Callable[[State], State], state: State
    ) -> State:
        return then(state) if predicate else orelse(state)

    def while_loop(self, test: Callable[[State], Any], body: Callable[[State], State], state: State) -> State:
        while test(state):
            state = body(state)
        return state

    def for_loop(self, iterable: Any, body: Callable[[Any, State], State], state: State) -> State:
        for item in iterable:
            state = body(item, state)
        return state


def checked(result: object, given: State, operation: str) -> State:
    if not isinstance(result, tuple | list) or len(result) != len(given):
        found = f"one of length {len(result)}" if isinstance(result, tuple | list) else a_or_an(result)
        raise TypeError(
            f"the backend's {operation}() must return a state of length {len(given)}, not {found}"
        )
    return tuple(result)
