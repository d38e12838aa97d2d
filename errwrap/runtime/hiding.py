"""Which frames tracebacks leave out, and the switch that shows them all."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import TypeVar

T = TypeVar("T")

full = os.environ.get("ERRWRAP_TRACEBACK") == "full"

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
    if not functions and not isinstance(target, type):
        raise TypeError(
            "hide() takes a module, a module's name, a class or a function written in Python, "
            f"not a {type(target).__name__}"
        )
    for function in functions:
        hide_code(function.__code__)
    return target


def functions_in(target: object) -> Iterator[FunctionType]:
    """The Python functions that a function, method, descriptor or class is made of."""
    if isinstance(target, FunctionType):
        yield target
    elif isinstance(target, type):
        for member in vars(target).values():
            if not isinstance(member, type) or member.__qualname__.startswith(f"{target.__qualname__}."):
                yield from functions_in(member)
    else:
        for name in ("__func__", "func", "fget", "fset", "fdel", "__wrapped__"):
            if isinstance(part := getattr(target, name, None), FunctionType):
                yield part
                if name == "__func__":  # A bound method passes on its function's `__wrapped__`.
                    return


def hide_code(code: CodeType) -> None:
    key, forget = id(code), hidden_codes.pop
    hidden_codes[key] = weakref.ref(code, lambda _: forget(key, None))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            hide_code(constant)


def is_hidden(frame: FrameType) -> bool:
    return hidden_modules[frame.f_globals.get("__name__")] or id(frame.f_code) in hidden_codes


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
