"""What the code from `operators` uses while it runs.

A proxy stands in for an operand while Python's own syntax does the rest. So the order of evaluation,
the truth tests and the positions are Python's, and no scope gains a variable.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from errwrap.runtime.hiding import functions_in, hide_code

Operation = Callable[..., Any]


class Hook:
    """Holds the hook, and hides its frames in each process that the converted code reaches."""

    __slots__ = ("call",)

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call = call
        _hide_callable(call)

    def __reduce__(self) -> tuple[object, ...]:
        return Hook, (self.call,)


def _hide_callable(target: Any) -> None:
    while isinstance(target, partial):
        target = target.func
    # Only what the call runs: an object's other methods are not the hook.
    is_class = isinstance(target, type)
    for part in (target.__new__, target.__init__) if is_class else (target, type(target).__call__):
        for function in functions_in(part):
            hide_code(function.__code__)


class Operand:
    """One of a chain of comparisons, all written as `<`. It knows the real operator on its left."""

    __slots__ = ("hook", "value", "op", "is_negated")

    def __init__(self, hook: Hook, value: object, op: Any = None, is_negated: bool = False) -> None:
        self.hook = hook
        self.value = value
        self.op = op
        self.is_negated = is_negated

    def __lt__(self, right: Operand) -> Any:
        call = self.hook.call
        if right.op is not operator.contains:
            return call(right.op, self.value, right.value)
        found = call(operator.contains, right.value, self.value)
        return call(operator.not_, found) if right.is_negated else found


class Items:
    """The container in a subscript that is assigned, deleted, or updated by `op`."""

    __slots__ = ("hook", "container", "op")

    def __init__(self, hook: Hook, container: object, op: Operation | None = None) -> None:
        self.hook = hook
        self.container = container
        self.op = op

    def __getitem__(self, index: object) -> _Updated:
        return _Updated(self.hook, self.hook.call(operator.getitem, self.container, index), self.op)

    def __setitem__(self, index: object, value: object) -> None:
        self.hook.call(operator.setitem, self.container, index, value)

    def __delitem__(self, index: object) -> None:
        self.hook.call(operator.delitem, self.container, index)


class Attributes:
    """The owner of an attribute that is updated by `op`. Every name on it is the owner's."""

    __slots__ = ("state",)

    def __init__(self, hook: Hook, owner: object, op: Operation) -> None:
        object.__setattr__(self, "state", (hook, owner, op))

    def __getattribute__(self, name: str) -> _Updated:
        hook, owner, op = object.__getattribute__(self, "state")
        return _Updated(hook, getattr(owner, name), op)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(object.__getattribute__(self, "state")[1], name, value)


class _Updated:
    """The old value in an augmented assignment, which is always written as `+=`."""

    __slots__ = ("hook", "value", "op")

    def __init__(self, hook: Hook, value: object, op: Operation | None) -> None:
        self.hook = hook
        self.value = value
        self.op = op

    def __iadd__(self, right: object) -> Any:
        return self.hook.call(self.op, self.value, right)
