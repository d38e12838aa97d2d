"""Reaches the user's function inside whatever was put around it, and puts the same around the result."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cached_property, partial, partialmethod
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import Any

from errwrap.compiler.functions import Blueprint, rebuild
from errwrap.compiler.texts import candidate_texts
from errwrap.errors import ConversionError, Finding, SourceUnavailableError, a_or_an
from errwrap.excerpts import Excerpt, excerpt
from errwrap.reach import closure_values, contents, functions_within

Convert = Callable[[FunctionType], FunctionType]

_BUILTINS = (BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType, type("".__add__))


def replace_function(target: Any, convert: Convert) -> Any:
    """Something like `target`, with `convert` applied to each of the user's functions in it."""
    if isinstance(target, FunctionType):
        return _through_wrapper(target, convert) if _is_wrapper(target) else convert(target)
    if isinstance(target, MethodType):
        return MethodType(replace_function(target.__func__, convert), target.__self__)
    if isinstance(target, staticmethod | classmethod):
        new = type(target)(replace_function(target.__func__, convert))
        new.__dict__.update(target.__dict__ | new.__dict__)
        return new
    if isinstance(target, property):
        for part, setter in ((target.fget, "getter"), (target.fset, "setter"), (target.fdel, "deleter")):
            if next(functions_within([part], 2), None) is not None:  # Not None, nor an `attrgetter`.
                target = getattr(target, setter)(replace_function(part, convert))
        return target
    if isinstance(target, cached_property):
        descriptor: Any = copy.copy(target)
        descriptor.func = replace_function(target.func, convert)
        return descriptor
    if type(target) in (partial, partialmethod):
        applied = type(target)(replace_function(target.func, convert), *target.args, **target.keywords)
        applied.__dict__.update(target.__dict__ | applied.__dict__)
        return applied
    raise _unreachable(target)


def the_function(target: object) -> FunctionType:
    """The user's function in `target`, for those who want to read it and not to replace it."""
    found: Any = target
    for _ in range(100):
        if isinstance(found, FunctionType) and not _is_wrapper(found):
            return found
        inner = (getattr(found, name, None) for name in ("__func__", "fget", "__wrapped__", "func"))
        if isinstance(found, type) or (found := next((x for x in inner if x is not None), None)) is None:
            break
    raise _unreachable(target)


def wrapped_function(wrapper: object) -> FunctionType | None:
    """The function at the end of a chain of `__wrapped__`. No `__getattr__` runs."""
    found = wrapper
    for _ in range(100):
        try:
            found = object.__getattribute__(found, "__wrapped__")
        except AttributeError:
            break
    return found if found is not wrapper and type(found) is FunctionType else None


def wrapper_name(wrapper: object) -> str:
    """The decorator that made `wrapper`, as nearly as can be told."""
    if isinstance(wrapper, FunctionType):
        return wrapper.__code__.co_qualname.partition(".")[0]
    return type(wrapper).__name__.removesuffix("_wrapper").lstrip("_")


def with_closure_value(wrapper: FunctionType, old: object, new: object) -> FunctionType:
    """A copy of `wrapper` whose closure holds `new` for `old`, and the copy for `wrapper`."""
    itself = CellType()
    closure = tuple(
        CellType(new) if contents(cell) is old else itself if contents(cell) is wrapper else cell
        for cell in wrapper.__closure__ or ()
    )
    result = itself.cell_contents = rebuild(wrapper, Blueprint(wrapper.__code__), closure)
    return result


def heading_of(function: FunctionType) -> Excerpt:
    code, line = function.__code__, function.__code__.co_firstlineno
    lines = next(candidate_texts(code, function.__globals__), ())
    return excerpt(code.co_filename, code.co_name, lines, (line, None, line, None))


def _is_wrapper(function: FunctionType) -> bool:
    """`functools.wraps` is also used to borrow a builtin's name, and then the function is the user's."""
    inner = function.__dict__.get("__wrapped__")
    return inner is not None and inner is not function and not isinstance(inner, (*_BUILTINS, type))


def _through_wrapper(wrapper: FunctionType, convert: Convert) -> FunctionType:
    """A copy of `wrapper` whose closure holds the converted function."""
    inner = wrapper.__dict__["__wrapped__"]
    if not any(contents(cell) is inner for cell in wrapper.__closure__ or ()) or _has_another_way(
        wrapper, inner
    ):
        raise _unreachable(wrapper)
    new = replace_function(inner, convert)
    result = with_closure_value(wrapper, inner, new)
    result.__dict__["__wrapped__"] = new
    return result


def _has_another_way(wrapper: FunctionType, inner: object) -> bool:
    """Whether `wrapper` could still call the unconverted function, as through a cache made from it."""
    if any(x is inner for x in (*(wrapper.__defaults__ or ()), *(wrapper.__kwdefaults__ or {}).values())):
        return True
    others = [x for x in closure_values(wrapper) if x is not wrapper and x is not inner and callable(x)]
    return any(function is inner for function in functions_within(others, 2))


def _unreachable(target: object) -> Exception:
    name = getattr(target, "__qualname__", None) or type(target).__name__
    if isinstance(target, _BUILTINS):
        message = f"cannot find the source of {name}: it is built in, and has no Python file"
        hint = "convert a Python function that calls it, or pass fallback=True to use it unconverted"
        return SourceUnavailableError(Finding(message, hint=hint))
    inner = getattr(target, "__wrapped__", None) or getattr(target, "func", None)
    if inner is None and not callable(target):
        return TypeError(f"expected a function, a method or a class, not {a_or_an(target)}")
    if inner is None:
        message = f"cannot convert {a_or_an(target)} object: it is not a Python function"
        hint = "put convert beneath the decorator that made it, directly above the def, or convert its class"
        return ConversionError(Finding(message, hint=hint))
    where = heading_of(inner) if isinstance(inner, FunctionType) else None
    name = getattr(inner, "__qualname__", name)
    message = f"cannot reach the function {name} through the {wrapper_name(target)} around it"
    return ConversionError(
        Finding(message, where, "put convert beneath that decorator, directly above the def")
    )
