"""Writes an `if`, a `while` or a `for` that asks whether its deciding value is staged."""

from __future__ import annotations

import ast
from functools import cache
from typing import Any

from errwrap.passes.staging.expressions import Expressions
from errwrap.passes.staging.planner import Planner
from errwrap.passes.staging.run import cursor
from errwrap.trees import copy_node, copy_tree

Statements = list[ast.stmt]


class Writer:
    """What the function's own statements and the helper's pieces have in common."""

    #: The variable that holds the outcome of staged statements.
    flow: str

    def __init__(self, planner: Planner, expressions: Expressions, tests: dict[int, ast.AST]) -> None:
        self.planner = planner
        self.plan = planner.plan
        self.expressions = expressions
        self.ctx = expressions.ctx
        #: For each `if` and loop, the user's node at which its deciding value is located.
        self.tests = tests

    def run(self) -> ast.expr:
        """An expression for the `Run`."""
        raise NotImplementedError

    def staged(self, node: ast.stmt, method: str, value: ast.expr) -> Statements:
        """Statements that hand `node` to the backend."""
        raise NotImplementedError

    def code(self, at: ast.AST, text: str, **parts: object) -> Statements:
        if "FLOW" in text:
            parts["FLOW"] = self.flow
        if "RUN" in text:
            parts["RUN"] = self.run()
        return self.ctx.place(self.ctx.template(text, **parts), at)

    def number(self, part: object) -> int:
        return self.planner.numbers[id(part)]

    def write_if(self, node: ast.If, test: ast.expr, body: Statements, orelse: Statements) -> Statements:
        if isinstance(test, ast.Constant):
            return [copy_node(node, test=test, body=body, orelse=orelse)]
        staged, value = self.expressions.check(test, at := self.tests[id(node)])
        plain = self.expressions.truth_tests.located(
            copy_node(node, test=value, body=body, orelse=orelse), at
        )
        handed = self.staged(node, "stage_if", copy_tree(value))
        return [self.ctx.place(ast.If(staged, handed, [plain]), node)]

    def write_while(
        self, node: ast.While, test: ast.expr, body: Statements, orelse: Statements
    ) -> Statements:
        if isinstance(test, ast.Constant):
            return [copy_node(node, test=test, body=body, orelse=orelse)]
        at, flag = self.tests[id(node)], self.expressions.temporary("staged")
        staged, value = self.expressions.check(test, at)
        handed = self.staged(node, "stage_while", copy_tree(value))
        test = self.ctx.expression("not (flag := staged) and value", flag=flag, staged=staged, value=value)
        orelse = [self.ctx.place(ast.If(ast.Name(flag, ast.Load()), handed, orelse), at)]
        loop = copy_node(node, test=self.ctx.place(test, at), body=body, orelse=orelse)
        return [self.expressions.truth_tests.located(loop, at)]

    def write_for(
        self, node: Any, copy: Any, body: Statements, orelse: Statements, holder: str | None
    ) -> Statements:
        if isinstance(node, ast.AsyncFor):
            return [copy_node(copy, body=body, orelse=orelse)]
        staged, value = self.expressions.check(copy.iter, self.tests[id(node)])
        handed = self.staged(node, "stage_for", copy_tree(value))
        if holder is not None:
            value = self.ctx.expression(
                "f(holder := [], value)", f=self.ctx.bind(cursor), holder=holder, value=value
            )
            self.ctx.place(
                value, node if _fails_at_the_statement("for x in y: pass") else self.tests[id(node)]
            )
        return [
            self.ctx.place(
                ast.If(staged, handed, [copy_node(copy, iter=value, body=body, orelse=orelse)]), node
            )
        ]

    def holder_for(self, node: ast.stmt) -> str | None:
        """A variable through which a staged `break` finds the items that are left."""
        is_needed = isinstance(node, ast.For) and len(self.plan.loops[self.number(node)].endings) > 1
        return self.ctx.fresh("items") if is_needed else None

    def end_round(self, node: ast.stmt, holder: str | None) -> Statements:
        text = """
            if FLOW is not None:
                ended, FLOW = RUN.end_round(number, FLOW, holder)
                if ended:
                    break
        """
        ended = self.expressions.temporary("ended")
        return self.code(
            self.tests[id(node)], text, ended=ended, number=self.number(node), holder=holder or ()
        )


@cache
def _fails_at_the_statement(text: str) -> bool:
    """Whether this Python locates the step after evaluating `y` at the whole statement. Releases differ."""
    spans = [span[2:] for span in compile(text, "<probe>", "exec").co_positions()]
    after = spans[spans.index((text.index("y"), text.index("y") + 1)) + 1]
    return after == (0, len(text))
