"""Which functions are the user's, and so are converted without being named."""

from __future__ import annotations

import os
from types import FunctionType
from typing import TypeVar

from errwrap.errors import a_or_an
from errwrap.runtime import hiding
from errwrap.targets import the_function

T = TypeVar("T")

#: An attribute, so that it is pickled with the function and `functools.wraps` passes it on.
OPTED_OUT = "_errwrap_do_not_convert"

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_INSTALLED = frozenset(("site-packages", "dist-packages"))


def do_not_convert(target: T) -> T:
    """Keep a function from being converted as a callee, with its class, or with its module."""
    if isinstance(target, type) or not (callable(target) or hasattr(target, "__get__")):
        given = f"the class {target.__name__}" if isinstance(target, type) else f"{a_or_an(target)}"
        raise TypeError(f"do_not_convert takes a function or a method, not {given}")
    the_function(target).__dict__[OPTED_OUT] = True
    if isinstance(target, FunctionType):
        target.__dict__[OPTED_OUT] = True
    return target


def package_of(function: FunctionType) -> str:
    namespace = function.__globals__
    # Under `python -m`, only `__package__` tells.
    return str(namespace.get("__package__") or namespace.get("__name__")).partition(".")[0]


def is_users_function(function: FunctionType, home: str) -> bool:
    """Whether it is neither hidden, generated, nor from a library other than the package `home`."""
    code, namespace = function.__code__, function.__globals__
    if hiding.hidden_modules[namespace.get("__name__")] or id(code) in hiding.hidden_codes:
        return False
    path = code.co_filename
    if path.startswith("<"):
        # dataclasses, attrs and namedtuple `exec` special methods, and then name them after the class.
        is_generated = function.__name__.startswith("__") and function.__qualname__ != code.co_qualname
        if is_generated or code.co_qualname.startswith("__create_fn__.") or path.startswith("<frozen "):
            return False
        path = str(namespace.get("__file__"))
    if _INSTALLED.intersection(path.split(os.sep)):
        return package_of(function) == home
    return not path.startswith(_STANDARD_LIBRARY)
