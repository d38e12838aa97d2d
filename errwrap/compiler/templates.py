"""Fills a template's names with nodes, identifiers and literals. Parts are never parsed as code."""

from __future__ import annotations

import ast
import keyword
import reprlib
from functools import lru_cache
from typing import Any

from errwrap.compiler.dialects import from_gast, is_gast
from errwrap.errors import a_or_an
from errwrap.trees import BRANCH_FIELDS, copy_node, copy_tree, walk

#: A node attribute: True for a name in a template's text, and False for one made from a string part.
IS_TEMPLATE_TEXT = "_errwrap_is_template_text"

_LITERALS = (int, float, complex, bytes, bool, type(None), type(...))
# Fields that hold an identifier as a string. A keyword's name is left, so that `f(x=x)` means what it says.
_IDENTIFIER_FIELDS = ("name", "arg", "attr", "asname", "rest")
_BLOCKS = ("body", "finalbody")


def statements(text: str, parts: dict[str, object]) -> list[ast.stmt]:
    module: ast.Module = _Filling(parts).run(_parse(text, "exec"))
    return module.body


def expression(text: str, parts: dict[str, object]) -> ast.expr:
    tree: ast.Expression = _Filling(parts).run(_parse(text, "eval"))
    return tree.body


def with_context(node: Any, context: ast.expr_context) -> Any:
    """`node` as it is written to be read, assigned or deleted."""
    if "ctx" not in node._fields or type(getattr(node, "ctx", None)) is type(context):
        return node
    node = copy_node(node, ctx=context)
    if isinstance(node, ast.Tuple | ast.List):
        node.elts = [with_context(item, context) for item in node.elts]
    elif isinstance(node, ast.Starred):
        node.value = with_context(node.value, context)
    return node


@lru_cache(maxsize=1024)
def _parse(text: str, mode: str) -> ast.AST:
    if not isinstance(text, str):
        raise TypeError(f"a template is text, not {a_or_an(text)}")
    tree: Any
    if mode == "eval":
        tree = ast.parse(f"(\n{text}\n)", "<template>", mode)
    elif _first_code_line(text)[:1] in (" ", "\t"):
        # Dedenting the text would change its multi-line strings.
        tree = ast.parse(f"if 1:\n{text.rstrip()}", "<template>")
        if len(tree.body) > 1:
            raise IndentationError("a template's first line is indented more than a later one")
        tree.body = tree.body[0].body
    else:
        tree = ast.parse(text.rstrip(), "<template>")
    for node in walk(tree):
        for name in node._attributes:
            node.__dict__.pop(name, None)
        if isinstance(node, ast.stmt):
            node.__dict__["lineno"] = 0  # `ast.unparse` reads it.
        if type(node) is ast.Name:
            node.__dict__[IS_TEMPLATE_TEXT] = True
    return tree  # type: ignore[no-any-return]


def _first_code_line(text: str) -> str:
    return next((line for line in text.split("\n") if line.strip()[:1] not in ("", "#")), "")


class _Filling:
    def __init__(self, parts: dict[str, object]) -> None:
        self.parts = parts
        self.used: set[str] = set()
        self.used_nodes: set[int] = set()

    def run(self, template: ast.AST) -> Any:
        root = self.fill(template)
        if unused := self.parts.keys() - self.used:
            keywords = {node.arg for node in walk(template) if isinstance(node, ast.keyword)}
            why = "; for a keyword's name, pass an ast.keyword among the arguments" * bool(unused & keywords)
            raise TypeError(f"the template does not use the part {', '.join(map(repr, sorted(unused)))}{why}")
        return root

    def fill(self, template: ast.AST) -> ast.AST:
        node = copy_node(template)
        state = node.__dict__
        for field in _IDENTIFIER_FIELDS:
            name = state.get(field)
            if type(name) is str and name in self.parts and not isinstance(node, ast.keyword):
                # An attribute that only shares its name with a node part is left as it is.
                if field != "attr" or isinstance(self.parts[name], str):
                    state[field] = self.identifier(name, self.take(name))
        for field in BRANCH_FIELDS[type(node)]:
            value = state.get(field)
            if type(value) is list and field != "ops":
                state[field] = [new for item in value for new in self.expand(item)]
                if value and not state[field] and field in _BLOCKS and not isinstance(node, ast.Module):
                    state[field] = [ast.Pass()]
            elif isinstance(value, ast.AST):
                found = self.expand(value)
                if len(found) != 1:
                    name = getattr(value, "id", None) or getattr(value, "arg", None)
                    raise TypeError(f"the part {name!r} has {len(found)} nodes, in a place that takes one")
                state[field] = found[0]
        if isinstance(node, ast.Call):
            arguments: list[Any] = node.args
            node.keywords[:0] = [item for item in arguments if isinstance(item, ast.keyword)]
            node.args = [item for item in arguments if not isinstance(item, ast.keyword)]
        return node

    def expand(self, template: Any) -> list[Any]:
        if type(template) is str and template in self.parts:  # In `global` and `nonlocal`.
            return [self.identifier(template, item) for item in self.items(template)]
        if isinstance(template, ast.arg) and isinstance(self.parts.get(template.arg), list | ast.arg):
            name = template.arg
            return [
                self.node(name, x) if isinstance(x, ast.arg) else ast.arg(self.identifier(name, x))
                for x in self.items(name)
            ]
        alone = template.value if isinstance(template, ast.Expr) else template
        if not isinstance(alone, ast.Name) or alone.id not in self.parts:
            return [self.fill(template) if isinstance(template, ast.AST) else template]
        nodes = [self.node(alone.id, item) for item in self.items(alone.id)]
        if alone is not template:
            return [ast.Expr(with_context(x, alone.ctx)) if isinstance(x, ast.expr) else x for x in nodes]
        if any(isinstance(node, ast.stmt) for node in nodes):
            raise TypeError(f"the part {alone.id!r} is a statement, in a place that takes an expression")
        return [with_context(node, alone.ctx) for node in nodes]

    def take(self, name: str) -> object:
        self.used.add(name)
        return self.parts[name]

    def items(self, name: str) -> list[object]:
        part = self.take(name)
        return part if isinstance(part, list) else [part]

    def node(self, name: str, part: object) -> Any:
        if isinstance(part, ast.AST):
            if is_gast(part):
                return from_gast(part)
            if id(part) in self.used_nodes:
                return copy_tree(part)
            self.used_nodes.add(id(part))
            return part
        if isinstance(part, str):
            new = ast.Name(self.identifier(name, part), ast.Load())
            new.__dict__[IS_TEMPLATE_TEXT] = False
            return new
        if type(part) is tuple:
            return ast.Tuple([self.node(name, item) for item in part], ast.Load())
        if type(part) in _LITERALS:
            return ast.Constant(part)  # type: ignore[arg-type]
        raise TypeError(f"the part {name!r} is {a_or_an(part)}, which has no literal; use ctx.bind() for it")

    def identifier(self, name: str, part: object) -> str:
        text = getattr(part, "id", part) if isinstance(part, ast.AST) else part
        if not isinstance(text, str):
            raise TypeError(f"the part {name!r} is {a_or_an(part)}, in a place that takes a name")
        if not text.isidentifier() or keyword.iskeyword(text):
            raise ValueError(
                f"the part {name!r} is {reprlib.repr(text)}, which is not an identifier; "
                "use ast.Constant() for a string"
            )
        if text.isascii():
            return str(text)
        import unicodedata

        return unicodedata.normalize("NFKC", text)  # As the parser does.
