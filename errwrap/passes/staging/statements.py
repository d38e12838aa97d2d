"""Rewrites a function's own statements, which run as Python's do until a value is staged."""

from __future__ import annotations

import ast
from typing import Any

from errwrap.compiler.outline import Host
from errwrap.compiler.scopes import blocks_of
from errwrap.passes.staging.backend import Backend
from errwrap.passes.staging.expressions import Expressions
from errwrap.passes.staging.pieces import Pieces
from errwrap.passes.staging.plan import BREAK, CONTINUE, RETURN
from errwrap.passes.staging.planner import Planner
from errwrap.passes.staging.run import Stager
from errwrap.passes.staging.writer import Statements, Writer
from errwrap.trees import body_start, copy_node


class FunctionWriter(Writer):
    """Writes the function's own statements.

    After a jump under a staged condition, `flow` is set, and each enclosing block hands its remaining
    statements to the `Run` in turn. Blocks and statements that may leave it set are called "open".
    """

    def __init__(
        self, planner: Planner, expressions: Expressions, tests: dict[int, ast.AST], backend: Backend
    ) -> None:
        super().__init__(planner, expressions, tests)
        self.flow = expressions.temporary("flow")
        self._pieces = Pieces(planner, expressions, tests)
        self._stager = Stager(backend, self.plan)
        self._helper = expressions.temporary("block")
        self._runs_used = self._flows_set = 0

    def run(self) -> ast.expr:
        self._runs_used += 1
        return self.ctx.expression("stager(helper)", stager=self.ctx.bind(self._stager), helper=self._helper)

    def write(self, host: Host) -> Statements:
        original = host.definition.body
        body, is_open = self._block(original)
        if not self._runs_used:
            return body
        start = body_start(original)
        if is_open:
            result = "return RUN.result(FLOW)" if self.plan.returns_values else "return"
            body += self.code(original[-1], f"if FLOW is not None: {result}")
        first = self.tests.get(id(original[start]), original[start])
        reset = self.code(first, "FLOW = None") if self._flows_set else []
        return body[:start] + self._pieces.helper(self._helper, host, first) + reset + body[start:]

    def staged(self, node: ast.stmt, method: str, value: ast.expr) -> Statements:
        self._pieces.want_construct(node)
        at, region = self.tests[id(node)], self._region(node)
        parts = {"method": method, "number": self.number(node), "value": value}
        if not self._jumps(node) or region.obstacles:
            return self.code(at, "RUN.method(number, value)", **parts)
        self._flows_set += 1
        # A jump that is known after all is made at once, so `with` and `finally` see it as it is.
        returned = (
            "return (FLOW.value, FLOW := None)[0]" if self.plan.returns_values else "FLOW = None; return"
        )
        jumps = {CONTINUE: "FLOW = None; continue", BREAK: "FLOW = None; break", RETURN: returned}
        lines = [f"if FLOW and FLOW.exit == {exit}: {jumps[exit]}" for exit in region.exits if exit in jumps]
        return self.code(at, "\n".join(["FLOW = RUN.method(number, value)", *lines]), **parts)

    def _region(self, node: ast.stmt) -> Any:
        return (self.plan.branches if isinstance(node, ast.If) else self.plan.loops)[self.number(node)].region

    def _jumps(self, node: ast.stmt) -> bool:
        return self.planner.effects.of(node).jumps

    def _block(self, block: Statements, is_open: bool = False) -> tuple[Statements, bool]:
        number = self.number(block)
        written: Statements = []
        current, follows_open = written, is_open
        for index, run in enumerate(self.planner.runs[number]):
            if follows_open:
                self._pieces.want(number, index)
                text = "if FLOW is None or (FLOW := RUN.resume(FLOW, number, index)) is None: pass"
                guard: Any = self.code(self.tests.get(id(run[0]), run[0]), text, number=number, index=index)[
                    0
                ]
                written.append(guard)
                current = guard.body = []
            new, follows_open = (run, False) if not blocks_of(run[0]) else self._compound(run[0])
            current += new
            is_open = is_open or follows_open
        return written, is_open

    def _compound(self, node: Any) -> tuple[Statements, bool]:
        flows_before = self._flows_set
        if isinstance(node, ast.Try | ast.TryStar):
            return self._try(node)
        if isinstance(node, ast.Match):
            cases = [self._block(case.body) for case in node.cases]
            copies = [copy_node(case, body=new) for case, (new, _) in zip(node.cases, cases, strict=True)]
            return [copy_node(node, cases=copies)], any(is_open for _, is_open in cases)
        body, body_is_open = self._block(node.body)
        if isinstance(node, ast.With | ast.AsyncWith):
            return [copy_node(node, body=body)], body_is_open
        orelse, else_is_open = self._block(node.orelse)
        flows_inside = self._flows_set
        if isinstance(node, ast.If):
            written = self.write_if(node, node.test, body, orelse)
            return written, body_is_open or else_is_open or self._flows_set > flows_inside
        holder = self.holder_for(node) if body_is_open else None
        if body_is_open:
            self._pieces.want_construct(node)
            body += self.end_round(node, holder)
        if isinstance(node, ast.While):
            written = self.write_while(node, node.test, body, orelse)
        else:
            written = self.write_for(node, node, body, orelse, holder)
        # An exception that a context manager swallowed may have left the variable set.
        reset = self.code(self.tests[id(node)], "FLOW = None") if flows_inside > flows_before else []
        return reset + written, self._jumps(node) and self._flows_set > flows_before

    def _try(self, node: Any) -> tuple[Statements, bool]:
        flows_before = self._flows_set
        body, is_open = self._block(node.body)
        orelse, is_open = self._block(node.orelse, is_open)
        sets_flow = self._flows_set > flows_before
        handlers = []
        for handler in node.handlers:
            new, handler_is_open = self._block(handler.body)
            reset = self.code(handler.body[0], "FLOW = None") if sets_flow else []
            handlers.append(copy_node(handler, body=reset + new))
            is_open = is_open or handler_is_open
        # A `finally` runs whatever is pending, so it has a variable of its own.
        outer, flows_before = self.flow, self._flows_set
        self.flow = self.ctx.fresh("flow") if node.finalbody else outer
        final, _ = self._block(node.finalbody)
        if self._flows_set > flows_before:
            final = self.code(node.finalbody[0], "FLOW = None") + final
        self.flow = outer
        return [copy_node(node, body=body, handlers=handlers, orelse=orelse, finalbody=final)], is_open
