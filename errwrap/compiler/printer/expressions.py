"""Prints expressions, with only the parentheses that they need."""

from __future__ import annotations

import ast
import io
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any

from astunparse import Unparser

from errwrap.compiler.printer import strings
from errwrap.trees import NodeT, copy_node

# The precedence of each kind of expression, loosest first.
Level = IntEnum(
    "Level",
    "WALRUS YIELD TUPLE TEST OR AND NOT COMPARE BIT_OR BIT_XOR BIT_AND SHIFT SUM TERM SIGN POWER AWAIT ATOM",
)
_KINDS: dict[int, list[type]] = {
    Level.WALRUS: [ast.NamedExpr],
    Level.YIELD: [ast.Yield, ast.YieldFrom],
    Level.TUPLE: [ast.Tuple],
    Level.TEST: [ast.IfExp, ast.Lambda],
    Level.OR: [ast.Or],
    Level.AND: [ast.And],
    Level.NOT: [ast.Not],
    Level.COMPARE: [ast.Compare],
    Level.BIT_OR: [ast.BitOr],
    Level.BIT_XOR: [ast.BitXor],
    Level.BIT_AND: [ast.BitAnd],
    Level.SHIFT: [ast.LShift, ast.RShift],
    Level.SUM: [ast.Add, ast.Sub],
    Level.TERM: [ast.Mult, ast.MatMult, ast.Div, ast.FloorDiv, ast.Mod],
    Level.SIGN: [ast.UAdd, ast.USub, ast.Invert],
    Level.POWER: [ast.Pow],
    Level.AWAIT: [ast.Await],
}
_LEVELS = {kind: level for level, kinds in _KINDS.items() for kind in kinds}


class ExpressionPrinter(Unparser):  # type: ignore[misc]
    """Adds today's expressions to astunparse, and leaves out the parentheses that change nothing."""

    def __init__(self, tree: ast.AST, file: io.StringIO, in_field: bool = False) -> None:
        self.in_limited_field = in_field and strings.FIELDS_ARE_LIMITED
        super().__init__(tree, file)

    def dispatch(self, tree: ast.AST | Sequence[ast.AST], floor: int = Level.TEST) -> None:
        """Print `tree`, in parentheses if it binds more loosely than `floor`."""
        if not isinstance(tree, ast.AST):
            for node in tree:
                self.dispatch(node)
            return
        node = completed(tree)
        enclose = _level(node) < floor or (isinstance(node, ast.Tuple) and len(node.elts) < 2)
        self.write("(" if enclose else "")
        getattr(self, f"_{type(node).__name__}")(node)
        self.write(")" if enclose else "")

    def after(self, text: str, node: ast.AST | None, floor: int = Level.TEST) -> None:
        """Print `text` and then `node`, or nothing if there is no node."""
        if node is not None:
            self.write(text)
            self.dispatch(node, floor)

    def series(self, nodes: Iterable[ast.AST], separator: str = ", ", floor: int = Level.TEST) -> None:
        for index, node in enumerate(nodes):
            self.after(separator if index else "", node, floor)

    def bracketed(self, opening: str, nodes: Iterable[ast.AST], closing: str) -> None:
        self.write(opening)
        self.series(nodes)
        self.write(closing)

    def _NamedExpr(self, node: ast.NamedExpr) -> None:
        self.series([node.target, node.value], " := ")

    def _Yield(self, node: ast.Yield) -> None:
        self.write("yield")
        self.after(" ", node.value, Level.TUPLE)

    def _YieldFrom(self, node: ast.YieldFrom) -> None:
        self.after("yield from ", node.value)

    def _Await(self, node: ast.Await) -> None:
        self.after("await ", node.value, Level.ATOM)

    def _Lambda(self, node: ast.Lambda) -> None:
        has_parameters = any(value for _, value in ast.iter_fields(node.args))
        self.after("lambda " if has_parameters else "lambda", node.args)
        self.after(": ", node.body)

    def _IfExp(self, node: ast.expr) -> None:
        while isinstance(node, ast.IfExp):
            self.series([node.body, node.test], " if ", Level.OR)
            self.write(" else ")
            node = node.orelse
        self.dispatch(node)

    def _BoolOp(self, node: ast.BoolOp) -> None:
        self.series(node.values, f" {self.boolops[type(node.op)]} ", _level(node) + 1)

    def _UnaryOp(self, node: ast.UnaryOp) -> None:
        symbol = "not " if isinstance(node.op, ast.Not) else self.unop[type(node.op).__name__]
        self.after(symbol, node.operand, _level(node))

    def _BinOp(self, node: ast.BinOp) -> None:
        if isinstance(node.op, ast.Pow):
            self.dispatch(node.left, Level.AWAIT)
            self.after(" ** ", node.right, Level.SIGN)
            return
        # A long sum is a deep tree, so its left edge is walked by a loop.
        level, chain = _level(node), [node]
        while isinstance(left := chain[-1].left, ast.BinOp) and _level(left) == level:
            chain.append(left)
        self.dispatch(left, level)
        for link in reversed(chain):
            self.after(f" {self.binop[type(link.op).__name__]} ", link.right, level + 1)

    def _Compare(self, node: ast.Compare) -> None:
        self.dispatch(node.left, Level.BIT_OR)
        for operator, right in zip(node.ops, node.comparators, strict=False):
            self.after(f" {self.cmpops[type(operator).__name__]} ", right, Level.BIT_OR)

    def _Attribute(self, node: ast.Attribute) -> None:
        # The dot of `1.real` would be read as a decimal point.
        is_integer = isinstance(node.value, ast.Constant) and type(node.value.value) is int
        self.dispatch(node.value, Level.ATOM + is_integer)
        self.write(f".{node.attr}")

    def _Call(self, node: ast.Call) -> None:
        self.dispatch(node.func, Level.ATOM)
        arguments = [*node.args, *node.keywords]
        if len(arguments) == 1 and isinstance(arguments[0], ast.GeneratorExp):
            self.dispatch(arguments[0])
        else:
            self.bracketed("(", arguments, ")")

    def _Subscript(self, node: ast.Subscript) -> None:
        self.dispatch(node.value, Level.ATOM)
        self.write("[")
        index = completed(node.slice)
        if isinstance(index, ast.Tuple) and index.elts:
            self._Tuple(index)  # Slices are not allowed inside parentheses.
        else:
            self.dispatch(index)
        self.write("]")

    def _Starred(self, node: ast.Starred) -> None:
        self.after("*", node.value, Level.BIT_OR)

    def _Tuple(self, node: ast.Tuple) -> None:
        self.bracketed("", node.elts, "," if len(node.elts) == 1 else "")

    def _Set(self, node: ast.Set) -> None:
        self.bracketed("{" if node.elts else "{*()", node.elts, "}")

    def _Dict(self, node: ast.Dict) -> None:
        self.write("{")
        for index, (key, value) in enumerate(zip(node.keys, node.values, strict=False)):
            self.write(", " if index else "")
            self.entry(key, value)
        self.write("}")

    def _DictComp(self, node: ast.DictComp) -> None:
        self.write("{")
        # `{**d for d in ds}` keeps `d` as the key, and has no value.
        self.entry(node.key if node.value else None, node.value or node.key)
        self.dispatch(node.generators)
        self.write("}")

    def entry(self, key: ast.expr | None, value: ast.expr) -> None:
        if key is None:
            self.after("**", value, Level.BIT_OR)
        else:
            self.series([key, value], ": ")

    def _comprehension(self, node: ast.comprehension) -> None:
        self.after(" async for " if node.is_async else " for ", node.target, Level.TUPLE)
        self.write(" in ")
        self.series([node.iter, *node.ifs], " if ", Level.OR)

    def _Constant(self, node: ast.Constant) -> None:
        text = strings.literal(node.value)
        if self.in_limited_field and "\\" in text:
            text = strings.without_backslashes(node.value)
        self.write("u" + text if node.kind == "u" and isinstance(node.value, str) else text)

    def _JoinedStr(self, node: ast.JoinedStr) -> None:
        try:
            self.write("f" + strings.interpolated(node, _field_code, self.in_limited_field))
        except strings.NeedsBackslash:
            if self.in_limited_field:
                raise
            self.dispatch(strings.as_format_call(node))

    def _TemplateStr(self, node: ast.expr) -> None:
        self.write("t" + strings.interpolated(node, _field_code, self.in_limited_field))

    def _FormattedValue(self, node: ast.FormattedValue) -> None:
        self._JoinedStr(ast.JoinedStr([node]))

    _Interpolation = _TemplateStr


def completed(node: NodeT) -> NodeT:
    """`node`, or a copy with the lists that were left out. Before 3.13 they have no default."""
    missing = [field for field in node._fields if not hasattr(node, field)]
    return copy_node(node, **{field: [] for field in missing}) if missing else node


def _level(node: ast.AST) -> int:
    match node:
        case ast.BinOp() | ast.BoolOp() | ast.UnaryOp():
            return _LEVELS[type(node.op)]
        case ast.Constant(value=int() | float() | complex()) if strings.literal(node.value).startswith("-"):
            return Level.SIGN
        case ast.MatchAs(pattern=ast.pattern()):
            return Level.TEST
        case ast.MatchOr():
            return Level.BIT_OR
    return _LEVELS.get(type(node), Level.ATOM)


def _field_code(field: Any) -> str:
    # A t-string shows its fields' spelling to the program, so keep it unless a pass changed the code.
    spelling = getattr(field, "str", None)
    if isinstance(spelling, str) and _spells(spelling, field.value):
        return spelling
    text = io.StringIO()
    ExpressionPrinter(field.value, text, in_field=True)
    code = text.getvalue().removesuffix("\n")
    last = field.value
    while isinstance(last, ast.IfExp):
        last = last.orelse
    if isinstance(last, ast.Lambda):  # Its colon would start the format spec.
        return f"({code})"
    return f" {code}" if code.startswith("{") else code


def _spells(spelling: str, value: ast.expr) -> bool:
    try:
        parsed: Any = ast.parse(f"t'{{{spelling}}}'", mode="eval").body
    except (SyntaxError, ValueError):
        return False
    return [ast.dump(part.value) for part in parsed.values if hasattr(part, "str")] == [ast.dump(value)]
