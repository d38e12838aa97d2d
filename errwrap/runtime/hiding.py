"""Which frames tracebacks leave out, and the switch that shows them all."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Iterator
from functools import partial
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import TypeVar

from errwrap.errors import a_or_an
from errwrap.runtime.tags import Owner

T = TypeVar("T")

full = os.environ.get("ERRWRAP_TRACEBACK") == "full"

_PARTS = ("__func__", "func", "fget", "fset", "fdel", "__wrapped__")
_HOLDERS = (FunctionType, MethodType, staticmethod, classmethod, property, partial)

_packages = {"errwrap"}
# By identity, since equal code objects can come from different files.
hidden_codes: dict[int, weakref.ref[CodeType]] = {}


class _HiddenModules(dict[object, bool]):
    def __missing__(self, name: object) -> bool:
        parts = name.split(".") if isinstance(name, str) else []
        hidden = self[name] = any(".".join(parts[: end + 1]) in _packages for end in range(len(parts)))
        return hidden


hidden_modules = _HiddenModules()


def hide(target: T) -> T:
    """Drop a module's, class's or function's frames from tracebacks that pass through converted code.

    A module may be given by name, and a package covers its submodules. Returns `target`.
    """
    if isinstance(target, str | ModuleType):
        _packages.add(target if isinstance(target, str) else target.__name__)
        hidden_modules.clear()
        return target
    functions = list(functions_in(target))
    # A wrapper that the caller has just defined is framework code, but what it wraps is the user's.
    if isinstance(target, FunctionType) and target.__code__ in sys._getframe(1).f_code.co_consts:
        functions = [target]
    if not functions and not isinstance(target, type):
        raise TypeError(
            "hide() takes a module, a module's name, a class or a function written in Python, "
            f"not {a_or_an(target)}"
        )
    for function in functions:
        hide_code(function.__code__)
    return target


def functions_in(target: object) -> Iterator[FunctionType]:
    """The Python functions that a function, method, descriptor or class is made of."""
    pending, seen = [target], {id(target)}
    for current in pending:
        if isinstance(current, FunctionType):
            yield current
        if isinstance(current, type):
            inside = f"{current.__qualname__}."
            members = vars(current).values()
            parts = [
                one for one in members if not isinstance(one, type) or one.__qualname__.startswith(inside)
            ]
        else:
            # Only known kinds are followed, since a mock has every attribute.
            parts = [getattr(current, name, None) for name in _PARTS]
            parts = [
                part for part in parts if isinstance(part, _HOLDERS) or hasattr(type(part), "cache_info")
            ]
        pending += [part for part in parts if id(part) not in seen]
        seen.update(map(id, parts))


def hide_code(code: CodeType) -> None:
    key, forget = id(code), hidden_codes.pop
    hidden_codes[key] = weakref.ref(code, lambda _: forget(key, None))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            hide_code(constant)


def is_hidden(frame: FrameType) -> bool:
    return hidden_modules[frame.f_globals.get("__name__")] or id(frame.f_code) in hidden_codes


def is_hidden_function(owner: Owner) -> bool:
    """For spliced code, which has no code object of its own."""
    codes = filter(None, [reference() for reference in hidden_codes.copy().values()])
    place = (owner.filename, owner.name, owner.first_line)
    return any((code.co_filename, code.co_name, code.co_firstlineno) == place for code in codes)


def is_errwraps(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "errwrap"


def hidden_files() -> set[object]:
    """The files of the hidden modules, for stacks that were recorded without their frames."""
    modules = [module for name, module in sys.modules.copy().items() if hidden_modules[name]]
    return {getattr(module, "__dict__", {}).get("__file__") for module in modules}


class full_tracebacks:
    """Keep every frame from now on, or stop doing so. In a `with` statement, only until its end."""

    def __init__(self, enabled: bool = True) -> None:
        global full
        self._before, full = full, bool(enabled)

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        global full
        full = self._before
