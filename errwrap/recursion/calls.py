"""The pass behind `recursive=True`: the user's `f(args)` becomes `finish(resolve(f)(args))`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from errwrap.compiler.context import Context
from errwrap.compiler.converter import Converter
from errwrap.compiler.refusals import let_refusals_through
from errwrap.compiler.scopes import VARIABLE_LISTERS
from errwrap.origin import MARK, is_users, set_mark
from errwrap.recursion.construction import finish
from errwrap.trees import walk

# With as many arguments, CPython compiles a method call as it does any other.
_MANY_ARGUMENTS = 30


class RouteCalls(Converter):
    def __init__(self, ctx: Context, resolve: Callable[[Any], Any]) -> None:
        super().__init__(ctx)
        self.resolve = resolve
        # An annotation's text may be read, so it stays as it was written.
        self.in_annotations: set[ast.AST] = set()

    def run(self, root: ast.AST) -> Any:
        for node in walk(root):
            if annotation := node.__dict__.get("annotation") or node.__dict__.get("returns"):
                self.in_annotations.update(walk(annotation))
        let_refusals_through(root, self.ctx)
        return self.visit(root)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "id", None)
        if node in self.in_annotations:
            return node
        # The compiler knows these by their names.
        is_special = name == "super" or (name in VARIABLE_LISTERS and not node.args)
        if is_special or not (is_users(node) or is_users(node.func)):
            return self.generic_visit(node)  # type: ignore[no-any-return]
        ctx = self.ctx
        resolve = ast.Name(ctx._names.bind(self.resolve, "resolve"), ast.Load())
        _, finisher = ctx.place([resolve, ctx.bind(finish)], node)
        _locate_as_method_call(node)
        self.generic_visit(node)
        node.func = ctx.place(ast.Call(resolve, [node.func], []), node)
        return ctx.place(ast.Call(finisher, [node], []), node)


def _locate_as_method_call(node: ast.Call) -> None:
    """Python reports a chained call at its method's name, and would no longer see that this is one."""
    method = node.func
    author, line, _, end_line, end_column = node.__dict__[MARK]
    if not isinstance(method, ast.Attribute) or method.end_lineno in (line, None) or not is_users(method):
        return
    unpacks = any(isinstance(x, ast.Starred) for x in node.args) or any(not k.arg for k in node.keywords)
    if not unpacks and len(node.args) + len(node.keywords) + bool(node.keywords) < _MANY_ARGUMENTS:
        column = max((method.end_col_offset or 0) - len(method.attr), 0)
        set_mark(node, (author, method.end_lineno or line, column, end_line, end_column))
