"""Prints a tree as Python text for people to read. Nothing that runs comes from this text."""

from __future__ import annotations

import ast
import io

from errwrap.compiler.printer.statements import StatementPrinter


def render(tree: ast.AST) -> tuple[str, dict[int, ast.AST]]:
    """The text of `tree`, and the statement, clause or decorator that starts on each 1-based line.

    Only a line feed ends a line. An expression is mapped from line 1.
    """
    text = io.StringIO()
    starts = StatementPrinter(tree, text).starts
    if not starts and not isinstance(tree, ast.Module | ast.Interactive):
        starts[1] = tree.body if isinstance(tree, ast.Expression) else tree
    return text.getvalue(), starts
