"""The base class for passes that want the context and the enclosing scopes."""

from __future__ import annotations

import ast
from collections.abc import Generator
from typing import Any

from errwrap.compiler.context import Context
from errwrap.trees import FUNCTIONS, Function

# By name, so that gast's classes count too.
_SCOPES = frozenset(kind.__name__ for kind in (*FUNCTIONS, ast.ClassDef))


class Converter(ast.NodeTransformer):
    """An `ast.NodeTransformer` with `self.ctx` and the definitions around the node being visited.

    A definition counts from its own `visit_` method on, except in its decorators, defaults and bases.
    """

    ctx: Context
    #: The enclosing functions, lambdas and classes, outermost first.
    scopes: tuple[Function | ast.ClassDef, ...] = ()

    def __init__(self, ctx: Context | None = None) -> None:
        if ctx is not None:
            self.ctx = ctx

    @property
    def functions(self) -> list[Function]:
        scopes: Any = self.scopes
        return [scope for scope in scopes if type(scope).__name__ != "ClassDef"]

    @property
    def classes(self) -> list[ast.ClassDef]:
        scopes: Any = self.scopes
        return [scope for scope in scopes if type(scope).__name__ == "ClassDef"]

    def visit(self, node: ast.AST) -> Any:
        outer = self.scopes
        if type(node).__name__ in _SCOPES:
            self.scopes = (*outer, node)  # type: ignore[arg-type]
        try:
            return getattr(self, f"visit_{type(node).__name__}", self.generic_visit)(node)
        finally:
            self.scopes = outer

    def generic_visit(self, node: ast.AST) -> Any:
        """As `NodeTransformer`'s, but it does not recurse for nodes that have no method of their own."""
        sees_all = (
            type(self).visit is not Converter.visit or type(self).generic_visit is not Converter.generic_visit
        )
        sees_contexts = any(hasattr(self, name) for name in ("visit_Load", "visit_Store", "visit_Del"))
        stack = [(node, self._replace_children(node))]
        result = None
        while stack:
            child = None
            try:
                child = stack[-1][1].send(result)
            except StopIteration:
                result = stack.pop()[0]
            if child is None:
                continue
            name = type(child).__name__
            if sees_all or name in _SCOPES or hasattr(self, f"visit_{name}"):
                result = self.visit(child)
            elif type(child) is ast.Name and not sees_contexts:
                result = child
            else:
                stack.append((child, self._replace_children(child)))
                result = None
        return node

    def _replace_children(self, node: ast.AST) -> Generator[ast.AST, Any, None]:
        scopes = self.scopes
        is_scope = bool(scopes) and scopes[-1] is node
        for field in node._fields:
            if is_scope:
                self.scopes = scopes if field == "body" else scopes[:-1]
            value = getattr(node, field, None)
            if isinstance(value, list):
                items: list[object] = []
                for item in value:
                    if not isinstance(item, ast.AST):
                        items.append(item)
                    elif isinstance(new := (yield item), ast.AST):
                        items.append(new)
                    elif new is not None:
                        items += new
                value[:] = items
            elif isinstance(value, ast.AST):
                if (new := (yield value)) is None:
                    delattr(node, field)
                else:
                    setattr(node, field, new)
        self.scopes = scopes
