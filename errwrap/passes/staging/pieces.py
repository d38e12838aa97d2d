"""Writes the helper: a second copy of the statements, cut into numbered pieces for a `Run` to call."""

from __future__ import annotations

import ast
from typing import Any

from errwrap.compiler.outline import Host
from errwrap.compiler.scopes import LOOPS, Usage
from errwrap.passes.staging.effects import heads_of, is_simple, jump_of
from errwrap.passes.staging.expressions import Expressions
from errwrap.passes.staging.plan import RETURN, members
from errwrap.passes.staging.planner import Planner
from errwrap.passes.staging.writer import Statements, Writer
from errwrap.trees import copy_node, copy_tree


class Pieces(Writer):
    """Writes the helper. A piece returns a `Flow`, or None if it reached its end."""

    def __init__(self, planner: Planner, expressions: Expressions, tests: dict[int, ast.AST]) -> None:
        super().__init__(planner, expressions, tests)
        self.flow, self._run, self._item, self._piece = map(
            expressions.temporary, ("flow", "run", "item", "piece")
        )
        self._pieces: list[Statements] = []
        self._wanted: list[tuple[int, int]] = []
        self._written_from: dict[int, int] = {}

    def run(self) -> ast.expr:
        return ast.Name(self._run, ast.Load())

    def staged(self, node: ast.stmt, method: str, value: ast.expr) -> Statements:
        text = "return RUN.method(number, value)"
        return self.code(self.tests[id(node)], text, method=method, number=self.number(node), value=value)

    def want(self, block: int, start: int = 0) -> None:
        """The helper is to have a block's pieces from `start` on, unless something in them cannot move."""
        rests = self.plan.blocks[block].rests
        if start < len(rests) and not rests[start].obstacles:
            self._wanted.append((block, start))

    def want_construct(self, node: Any) -> None:
        number = self.number(node)
        if isinstance(node, ast.If):
            branch = self.plan.branches[number]
            if not branch.region.obstacles:
                for place in ((branch.then,), (branch.orelse,), branch.fused or (branch.then,)):
                    self.want(*place)
            return
        loop = self.plan.loops[number]
        if not loop.region.obstacles and loop.head < 0:
            if loop.is_while:
                head = self.code(node.test, "return test", test=copy_tree(node.test))
            else:
                head = self.code(node.target, "target = item", target=copy_tree(node.target), item=self._item)
            self.plan.loops[number] = loop._replace(head=self._add(head))
            self.want(loop.body)
            self.want(loop.orelse)

    def helper(self, name: str, host: Host, at: ast.AST) -> Statements:
        for block, start in self._wanted:
            pieces, runs = self.plan.blocks[block].pieces, self.planner.runs[block]
            for index in range(start, self._written_from.get(block, len(runs))):
                pieces[index] = self._add(self._piece_of(runs[index]))
                self._written_from[block] = min(start, self._written_from.get(block, start))
        body = self._dispatch(0, len(self._pieces))
        changed = self.planner.effects.of_block(host.definition.body).changed
        names = {variable for _, variable in members(changed, self.plan.variables)}
        host.name_supers(Usage(body))
        text = "def name(piece, run, item=None):\n shared\n FLOW = None\n body"
        parts = {"name": name, "piece": self._piece, "run": self._run, "item": self._item}
        return self.code(at, text, shared=host.share(names, body), body=body, **parts)

    def _add(self, piece: Statements) -> int:
        self._pieces.append(piece)
        return len(self._pieces) - 1

    def _dispatch(self, low: int, high: int) -> Statements:
        if high - low < 2:
            return self._pieces[low] if high > low else []
        middle = (low + high) // 2
        test = self.ctx.expression("piece < middle", piece=self._piece, middle=middle)
        return [ast.If(test, self._dispatch(low, middle), self._dispatch(middle, high))]

    def _piece_of(self, run: Statements) -> Statements:
        node: Any = run[0]
        if is_simple(node):
            return [copy_tree(statement) for statement in run]
        if (exit := jump_of(node)) is not None:
            value = [copy_tree(node.value) if node.value else None] if exit == RETURN else []
            return self.code(node, "return RUN.jump(exit, value)", exit=exit, value=value)

        def calling(block: Statements, how: str = "return ") -> Statements:
            self.want(self.number(block))
            return self.code(node, f"{how}RUN.block(number)", number=self.number(block)) if block else []

        copy = _with_heads_copied(node)
        if isinstance(node, (ast.If, *LOOPS)):
            self.want_construct(node)
        if isinstance(node, ast.If):
            return self.write_if(node, copy.test, calling(node.body), calling(node.orelse))
        if isinstance(node, LOOPS):
            holder = self.holder_for(node)
            body, orelse = calling(node.body, "FLOW = ") + self.end_round(node, holder), calling(node.orelse)
            if isinstance(node, ast.While):
                return self.write_while(node, copy.test, body, orelse) + self.code(node, "return FLOW")
            return self.write_for(node, copy, body, orelse, holder) + self.code(node, "return FLOW")
        if isinstance(node, ast.Match):
            copy.cases = [copy_node(_with_heads_copied(case), body=calling(case.body)) for case in node.cases]
            return [copy]
        if isinstance(node, ast.With):
            return [copy_node(copy, body=calling(node.body))]
        copy.body = calling(node.body, "FLOW = ")
        copy.handlers = [
            copy_node(_with_heads_copied(h), body=calling(h.body, "FLOW = ")) for h in node.handlers
        ]
        if node.orelse:
            self.want(self.number(node.orelse))
            copy.orelse = self.code(
                node, "FLOW = RUN.block(number, 0, FLOW)", number=self.number(node.orelse)
            )
        copy.finalbody = calling(node.finalbody, "")
        if self.planner.effects.of_block(node.finalbody).jumps:
            text = "if item := RUN.block(number): return item"
            copy.finalbody = self.code(node, text, item=self._item, number=self.number(node.finalbody))
        return [copy, *self.code(node, "return FLOW")]


def _with_heads_copied(node: Any) -> Any:
    heads = {id(head): copy_tree(head) for head in heads_of(node)}
    copy = copy_node(node)
    for field, value in ast.iter_fields(node):
        new = (
            [heads.get(id(item), item) for item in value]
            if isinstance(value, list)
            else heads.get(id(value), value)
        )
        setattr(copy, field, new)
    return copy
