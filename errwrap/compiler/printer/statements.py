"""Prints statements and patterns, and records the line on which each statement lands."""

from __future__ import annotations

import ast
import io
from collections.abc import Iterable, Sequence
from typing import Any

from errwrap.compiler.printer.expressions import ExpressionPrinter, Level, completed
from errwrap.compiler.printer.strings import is_prose
from errwrap.trees import DEFS


class StatementPrinter(ExpressionPrinter):
    """Adds today's statements, and records the line on which each one lands."""

    def __init__(self, tree: ast.AST, file: io.StringIO) -> None:
        self.starts: dict[int, ast.AST] = {}
        self.line = 1
        self.starting: ast.AST | None = None
        self.opens_block = True
        self.wants_gap = False
        super().__init__(tree, file)

    def dispatch(self, tree: ast.AST | Sequence[ast.AST], floor: int = Level.TEST) -> None:
        if isinstance(tree, ast.stmt | ast.ExceptHandler | ast.match_case):
            self.starting = tree
        super().dispatch(tree, floor)

    def write(self, text: str) -> None:
        self.line += text.count("\n")
        self.f.write(text)

    def fill(self, text: str = "") -> None:
        if self.f.tell():
            self.write("\n\n" if self.wants_gap and not self.opens_block else "\n")
        if self.starting is not None:
            self.starts[self.line] = self.starting
        self.starting, self.opens_block, self.wants_gap = None, False, False
        self.write("    " * self._indent + text)

    def enter(self) -> None:
        super().enter()
        self.opens_block = True

    def leave(self) -> None:
        if self.opens_block:
            self.fill("pass")
        super().leave()

    def block(self, body: Sequence[ast.AST]) -> None:
        self.enter()
        self.dispatch(body)
        self.leave()

    def clause(self, keyword: str, body: Sequence[ast.stmt]) -> None:
        if body:
            self.fill(keyword)
            self.block(body)

    def _Expr(self, node: ast.Expr) -> None:
        self.fill()
        if isinstance(node.value, ast.Constant) and not node.value.kind and is_prose(node.value.value):
            self.write(f'"""{node.value.value!s}"""')
        else:
            self.dispatch(node.value, Level.YIELD)

    def _Assign(self, node: ast.Assign) -> None:
        self.fill()
        self.series([*node.targets, node.value], " = ", Level.YIELD)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        self.fill()
        self.series([node.target, node.value], f" {self.binop[type(node.op).__name__]}= ", Level.YIELD)

    def _Return(self, node: ast.Return) -> None:
        self.fill("return")
        self.after(" ", node.value, Level.TUPLE)

    def _Import(self, node: ast.Import) -> None:
        self.fill(f"{_laziness(node)}import ")
        self.series(node.names)

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        self.fill(f"{_laziness(node)}from {'.' * (node.level or 0)}{node.module or ''} import ")
        self.series(node.names)

    def _If(self, node: ast.If) -> None:
        self.fill("if ")
        while True:
            self.dispatch(node.test, _condition_floor(node.test))
            self.block(node.body)
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                break
            self.starting, node = node.orelse[0], completed(node.orelse[0])
            self.fill("elif ")
        self.clause("else", node.orelse)

    def _While(self, node: ast.While) -> None:
        self.fill("while ")
        self.dispatch(node.test, _condition_floor(node.test))
        self.block(node.body)
        self.clause("else", node.orelse)

    def _For(self, node: ast.For | ast.AsyncFor) -> None:
        self.fill("async for " if isinstance(node, ast.AsyncFor) else "for ")
        self.dispatch(node.target, Level.TUPLE)
        self.after(" in ", node.iter)
        self.block(node.body)
        self.clause("else", node.orelse)

    _AsyncFor = _For

    def _With(self, node: ast.With | ast.AsyncWith) -> None:
        self.fill("async with " if isinstance(node, ast.AsyncWith) else "with ")
        match node.items:
            case [ast.withitem(context_expr=ast.Tuple(), optional_vars=None)]:
                self.bracketed("(", node.items, ")")  # `with (a, b):` would be two managers.
            case _:
                self.series(node.items)
        self.block(node.body)

    _AsyncWith = _With

    def _Try(self, node: ast.Try | ast.TryStar) -> None:
        self.fill("try")
        self.block(node.body)
        for handler in node.handlers:
            self.starting = handler
            self._ExceptHandler(completed(handler), "except*" if isinstance(node, ast.TryStar) else "except")
        self.clause("else", node.orelse)
        self.clause("finally", node.finalbody)

    _TryStar = _Try

    def _ExceptHandler(self, node: ast.ExceptHandler, keyword: str = "except") -> None:
        self.fill(keyword)
        self.after(" ", node.type)
        self.write(f" as {node.name}" if node.name else "")
        self.block(node.body)

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        definition, self.wants_gap = self.starting, True
        for decorator in node.decorator_list:
            self.starting = decorator
            self.fill("@")
            self.dispatch(decorator)
        self.starting = definition
        keyword = {ast.FunctionDef: "def", ast.AsyncFunctionDef: "async def", ast.ClassDef: "class"}
        self.fill(f"{keyword[type(node)]} {node.name}")
        self.type_parameters(node)
        if isinstance(node, DEFS):
            self.bracketed("(", [node.args], ")")
            self.after(" -> ", node.returns)
        elif node.bases or node.keywords:
            self.bracketed("(", [*node.bases, *node.keywords], ")")
        self.block(node.body)
        self.wants_gap = True

    _AsyncFunctionDef = _ClassDef = _FunctionDef

    def _TypeAlias(self, node: Any) -> None:
        self.fill("type ")
        self.dispatch(node.name)
        self.type_parameters(node)
        self.after(" = ", node.value)

    def type_parameters(self, node: ast.AST) -> None:
        if parameters := getattr(node, "type_params", None):
            self.bracketed("[", parameters, "]")

    def _TypeVar(self, node: Any) -> None:
        self.write({"TypeVarTuple": "*", "ParamSpec": "**"}.get(type(node).__name__, "") + node.name)
        self.after(": ", getattr(node, "bound", None))
        self.after(" = ", getattr(node, "default_value", None))

    _TypeVarTuple = _ParamSpec = _TypeVar

    def _Match(self, node: ast.Match) -> None:
        self.fill("match ")
        self.dispatch(node.subject)
        self.block(node.cases)

    def _match_case(self, node: ast.match_case) -> None:
        self.fill("case ")
        self.dispatch(node.pattern)
        self.after(" if ", node.guard)
        self.block(node.body)

    def _MatchValue(self, node: ast.MatchValue) -> None:
        self.dispatch(node.value)

    def _MatchSingleton(self, node: ast.MatchSingleton) -> None:
        self.write(repr(node.value))

    def _MatchSequence(self, node: ast.MatchSequence) -> None:
        self.bracketed("[", node.patterns, "]")

    def _MatchStar(self, node: ast.MatchStar) -> None:
        self.write(f"*{node.name or '_'}")

    def _MatchMapping(self, node: ast.MatchMapping) -> None:
        keys: list[Any] = [*node.keys]
        values: list[Any] = [*node.patterns]
        if node.rest:
            keys.append(None)
            values.append(ast.Name(node.rest))
        self._Dict(ast.Dict(keys, values))

    def _MatchClass(self, node: ast.MatchClass) -> None:
        named: Iterable[tuple[str, Any]] = zip(node.kwd_attrs, node.kwd_patterns, strict=False)
        self.dispatch(node.cls)
        self.bracketed("(", [*node.patterns, *(ast.keyword(*pair) for pair in named)], ")")

    def _MatchAs(self, node: ast.MatchAs) -> None:
        if node.pattern is not None:
            self.dispatch(node.pattern, Level.BIT_OR)
            self.write(" as ")
        self.write(node.name or "_")

    def _MatchOr(self, node: ast.MatchOr) -> None:
        self.series(node.patterns, " | ", Level.ATOM)


def _condition_floor(test: ast.expr) -> int:
    return Level.WALRUS if isinstance(test, ast.NamedExpr) else Level.TEST


def _laziness(node: ast.stmt) -> str:
    return "lazy " if getattr(node, "is_lazy", None) else ""
