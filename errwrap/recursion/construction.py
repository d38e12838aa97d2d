"""Calls a class as `type.__call__` does, but with substitutes for its `__new__` and `__init__`.

No Python frame may stand between those and the caller, or `warnings.warn(stacklevel=)` and logging would
name it. So the steps are chained with `map`, and the Python ones have returned before the user's run.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import call
from types import BuiltinFunctionType
from typing import Any

from errwrap.reach import class_attribute


class Construction(map):  # type: ignore[type-arg]
    """To make one is to make an instance of `target`, which `finish` then takes out."""

    __slots__ = ("made",)
    made: list[object]

    def __new__(
        cls, resolve: Callable[[Any], Any], target: type, new: Any, /, *args: object, **kwargs: object
    ) -> Construction:
        made: list[object] = []

        def initializer(instance: object) -> Callable[[], object]:
            made.append(instance)
            if not type.__subclasscheck__(target, type(instance)):
                return _nothing
            return partial(resolve(special_method(instance, "__init__")), *args, **kwargs)

        allocated = map(call, [partial(new, target, *args, **kwargs)])
        self = map.__new__(cls, _checked, map(call, map(initializer, allocated)))
        self.made = made
        return self

    # Python looks this up once `__new__` has returned, and that runs the chain.
    __init__ = property(next)


def finish(result: Any) -> Any:
    """What a call gives to the user's code."""
    return result.made.pop() if type(result) is Construction else result


def allocator(target: type) -> Any:
    """The `__new__` that calling `target` runs."""
    new: Any = target.__new__
    if type(new) is not BuiltinFunctionType:
        return new
    # A built-in one is inherited with the memory layout, and not along the MRO.
    while type(new := vars(target).get("__new__")) is not BuiltinFunctionType and target.__base__:
        target = target.__base__
    return new


def special_method(instance: object, name: str) -> Any:
    """The bound method that Python itself would call: the instance's own attributes do not count."""
    found = class_attribute(type(instance), name)
    bind = getattr(type(found), "__get__", None)
    return found if bind is None else bind(found, instance, type(instance))


def _checked(returned: object) -> Callable[..., None]:
    if returned is not None:
        raise TypeError(f"__init__() should return None, not '{type(returned).__name__}'")
    return _nothing


def _nothing(*args: object, **kwargs: object) -> None:
    return None
