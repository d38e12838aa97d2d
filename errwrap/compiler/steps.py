"""Gives every kind of pass one shape."""

from __future__ import annotations

import ast
from _thread import RLock, allocate_lock
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

from errwrap.compiler.context import Context
from errwrap.compiler.converter import Converter
from errwrap.compiler.survey import Replacements
from errwrap.compiler.watching import visit_watched
from errwrap.errors import a_or_an

Pass = type[ast.NodeTransformer] | ast.NodeTransformer | Callable[[Any, Context], Any] | ModuleType

_VARARGS = 0x4
_locks: WeakValueDictionary[int, Any] = WeakValueDictionary()
_locks_lock = allocate_lock()


class GastPass:
    """A pass that is given, and returns, a gast tree."""

    def __init__(self, inner: Pass) -> None:
        self.inner = inner
        self.__name__ = Step(inner).name

    def __call__(self, node: Any, ctx: Context) -> Any:
        from errwrap.compiler import dialects

        result = Step(self.inner).run(dialects.to_gast(node), ctx, {})
        return (
            result
            if dialects.is_gast(node) or not isinstance(result, ast.AST)
            else dialects.from_gast(result)
        )


def gast_pass(a_pass: Pass) -> GastPass:
    """Wrap a pass that was written against gast. Such passes in a row share one crossing."""
    return a_pass if isinstance(a_pass, GastPass) else GastPass(a_pass)


class Step:
    def __init__(self, given: Pass) -> None:
        self.wants_gast = isinstance(given, GastPass)
        self.given: Any = given.inner if isinstance(given, GastPass) else given
        named = self.given.func if isinstance(self.given, partial) else self.given
        self.name = str(getattr(named, "__name__", type(named).__name__))
        #: The name in errors, which tells passes of one name apart.
        self.label = self.name
        if isinstance(given, ModuleType):
            if not callable(getattr(given, "transform", None)):
                raise TypeError(f"the module {self.name} is not a pass: it has no transform(node, ctx)")
        elif isinstance(given, type) and not issubclass(given, ast.NodeVisitor):
            raise TypeError(f"the class {self.name} is not a pass: it is no ast.NodeTransformer")
        elif _makes_a_pass(given):
            raise TypeError(f"{self.name} makes a pass: write passes=[{self.name}(...)]")
        elif not callable(given) and not isinstance(given, ast.NodeVisitor):
            raise TypeError(
                f"{a_or_an(given)} is not a pass; give an ast.NodeTransformer, a Converter, "
                "a callable (node, ctx) -> node, or a module with such a transform"
            )

    def run(self, node: Any, ctx: Context, replacements: Replacements) -> Any:
        given = self.given
        if isinstance(given, type):
            return _visit(given(ctx) if _takes_context(given) else given(), node, ctx, replacements)
        if isinstance(given, ast.NodeVisitor):
            with _locks_lock:
                lock = _locks.setdefault(id(given), RLock())
            with lock:  # A visitor has state, so threads take turns with it.
                return _visit(given, node, ctx, replacements)
        return (given.transform if isinstance(given, ModuleType) else given)(node, ctx)


def steps_of(passes: Iterable[Pass]) -> tuple[Step, ...]:
    if isinstance(passes, str) or not isinstance(passes, Iterable):
        raise TypeError("passes must be a list of passes: write passes=[...]")
    steps = tuple(map(Step, passes))
    names = [step.name for step in steps]
    for number, step in enumerate(steps, 1):
        if names.count(step.name) > 1:
            step.label = f"{step.name} (number {number} of {len(steps)})"
    return steps


def _makes_a_pass(given: object) -> bool:
    is_ready_made = isinstance(given, FunctionType) and str(given.__module__).startswith("errwrap.passes.")
    return is_ready_made and "." not in getattr(given, "__qualname__", "")


def _takes_context(kind: type) -> bool:
    """Other parameters of a visitor's `__init__` are its settings, and the context is none of them."""
    code = getattr(kind.__init__, "__code__", None)  # type: ignore[misc]
    if code is None:
        return False
    if code.co_argcount > 1:
        return code.co_varnames[1] in ("ctx", "context")
    return issubclass(kind, Converter) and bool(code.co_flags & _VARARGS)


def _visit(visitor: ast.NodeVisitor, root: ast.AST, ctx: Context, replacements: Replacements) -> Any:
    state = visitor.__dict__
    temporary = {"ctx": ctx, "scopes": ()} if isinstance(visitor, Converter) else {}
    shadowed = {name: state[name] for name in temporary if name in state}
    state.update(temporary)
    try:
        result = visit_watched(visitor, root, replacements)
        # A visitor that is no transformer only reads.
        return root if result is None and not isinstance(visitor, ast.NodeTransformer) else result
    finally:
        for name in temporary:
            state.pop(name, None)
        state.update(shadowed)
