"""Lets a refusal that is raised at run time get past the user's `except` clauses."""

from __future__ import annotations

import ast

from errwrap import errors
from errwrap.compiler.context import Context
from errwrap.compiler.scopes import exits
from errwrap.origin import is_users
from errwrap.runtime.refusals import is_refusing
from errwrap.trees import walk

_ERRWRAPS = {name for name in vars(errors) if name.endswith("Error")}


def let_refusals_through(root: ast.AST, ctx: Context) -> None:
    """A clause that names one of errwrap's errors still catches it."""
    for node in [node for node in walk(root) if isinstance(node, ast.Try) and is_users(node)]:
        blocks = [handler.body for handler in node.handlers if not _asks_for_it(handler)]
        # A `finally` that jumps drops the exception too.
        for block in blocks + [node.finalbody] * bool(exits(node.finalbody)):
            guard = ctx.template("if is_refusing(): raise", is_refusing=ctx.bind(is_refusing))
            block[:0] = ctx.place(guard, block[0])


def _asks_for_it(handler: ast.ExceptHandler) -> bool:
    parts = walk(handler.type) if handler.type else ()
    return any((getattr(part, "id", None) or getattr(part, "attr", None)) in _ERRWRAPS for part in parts)
