"""Watches a visitor's own methods, to learn which node each new one replaces.

The methods are wrapped on their class while a pass runs. On the instance, a visitor that copies itself
would call the original's methods; in a subclass, `type(self)` would change.
"""

from __future__ import annotations

import ast
from _thread import allocate_lock
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from types import FunctionType
from typing import Any

from errwrap.compiler.converter import Converter
from errwrap.compiler.survey import Replacements
from errwrap.origin import MARK

_replacements: ContextVar[Replacements] = ContextVar("replacements")
_lock = allocate_lock()
#: For each class that is being watched: how many runs need that, and its real methods.
_watched: dict[type, tuple[int, dict[str, Any]]] = {}


def visit_watched(visitor: ast.NodeVisitor, root: ast.AST, replacements: Replacements) -> Any:
    classes = [base for base in type(visitor).__mro__ if base not in Converter.__mro__]
    token = _replacements.set(replacements)
    _count(classes, 1)
    try:
        return visitor.visit(root)
    finally:
        _count(classes, -1)
        _replacements.reset(token)


def _count(classes: list[type], step: int) -> None:
    with _lock:
        for kind in classes:
            runs, methods = _watched.pop(kind) if kind in _watched else (0, _visit_methods(kind))
            if runs + step:
                _watched[kind] = runs + step, methods
            if 0 in (runs, runs + step):
                for name, method in methods.items():
                    setattr(kind, name, method if runs else _watching(method))


def _visit_methods(kind: type) -> dict[str, Any]:
    return {
        name: member
        for name, member in vars(kind).items()
        if type(member) is FunctionType
        and (name in ("visit", "generic_visit") or (name.startswith("visit_") and name[6:] in vars(ast)))
    }


def _watching(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def visit(self: object, node: Any, *args: object, **kwargs: object) -> Any:
        result = method(self, node, *args, **kwargs) if args or kwargs else method(self, node)
        if result is not node and (mark := getattr(node, MARK, None)) is not None:
            replacements = _replacements.get({})
            for new in result if isinstance(result, list | tuple) else [result]:
                marks = replacements.setdefault(id(new), (new, []))[1]
                if not marks or marks[-1] is not mark:
                    marks.append(mark)
        return result

    return visit
