"""Converts a function, and compiles each closure's code only once for a recipe."""

from __future__ import annotations

import ast
import builtins
import gc
import weakref
from collections.abc import Iterable
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import NamedTuple

from errwrap.compiler.functions import Blueprint, rebuild
from errwrap.pipeline import Recipe, plan
from errwrap.reach import contents

_RECIPES_PER_CODE = 8
_OBJECTS_SEARCHED = 2000


class _Weak(weakref.ref[object]):
    """Tells our references from any that are among a pass's settings."""


class Fingerprint:
    """Recognises a list of objects by their identities, and keeps alive none that it need not."""

    def __init__(self, objects: Iterable[object]) -> None:
        self.parts = [_Weak(value) if type(value).__weakrefoffset__ else value for value in objects]

    def fits(self, objects: list[object]) -> bool:
        return len(objects) == len(self.parts) and all(
            theirs is not None and ours() is theirs if type(ours) is _Weak else ours is theirs
            for ours, theirs in zip(self.parts, objects, strict=True)
        )


class _Entry(NamedTuple):
    key: Fingerprint
    first: weakref.ref[FunctionType]
    blueprint: Blueprint


# By identity, since equal code objects can come from different files.
_entries: dict[int, tuple[weakref.ref[CodeType], list[_Entry]]] = {}


def converted(function: FunctionType, recipe: Recipe) -> FunctionType:
    """A new function that runs `function`'s code after the recipe's passes."""
    code = function.__code__
    # Only code inside a function is made into functions again and again.
    if "<" not in code.co_qualname:
        return rebuild(function, plan(function, recipe)[0])
    key = key_of(recipe)
    given = [step.given for step in recipe.steps]
    if known := _entries.get(id(code)):
        for entry in tuple(known[1]):
            # To convert the very same function again is to ask for the passes to run again.
            if (entry.key.fits(key) or entry.key.fits(key + given)) and entry.first() is not function:
                return rebuild(function, entry.blueprint)
    blueprint, ctx = plan(function, recipe)
    after = key_of(recipe)
    if list(map(id, after)) != list(map(id, key)):
        key = after + given  # A pass that keeps notes in itself is like no other.
    entry = _Entry(Fingerprint(key), weakref.ref(function), blueprint)
    is_reusable = not ctx._function_was_read and blueprint.code is not code
    if is_reusable and not _reaches([*entry.key.parts, *ctx._names.bound.values()], function):
        identity, forget = id(code), _entries.pop
        entries = _entries.setdefault(identity, (weakref.ref(code, lambda _: forget(identity, None)), []))[1]
        entries.insert(0, entry)
        del entries[_RECIPES_PER_CODE:]
    return rebuild(function, blueprint)


def key_of(recipe: Recipe) -> list[object]:
    """The objects that decide what a recipe does. They are compared by identity."""
    key: list[object] = [*recipe.runtime, *recipe.runtime.values()]
    for step in recipe.steps:
        key += [step.wants_gast, *_settings(step.given)]
    return key


def _settings(given: object) -> list[object]:
    """Passes that are made anew for each `convert(...)` are the same if their settings are."""
    if isinstance(given, FunctionType) and "<" in given.__code__.co_qualname:
        named = {**(given.__kwdefaults__ or {}), **vars(given)}
        space = given.__globals__  # A dict cannot be held weakly, so its module's spec stands for it.
        settings = [given.__code__, space.get("__spec__") or space]
        cells = map(contents, given.__closure__ or ())
        return [*settings, *(given.__defaults__ or ()), *named, *named.values(), *cells]
    if isinstance(given, MethodType):
        return [given.__func__, given.__self__]
    if type(given) is partial:
        return [*_settings(given.func), *given.args, *given.keywords, *given.keywords.values()]
    if isinstance(given, ast.NodeVisitor) and not hasattr(given, "__slots__"):
        state = vars(given).copy()
        return [type(given), *state, *state.values()]
    return [given]


def _reaches(roots: Iterable[object], function: FunctionType) -> bool:
    """Whether to keep `roots` would keep `function` alive. Modules live on anyway, and are not searched."""
    pending = list(roots)
    seen: set[int] = set()
    for value in pending:
        if value is function:
            return True
        if id(value) in seen or type(value) in (ModuleType, _Weak) or len(pending) > _OBJECTS_SEARCHED:
            continue
        seen.add(id(value))
        if type(value) is FunctionType:
            seen.update((id(value.__globals__), id(vars(builtins))))
        if type(value) is not type or "<" in value.__qualname__:
            pending += gc.get_referents(value)
    return False
