"""Converts a function, and compiles each closure's code only once for a recipe."""

from __future__ import annotations

import ast
import weakref
from operator import is_
from types import CellType, CodeType, FunctionType
from typing import NamedTuple

from errwrap.compiler.functions import Blueprint, rebuild
from errwrap.pipeline import Recipe, plan

_RECIPES_PER_CODE = 8


class _Entry(NamedTuple):
    key: list[object]
    first: weakref.ref[FunctionType]
    blueprint: Blueprint


# By identity, since equal code objects can come from different files.
_entries: dict[int, tuple[weakref.ref[CodeType], list[_Entry]]] = {}


def converted(function: FunctionType, recipe: Recipe) -> FunctionType:
    """A new function that runs `function`'s code after the recipe's passes."""
    code = function.__code__
    known = _entries.get(id(code))
    if known is not None:
        key = _key(recipe)
        for entry in known[1]:
            # To convert the very same function again is to ask for the passes to run again.
            if len(key) == len(entry.key) and all(map(is_, key, entry.key)) and entry.first() is not function:
                return rebuild(function, entry.blueprint)
    blueprint, ctx = plan(function, recipe)
    # Only code inside a function is made into functions again and again.
    if "<" in code.co_qualname and not ctx._function_was_read and blueprint.code is not code:
        identity, forget = id(code), _entries.pop
        entries = _entries.setdefault(identity, (weakref.ref(code, lambda _: forget(identity, None)), []))[1]
        entries.insert(0, _Entry(_key(recipe), weakref.ref(function), blueprint))
        del entries[_RECIPES_PER_CODE:]
    return rebuild(function, blueprint)


def _key(recipe: Recipe) -> list[object]:
    """The objects that decide what a recipe does. They are compared by identity."""
    key: list[object] = [*recipe.runtime, *recipe.runtime.values()]
    for step in recipe.steps:
        given = step.given
        key.append(step.wants_gast)
        # Passes that are made anew in each `convert(...)` are the same if their settings are.
        if isinstance(given, FunctionType):
            key += [given.__code__, given.__globals__, *(given.__defaults__ or ())]
            key += (given.__kwdefaults__ or {}).values()
            key += [_contents(cell) for cell in given.__closure__ or ()]
        elif not isinstance(given, ast.NodeVisitor) or hasattr(given, "__slots__"):
            key.append(given)
        else:
            key += [type(given), *vars(given), *vars(given).values()]
    return key


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return cell
