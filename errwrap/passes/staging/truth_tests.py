"""Keeps a failing truth test, such as an array's, at the place where Python reports it."""

from __future__ import annotations

import ast
from typing import Any, TypeVar

from errwrap.compiler.context import Context
from errwrap.origin import mark_of
from errwrap.passes.conditions import COMPARISONS_LOCATE_TESTS, conditions
from errwrap.passes.slots import slots_in
from errwrap.trees import Function

Tester = TypeVar("Tester", ast.If, ast.While, ast.IfExp)


class TruthTests:
    def __init__(self, function: Function, ctx: Context) -> None:
        self._ctx = ctx
        # By mark, since a copy of a node has the same one.
        self._places = {id(mark_of(part)): at for part, at in conditions(slots_in(function)).items()}

    def is_condition(self, node: ast.AST) -> bool:
        """Whether Python only tests the truth of `node`, and makes no use of its value."""
        return id(mark_of(node)) in self._places

    def place_of(self, condition: ast.AST) -> ast.AST:
        """Where the last test in a condition is reported."""
        last = tested_at(condition)
        return self._places.get(id(mark_of(last)), last)

    def located(self, tester: Tester, condition: ast.AST) -> Tester:
        """Where Python reports a test at the node that makes it, that node takes the condition's place."""
        at = self.place_of(condition)
        if not COMPARISONS_LOCATE_TESTS or mark_of(at) is mark_of(tester):
            return tester
        fields: dict[str, Any] = dict(ast.iter_fields(tester))
        return self._ctx.place(type(tester)(**fields), at)


def tested_at(test: ast.AST) -> ast.AST:
    """The operand whose truth is still to be tested when a rewritten test has been evaluated."""
    while isinstance(test, ast.BoolOp):
        test = test.values[-1]
    return test
