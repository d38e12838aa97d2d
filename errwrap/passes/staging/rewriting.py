"""The `control_flow` pass: hands control flow on staged values to a backend."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from errwrap.compiler.context import Context
from errwrap.compiler.outline import Host
from errwrap.compiler.refusals import let_refusals_through
from errwrap.compiler.scopes import LOOPS, blocks_of
from errwrap.errors import a_or_an
from errwrap.excerpts import heading_at
from errwrap.passes.staging.backend import Backend
from errwrap.passes.staging.effects import Effects
from errwrap.passes.staging.expressions import CLASS_BODY, TEST, VALUE, Expressions
from errwrap.passes.staging.planner import Planner
from errwrap.passes.staging.statements import FunctionWriter
from errwrap.passes.staging.truth_tests import TruthTests, tested_at


def control_flow(backend: Backend) -> Callable[[Any, Context], Any]:
    """A pass that hands `if`, `while`, `for` and their kin in expressions to `backend` for staged values."""
    if isinstance(backend, type) or not all(hasattr(backend, name) for name in ("is_staged", "cond")):
        given = f"the class {backend.__name__}" if isinstance(backend, type) else a_or_an(backend)
        raise TypeError(f"control_flow() takes an instance of a Backend subclass, not {given}")

    def control_flow(node: Any, ctx: Context) -> Any:
        node = _Staging(ctx, backend, TruthTests(node, ctx)).definition(node)
        let_refusals_through(node, ctx)
        return node

    return control_flow


class _Staging:
    def __init__(self, ctx: Context, backend: Backend, truth_tests: TruthTests) -> None:
        self.ctx = ctx
        self.backend = backend
        self.expressions = Expressions(ctx, backend, truth_tests, self.definition)

    def definition(self, node: Any) -> Any:
        expressions = self.expressions
        host = None if isinstance(node, ast.ClassDef) else Host(node)
        with expressions.within(
            host=host, in_class_body=host is None, shares_temporaries=False, in_operand=False
        ):
            if isinstance(node, ast.Lambda):
                node.body = expressions.visit(node.body)
            elif host is None or not any(map(blocks_of, node.body)):
                self.rewrite_expressions(node.body)
            else:
                # The analysis is of the user's code, so it comes before the temporaries and lambdas.
                planner = Planner(node, Effects(host, self.ctx), heading_at(self.ctx._mark_for(node)))
                tests = self.rewrite_expressions(node.body)
                node.body = FunctionWriter(planner, expressions, tests, self.backend).write(host)
        return node

    def rewrite_expressions(self, body: list[ast.stmt]) -> dict[int, ast.AST]:
        """In place. Returns, for the `id` of each `if` and loop, the node of its deciding value."""
        expressions = self.expressions
        tests: dict[int, ast.AST] = {}
        statements: list[Any] = list(body)
        for node in statements:
            blocks = blocks_of(node)
            statements += [inner for block in blocks for inner in block]
            if not blocks:
                expressions.visit(node)
            elif type(node) in (ast.If, *LOOPS):
                field, spare = ("test", TEST) if hasattr(node, "test") else ("iter", VALUE)
                old = getattr(node, field)
                tests[id(node)] = tested_at(old) if spare else old
                if not expressions.setting.in_class_body:
                    new = expressions.lower(old, spare)
                elif spare:
                    new = expressions.guarded_test(old, *CLASS_BODY)
                else:
                    new = expressions.guarded(expressions.visit(old), old, *CLASS_BODY)
                setattr(node, field, new)
                if field == "iter":
                    node.target = expressions.visit(node.target)
            elif isinstance(node, ast.Match):
                node.subject = expressions.visit(node.subject)
                for case in node.cases:
                    refusal = (
                        "a staged value cannot decide a `case`",
                        "test it with an `if` inside the case",
                    )
                    if case.guard:
                        case.guard = expressions.guarded_test(case.guard, *refusal)
            else:
                for item in getattr(node, "items", ()):
                    expressions.visit(item)
                for handler in getattr(node, "handlers", ()):
                    handler.type = handler.type and expressions.visit(handler.type)
        return tests
