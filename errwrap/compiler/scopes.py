"""Which names a piece of code reads and binds, and where its control flow can leave it.

`symtable` takes only text, and the trees here have been changed by passes.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from errwrap.trees import COMPREHENSIONS, DEFS, FUNCTIONS, children, parameters

SCOPES = (*FUNCTIONS, ast.ClassDef, *COMPREHENSIONS)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
#: Builtins that, given no argument, list the variables of the frame that calls them.
VARIABLE_LISTERS = ("locals", "vars", "dir")
_INTROSPECTION = frozenset((*VARIABLE_LISTERS, "eval", "exec"))


class Usage:
    """What some nodes do in the scope that they stand in."""

    def __init__(self, nodes: Iterable[ast.AST]) -> None:
        self.reads: set[str] = set()
        #: Names that are assigned, imported, defined or deleted.
        self.binds: set[str] = set()
        #: Names that nested functions, classes and comprehensions take from outside themselves.
        self.captured: set[str] = set()
        #: Those of them that may be read after the nodes have run, and those assigned through `nonlocal`.
        self.captured_lazily: set[str] = set()
        self.rebound_by_closures: set[str] = set()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        #: Nodes that act on the running frame: `yield`, `await`, `locals()` and the like.
        self.frame_bound: list[ast.AST] = []
        #: Calls of `super` with no arguments.
        self.bare_supers: list[ast.Call] = []
        for node in in_scope(nodes):
            self._note(node)

    def _note(self, node: Any) -> None:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Store):
                self.reads.add(node.id)
            if not isinstance(node.ctx, ast.Load):
                self.binds.add(node.id)
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "id", None)
            if name == "super" and not node.args:
                self.bare_supers.append(node)
            elif name in _INTROSPECTION and len(node.args) + len(node.keywords) == (name in ("eval", "exec")):
                self.frame_bound.append(node)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            self.reads.add(node.target.id)
        elif isinstance(node, ast.Global):
            self.globals.update(node.names)
        elif isinstance(node, ast.Nonlocal):
            self.nonlocals.update(node.names)
        elif isinstance(node, ast.Yield | ast.YieldFrom | ast.Await | ast.AsyncFor | ast.AsyncWith):
            self.frame_bound.append(node)
        elif name := bound_name(node):
            self.binds.add(name)
        if isinstance(node, SCOPES):
            self._note_nested(node)

    def _note_nested(self, node: Any) -> None:
        inner = Usage(inner_parts(node))
        own = inner.binds
        rebound = inner.binds & inner.nonlocals
        if isinstance(node, COMPREHENSIONS):
            own = Usage(loop.target for loop in node.generators).binds
            self.binds |= inner.binds - own  # What a walrus assigns.
            if isinstance(node, ast.GeneratorExp):
                rebound = inner.binds - own
            else:
                if sys.version_info >= (3, 12):  # These comprehensions run in their function's frame.
                    self.bare_supers += inner.bare_supers
                self.frame_bound += inner.frame_bound
                self.frame_bound += [node] if any(loop.is_async for loop in node.generators) else []
        elif not isinstance(node, ast.ClassDef):
            own = own | {parameter.arg for parameter in parameters(node.args)}
        own = (own | inner.globals) - inner.nonlocals
        # A class's own names are not seen from its methods.
        hiding = set() if isinstance(node, ast.ClassDef) else own
        free = (inner.reads - own) | inner.nonlocals | (inner.captured - hiding)
        self.captured |= free
        runs_later = isinstance(node, (*FUNCTIONS, ast.GeneratorExp))
        self.captured_lazily |= free if runs_later else inner.captured_lazily - hiding
        self.rebound_by_closures |= rebound | (inner.rebound_by_closures - hiding)


def local_names(function: Any, usage: Usage) -> set[str]:
    """`usage` is that of the function's body."""
    own = {parameter.arg for parameter in parameters(function.args)}
    return (usage.binds | own) - usage.globals - usage.nonlocals


def bound_name(node: Any) -> str | None:
    """The name that a node binds without holding a `Name` for it."""
    if isinstance(node, (*DEFS, ast.ClassDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
        return node.name
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.rest if isinstance(node, ast.MatchMapping) else None


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them that runs in the same scope, parents first and in field order."""
    stack = list(nodes)[::-1]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(outer_parts(node) if isinstance(node, SCOPES) else children(node))


def outer_parts(scope: Any) -> list[ast.AST]:
    """The parts of a definition or comprehension that are evaluated outside it."""
    if isinstance(scope, COMPREHENSIONS):
        return [scope.generators[0].iter]
    body = set(inner_parts(scope))
    return [child for child in children(scope) if child not in body]


def inner_parts(scope: Any) -> list[ast.AST]:
    if isinstance(scope, COMPREHENSIONS):
        first = scope.generators[0]
        return [first.target, *first.ifs, *[child for child in children(scope) if child is not first]]
    return [scope.body] if isinstance(scope, ast.Lambda) else list(scope.body)


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    """The lists of statements in a statement that run in its own scope."""
    if isinstance(node, SCOPES):
        return []
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    found = [getattr(node, "body", None), *[clause.body for clause in clauses]]
    found += [getattr(node, "orelse", None), getattr(node, "finalbody", None)]
    return [block for block in found if isinstance(block, list)]


def exits(block: list[ast.stmt]) -> list[tuple[list[ast.stmt], ast.stmt]]:
    """Each `return`, `break` and `continue` that leaves `block`, with the list that it is in."""
    found = []
    pending = [(block, False)]
    for statements, in_loop in pending:
        for statement in statements:
            is_jump = isinstance(statement, ast.Break | ast.Continue)
            if isinstance(statement, ast.Return) or (is_jump and not in_loop):
                found.append((statements, statement))
            for inner in blocks_of(statement):
                pending.append((inner, in_loop or (isinstance(statement, LOOPS) and inner is statement.body)))
    return found
