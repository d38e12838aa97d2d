"""The places where the user's code keeps values, read and written without running any of that code."""

from __future__ import annotations

from collections.abc import Iterable
from opcode import EXTENDED_ARG, opmap
from types import CodeType, FunctionType, MemberDescriptorType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from errwrap.passes.staging.backend import UNSET
from errwrap.passes.staging.own_builtins import BUILTINS
from errwrap.passes.staging.plan import Store

__builtins__ = BUILTINS

T = TypeVar("T")

_PLAIN_KEYS: dict[type, tuple[type, ...]] = {dict: (str, int, bool, bytes, type(None)), list: (int,)}
_assigned: WeakKeyDictionary[CodeType, frozenset[str]] = WeakKeyDictionary()


class Place:
    """A cell's contents or a `__slots__` attribute; or an item of a dict or a list."""

    def __init__(self, holder: Any, key: Any, is_attribute: bool = False) -> None:
        self.holder, self.key, self.is_attribute = holder, key, is_attribute

    def get(self) -> Any:
        try:
            if self.is_attribute:
                return object.__getattribute__(self.holder, self.key)
            return self.holder[self.key]
        except (LookupError, ValueError, AttributeError):
            return UNSET

    def set(self, value: Any) -> None:
        kind = type(self.holder)
        if value is not UNSET:
            (object.__setattr__ if self.is_attribute else kind.__setitem__)(self.holder, self.key, value)
        elif self.get() is not UNSET:
            (object.__delattr__ if self.is_attribute else kind.__delitem__)(self.holder, self.key)


def variable(function: FunctionType, name: str) -> Place:
    """A closure variable or a global of `function`."""
    name, free = _as_compiled(function, name), function.__code__.co_freevars
    if name in free:
        return Place((function.__closure__ or ())[free.index(name)], "cell_contents", True)
    return Place(function.__globals__, name)


def stored(function: FunctionType, store: Store, changed: Iterable[str]) -> Place | None:
    """What a store assigns to, if that exists and stays the same while the `changed` variables do not."""
    if store.root is None or store.root in changed:
        return None
    place = variable(function, store.root)
    key: Any
    for kind, key in store.path:
        holder = place.get()
        if kind == "attribute":
            key = _as_compiled(function, key)
            member = next((vars(c)[key] for c in type(holder).__mro__ if key in vars(c)), None)
            if type(member) is MemberDescriptorType:
                place = Place(holder, key, True)
                continue
            if hasattr(type(member), "__set__"):
                return None
            holder = Place(holder, "__dict__", True).get()
        elif kind == "variable":
            key = UNSET if key in changed else variable(function, key).get()
        if type(key) not in _PLAIN_KEYS.get(type(holder), ()):
            return None
        place = Place(holder, key)
    return place if place.get() is not UNSET else None


class Assigns:
    """An operand's lambda cannot hold a walrus. So it has one of these as a default, and calls `assign`.

    Each variable is given as `lambda: name`.
    """

    def __init__(self, *readers: FunctionType) -> None:
        self.readers = readers


def assign(reader: FunctionType, value: T) -> T:
    _read_by(reader)[1].set(value)
    return value


def assigned_by_calling(values: Iterable[object], namespace: dict[str, Any]) -> list[tuple[str, Place]]:
    """The variables that the functions among `values`, and those that they close over, may assign.

    Only the user's module is followed: what a library keeps in its closures is its own affair.
    """
    found: dict[tuple[int, object], tuple[str, Place]] = {}
    functions = list(dict.fromkeys(value for value in values if type(value) is FunctionType))
    for function in functions:
        if function.__globals__ is not namespace:
            continue
        named = [_read_by(r) for x in function.__defaults__ or () if type(x) is Assigns for r in x.readers]
        for name in function.__code__.co_freevars:
            value = (place := variable(function, name)).get()
            if type(value) is FunctionType and value not in functions:
                functions.append(value)
            if value is not UNSET and name in _assigned_cells(function.__code__):
                named.append((name, place))
        found.update({(id(place.holder), place.key): (name, place) for name, place in named})
    return sorted(found.values(), key=lambda pair: pair[0])


def _read_by(reader: FunctionType) -> tuple[str, Place]:
    name = (reader.__code__.co_freevars or reader.__code__.co_names)[0]
    return name, variable(reader, name)


def _assigned_cells(code: CodeType) -> frozenset[str]:
    if (names := _assigned.get(code)) is None:
        variables = [*dict.fromkeys(code.co_varnames + code.co_cellvars), *code.co_freevars]
        own, argument = [], 0
        for operation, byte in zip(code.co_code[::2], code.co_code[1::2], strict=True):
            if operation == opmap["STORE_DEREF"]:
                own.append(variables[argument | byte])
            argument = (argument | byte) << 8 if operation == EXTENDED_ARG else 0
        inner = [_assigned_cells(constant) for constant in code.co_consts if type(constant) is CodeType]
        names = _assigned[code] = frozenset(own).union(*inner).intersection(code.co_freevars)
    return names


def _as_compiled(function: FunctionType, name: str) -> str:
    if not name.startswith("__") or name.endswith("__"):
        return name
    code = function.__code__
    return next((known for known in (*code.co_freevars, *code.co_names) if known.endswith(name)), name)
