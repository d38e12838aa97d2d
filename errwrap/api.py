"""The functions that users call to convert."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from types import FunctionType
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from errwrap import pipeline
from errwrap.classes import convert_class
from errwrap.compiler.context import Context
from errwrap.compiler.shell import global_names
from errwrap.compiler.steps import Pass
from errwrap.errors import ConversionError
from errwrap.fallback import warn_unconverted
from errwrap.history import converted_and_remembered
from errwrap.pipeline import Recipe
from errwrap.recursion.callees import Recursion
from errwrap.runtime.tracebacks import drop_own_frames
from errwrap.targets import replace_function, the_function
from errwrap.trees import Function

P = ParamSpec("P")
T = TypeVar("T")

_NO_TARGET: Any = object()


class Decorator(Protocol):
    def __call__(self, target: T, /) -> T: ...


def entry_point(function: Callable[P, T]) -> Callable[P, T]:
    """A refusal is about the user's code, so its traceback shows none of errwrap's frames."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except ConversionError as error:
            drop_own_frames(error)
            raise

    return call


@overload
def convert(
    target: T,
    *,
    passes: Iterable[Pass] = (),
    runtime: Mapping[str, object] | None = None,
    recursive: bool = False,
    fallback: bool = False,
) -> T: ...


@overload
def convert(
    *,
    passes: Iterable[Pass] = (),
    runtime: Mapping[str, object] | None = None,
    recursive: bool = False,
    fallback: bool = False,
) -> Decorator: ...


def convert(
    target: object = _NO_TARGET,
    *,
    passes: Iterable[Pass] = (),
    runtime: Mapping[str, object] | None = None,
    recursive: bool = False,
    fallback: bool = False,
) -> object:
    """Run `passes` over a function, and return a new one that fails and debugs like the original.

    A class is converted in place. Without a target this returns a decorator. `runtime` names objects for
    the generated code. With `recursive`, the user's functions that it calls are converted too. With
    `fallback`, what cannot be converted is left as it is, with a `ConversionWarning`.
    """
    recipe = Recipe(passes, runtime)
    if isinstance(target, type) and issubclass(target, ast.NodeTransformer) and not recipe.steps:
        raise TypeError(f"{target.__name__} is a pass: write convert(passes=[{target.__name__}])")
    recursion = Recursion(recipe, fallback) if recursive else None

    def decorator(target: object) -> object:
        def convert_function(function: FunctionType) -> FunctionType:
            if recursion is not None:
                return recursion.convert(function, in_place=isinstance(target, type))
            return converted_and_remembered(function, recipe)

        try:
            if isinstance(target, type):
                return convert_class(target, convert_function)
            return replace_function(target, convert_function)
        except ConversionError as error:
            if not fallback:
                drop_own_frames(error)
                raise
            warn_unconverted(error)
            return target

    if target is _NO_TARGET:
        return decorator
    try:
        return decorator(target)
    except ConversionError as error:
        drop_own_frames(error)
        raise


@entry_point
def parse(function: object) -> tuple[Function, Context]:
    """A function's tree, without its decorators and with an origin on every node, and its context."""
    found = the_function(function)
    node, ctx = pipeline.parse(found)
    # A pass may splice these nodes into another function.
    ctx._source.global_names = global_names(found.__code__)
    return node, ctx


@entry_point
def transform(node: T, ctx: Context) -> T:
    """Wrap each body that the user wrote in the error handler. Takes and returns `ast` or `gast`."""
    return pipeline.transform(node, ctx)


@entry_point
def build(node: object, ctx: Context) -> FunctionType:
    """Compile an `ast` or `gast` tree from `parse` into a function like the one that was parsed."""
    return pipeline.build(node, ctx)
