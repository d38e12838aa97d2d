"""Converts the user's functions as converted code calls them."""

from __future__ import annotations

import ast
import contextlib
import sys
import weakref
from _thread import RLock
from collections.abc import Callable, Sequence
from functools import partial, singledispatch
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, MethodWrapperType
from typing import Any

from errwrap import history
from errwrap.compiler.context import Context
from errwrap.compiler.functions import Blueprint, rebuild
from errwrap.compiler.shell import nested_codes
from errwrap.compiler.steps import Step
from errwrap.errors import ConversionError, Finding
from errwrap.fallback import warn_unconverted
from errwrap.ownership import OPTED_OUT, is_users_function, package_of
from errwrap.pipeline import Recipe, plan
from errwrap.reach import class_attribute
from errwrap.recursion.calls import RouteCalls
from errwrap.recursion.construction import Construction, allocator, special_method
from errwrap.recursion.shipping import texts_of_main, with_source
from errwrap.runtime.refusals import as_refusal
from errwrap.runtime.tags import tag_of
from errwrap.targets import with_closure_value, wrapped_function, wrapper_name

#: Gives what to call in place of a function.
Substitute = Callable[[FunctionType], Any]

_HEAP_TYPE = 1 << 9
_TYPE_CALL = vars(type)["__call__"]
# Library wrappers that keep no state, so that a copy of one does just as well.
_CONTEXT_MANAGERS = [
    code
    for decorator in (contextlib.contextmanager, contextlib.asynccontextmanager)
    for code in nested_codes(decorator.__code__)
]
_DISPATCHERS = list(nested_codes(singledispatch.__code__))


class Resolver:
    """The callees of one recipe. As a pass, it routes a function's calls through `resolve`.

    For a closure it keeps only code, and makes the function anew for each call: a kept one could keep its
    original alive through their shared cells.
    """

    __name__ = "recursive"

    def __init__(
        self, recipe: Recipe, home: str, fallback: bool, shipped: dict[str, str] | None = None
    ) -> None:
        self._recipe, self._home, self._fallback = recipe, home, fallback
        #: The texts that came with it from another process, and those to send on, by file name.
        self._shipped = shipped or {}
        self._lines: dict[str, Sequence[str]] = {}
        self._step = Step(self)
        self._resolve = self.resolve
        self._lock = RLock()
        #: By the `id` of a code object.
        self._substitutes: dict[int, Substitute] = {}
        #: By the `id` of a function, where the result fits only that one: with the code that it had.
        self._own: dict[int, tuple[weakref.ref[CodeType], Substitute]] = {}
        #: By the `id` of a function: its substitute, and the code and defaults that it was made for.
        self._ready: dict[int, tuple[Any, CodeType, object, object]] = {}
        self._warned: dict[int, None] = {}
        self._watched: dict[int, weakref.ref[Any]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        texts = self._shipped | {name: "".join(lines) for name, lines in self._lines.items()}
        return Resolver, (self._recipe, self._home, self._fallback, texts_of_main() | texts)

    def __call__(self, node: ast.AST, ctx: Context) -> Any:
        self._lines[ctx.filename] = ctx._source.lines
        return RouteCalls(ctx, self._resolve).run(node)

    def resolve(self, callee: Any) -> Any:
        """What to call in place of `callee`. The result of that call must go through `finish`."""
        kind = type(callee)
        if kind is FunctionType:
            if (ready := self._ready.get(id(callee))) is not None and not callee.__dict__:
                new, code, defaults, keywords = ready
                if callee.__code__ is code and callee.__defaults__ is defaults:
                    if callee.__kwdefaults__ is keywords:
                        return new
            substitute = self._substitutes.get(id(callee.__code__))
            if substitute is None or callee.__dict__ or ready is not None:
                return self._function(callee)
            return substitute(callee)
        if kind is BuiltinFunctionType or (kind is type and not callee.__flags__ & _HEAP_TYPE):
            return callee
        if kind is MethodType:
            function = self.resolve(callee.__func__)
            return callee if function is callee.__func__ else MethodType(function, callee.__self__)
        return self._object(callee)

    def convert(self, function: FunctionType) -> FunctionType:
        """Convert a function that the user named, whoever's it is."""
        with self._lock:
            blueprint, substitute = self._plan(function, [*self._recipe.steps, self._step])
        return substitute(function) if blueprint.decorators else rebuild(function, blueprint)

    def clear(self) -> None:
        self._substitutes.clear()
        self._own.clear()
        self._ready.clear()

    def _function(self, function: FunctionType) -> Any:
        if OPTED_OUT in function.__dict__:
            return function
        code = function.__code__
        substitute = self._substitutes.get(id(code)) or self._learn(function)
        if substitute is not _as_it_is or "__wrapped__" not in function.__dict__:
            new = substitute(function)
            if new is not function and _is_of_a_module(function):
                self._keep(self._ready, function, (new, code, function.__defaults__, function.__kwdefaults__))
            return new
        if is_users_function(function, self._home):
            return function
        inner = function.__dict__["__wrapped__"]
        if code in _DISPATCHERS:
            dispatch = function.__dict__["dispatch"]
            return with_closure_value(function, dispatch, lambda kind: self.resolve(dispatch(kind)))
        if code in _CONTEXT_MANAGERS:
            new = self.resolve(inner)
            return function if new is inner else with_closure_value(function, inner, new)
        return self._library_wrapper(function)

    def _object(self, callee: Any) -> Any:
        kind = type(callee)
        if kind is MethodWrapperType and callee.__name__ == "__call__":
            # As in a metaclass's `super().__call__(...)`.
            if callee.__objclass__ is type:
                return self._class(callee.__self__, callee)
            return self.resolve(callee.__self__) if callee.__objclass__ is FunctionType else callee
        call = class_attribute(kind, "__call__")
        if call is _TYPE_CALL:
            return self._class(callee, callee)
        if call is partial.__call__:
            function = self.resolve(callee.func)
            return callee if function is callee.func else partial(function, *callee.args, **callee.keywords)
        if kind is staticmethod:
            return self.resolve(callee.__func__)
        if type(call) in (FunctionType, staticmethod, classmethod):
            method = special_method(callee, "__call__")
            if (new := self.resolve(method)) is not method:
                return new
        return self._library_wrapper(callee)

    def _class(self, target: type, callee: Any) -> Any:
        new, init = allocator(target), class_attribute(target, "__init__")
        substitute = self.resolve(new)
        if substitute is new and self.resolve(init) is init:
            return callee
        return partial(Construction, self._resolve, target, substitute)

    def _library_wrapper(self, wrapper: Any) -> Any:
        """It has state, such as a cache, which a copy would not share. So it is called as it is."""
        inner = wrapped_function(wrapper)
        if inner is not None and OPTED_OUT not in inner.__dict__ and id(inner.__code__) not in self._warned:
            self._keep(self._warned, inner.__code__, None)
            if any(step is not self._step for step in self._steps_for(inner)):
                message = (
                    f"{inner.__qualname__} is called through {wrapper_name(wrapper)}, which is not yours"
                )
                hint = "put convert beneath that decorator, or mark the function with errwrap.do_not_convert"
                warn_unconverted(Finding(message, hint=hint))
        return wrapper

    def _learn(self, function: FunctionType) -> Substitute:
        code = function.__code__
        with self._lock:
            if known := self._substitutes.get(id(code)):
                return known
            if (own := self._own.get(id(function))) and own[0]() is code:
                return own[1]
            try:
                if steps := self._steps_for(function):
                    return self._plan(function, steps)[1]
            except ConversionError as error:
                if not self._fallback:
                    error.add_note(
                        f"{function.__qualname__} is converted because of recursive=True; "
                        "mark it with errwrap.do_not_convert to call it as it is"
                    )
                    as_refusal(error)
                    raise
                warn_unconverted(error)
            self._keep(self._substitutes, code, _as_it_is)
            return _as_it_is

    def _steps_for(self, function: FunctionType) -> list[Step]:
        tag = tag_of(function.__code__)
        # A helper was converted with its owner, and code from another process has no tree here.
        if tag is not None and (tag.generated_by is not None or tag.record is None):
            return []
        if not is_users_function(function, self._home):
            return []
        had = history.steps_had(function.__code__)
        steps = history.missing(self._recipe.steps, had)
        resolvers = [step.given for step in had if isinstance(step.given, Resolver)]
        if any(not history.missing(self._recipe.steps, other._recipe.steps) for other in resolvers):
            return steps
        return [*steps, self._step]

    def _plan(self, function: FunctionType, steps: list[Step]) -> tuple[Blueprint, Substitute]:
        old = function.__code__
        recipe = history.recipe_of(steps, self._recipe.runtime)
        blueprint, ctx = plan(with_source(function, self._shipped), recipe)
        new = blueprint.code
        history.remember(new, [*history.steps_had(old), *steps])
        substitute: Substitute
        if new is old:
            substitute = _as_it_is
        elif blueprint.defaults is None and new.co_freevars == old.co_freevars and not blueprint.decorators:
            substitute = _with_code(new)
        else:
            substitute = partial(rebuild, blueprint=blueprint)
        if blueprint.decorators:  # They may have state, so they run once for a function.
            decorated = substitute(function)
            substitute = lambda function: decorated  # noqa: E731
        if blueprint.decorators or ctx._function_was_read:
            self._keep(self._own, function, (weakref.ref(old), substitute))
        else:
            self._keep(self._substitutes, old, substitute)
        return blueprint, substitute

    def _keep(self, table: dict[int, Any], key: object, value: object) -> None:
        """Enter `value` under the identity of `key`, for as long as `key` lives."""
        identity, owner = id(key), weakref.ref(self)

        def forget(_: object) -> None:
            if (self := owner()) is not None:
                for entries in (self._substitutes, self._own, self._ready, self._warned, self._watched):
                    entries.pop(identity, None)

        self._watched[identity] = weakref.ref(key, forget)
        table[identity] = value


class Recursion:
    """Converts functions with their callees. The callees' code is kept while one of the results lives.

    That code refers to its resolver, and the garbage collector cannot see a cycle through code.
    """

    def __init__(self, recipe: Recipe, fallback: bool) -> None:
        self._recipe, self._fallback = recipe, fallback
        self._resolvers: dict[str, Resolver] = {}

    def convert(self, function: FunctionType, in_place: bool = False) -> FunctionType:
        home = package_of(function)
        resolver = self._resolvers.setdefault(home, Resolver(self._recipe, home, self._fallback))
        result = resolver.convert(function)
        # A class's member may be given the result's code, and then it is the one that lives on.
        for holder in (result, function) if in_place else (result,):
            if type(holder) is FunctionType:
                _in_use.setdefault(holder, []).append(self)
        return result

    def __del__(self) -> None:
        for resolver in self._resolvers.values():
            resolver.clear()


_in_use: weakref.WeakKeyDictionary[FunctionType, list[Recursion]] = weakref.WeakKeyDictionary()


def _as_it_is(function: FunctionType) -> FunctionType:
    return function


def _is_of_a_module(function: FunctionType) -> bool:
    """Whether a copy of it can be kept without keeping it alive: all that they share lives on anyway."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    is_own = "<" not in function.__code__.co_qualname and function.__closure__ is None
    return is_own and getattr(module, "__dict__", None) is function.__globals__


def _with_code(code: CodeType) -> Substitute:
    def substitute(function: FunctionType) -> FunctionType:
        new = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
        if function.__kwdefaults__:
            new.__kwdefaults__ = function.__kwdefaults__
        if function.__qualname__ != qualname:  # Generators and argument errors show the names.
            new.__name__, new.__qualname__ = function.__name__, function.__qualname__
        return new

    qualname = code.co_qualname
    return substitute
