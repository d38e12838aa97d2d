"""Crosses between `ast` and `gast` trees, and keeps origins, positions and custom attributes.

gast's own converters recurse, drop attributes and turn unknown nodes into None, so only its node
classes are used here.
"""

from __future__ import annotations

import ast
import sys
from functools import cache
from typing import Any

from errwrap.errors import ConversionError, Finding, a_or_an
from errwrap.excerpts import excerpt_at
from errwrap.origin import MARK, Mark

_GAST_MODULE = "gast.gast"
_POSITIONS = ("lineno", "col_offset", "end_lineno", "end_col_offset")
_PARAMETER_FIELDS = frozenset({"posonlyargs", "args", "vararg", "kwonlyargs", "kwarg"})
# `ast` still has classes of these names, but the compiler refuses them.
_OBSOLETE = frozenset({"AugLoad", "AugStore", "Param", "Suite"})


def is_gast(node: object) -> bool:
    """Whether this node is one of gast's. The nodes below it are not looked at."""
    return any(base.__module__ == _GAST_MODULE for base in type(node).__mro__)


def to_gast(node: ast.AST) -> Any:
    """`node` if the whole tree is gast already; otherwise a copy that is."""
    return node if _is_all(node, gast=True) else _ToGast().copy(node)


def from_gast(node: ast.AST) -> Any:
    """`node` if the whole tree is plain `ast` already; otherwise a copy that is."""
    if _GAST_MODULE not in sys.modules or _is_all(node, gast=False):
        return node
    return _FromGast().copy(node)


def _is_all(root: ast.AST, gast: bool) -> bool:
    stack: list[object] = [root]
    seen: set[int] = set()
    kinds: set[type] = {ast.TypeIgnore}  # Both dialects use this one class.
    while stack:
        value = stack.pop()
        if isinstance(value, ast.AST) and id(value) not in seen:
            kind: type = type(value)
            if kind not in kinds and is_gast(value) != gast:
                return False
            seen.add(id(value))
            kinds.add(kind)
            stack += [getattr(value, field, None) for field in _fields(kind)[0]]
        elif isinstance(value, list | tuple):
            stack += value
    return True


@cache
def _fields(kind: type[ast.AST]) -> tuple[tuple[str, ...], frozenset[str]]:
    """A class's fields that may hold nodes, and those of them that hold lists."""
    import gast

    name = kind.__name__
    types = getattr(getattr(gast, name, None), "_field_types", {})
    lists = {field for field in kind._fields if getattr(types.get(field), "__origin__", None) is list}
    return (() if name in ("Constant", "MatchSingleton") else kind._fields), frozenset(lists)


@cache
def _gast_classes() -> dict[type, type[ast.AST]]:
    """For each `ast` class, the gast class that stands for it."""
    import gast

    classes: dict[type, type[ast.AST]] = {ast.TypeIgnore: ast.TypeIgnore}
    for name, kind in vars(gast).items():
        is_node = isinstance(kind, type) and kind.__module__ == _GAST_MODULE and "_field_types" in vars(kind)
        if is_node and name in vars(ast) and name not in _OBSOLETE and name != "type_ignore":
            classes[vars(ast)[name]] = kind
    return classes


@cache
def _ast_classes() -> dict[type, type[ast.AST]]:
    import gast

    return {theirs: ours for ours, theirs in _gast_classes().items()} | {gast.type_ignore: ast.TypeIgnore}


class _Crossing:
    """One copy of a tree into a dialect. Nodes that are in that dialect already are copied too."""

    def __init__(self) -> None:
        import gast

        self.gast = gast
        #: The mark of the node being copied, or of the nearest one above it that has a mark.
        self.mark: Mark | None = None

    def translate(self, node: ast.AST, state: dict[str, Any], is_parameter: bool) -> type[ast.AST]:
        """Adapt `state`, the attributes of the copy of `node`, and return the copy's class."""
        raise NotImplementedError

    def copy(self, root: ast.AST) -> ast.AST:
        # Remembering each copy keeps a faulty pass's cyclic tree from being unrolled for ever.
        copies: dict[tuple[int, bool], tuple[ast.AST, ast.AST]] = {}
        unfinished: list[tuple[ast.AST, Mark | None]] = []

        def start(node: object, is_parameter: bool, outer: Mark | None) -> Any:
            if not isinstance(node, ast.AST):
                return node
            key = (id(node), is_parameter)
            if key in copies:
                return copies[key][1]
            state = node.__dict__.copy()
            state.pop("_fields", None)  # AutoGraph shadows the class's list, which is one dialect's.
            self.mark = state.get(MARK, outer)
            for name in _POSITIONS:
                if state.get(name, 0) is None:
                    del state[name]
            kind = self.translate(node, state, is_parameter)
            new = kind.__new__(kind)
            new.__dict__.update(state)
            if kind._fields:
                copies[key] = (node, new)
                unfinished.append((new, self.mark))
            return new

        top: ast.AST = start(root, isinstance(getattr(root, "ctx", None), self.gast.Param), None)
        while unfinished:
            node, mark = unfinished.pop()
            state = node.__dict__
            kind: type = type(node)
            fields, lists = _fields(kind)
            has_parameters = kind.__name__ == "arguments"
            for field in fields:
                value = state.get(field)
                is_parameter = has_parameters and field in _PARAMETER_FIELDS
                if isinstance(value, ast.AST):
                    state[field] = start(value, is_parameter, mark)
                elif isinstance(value, list | tuple):
                    state[field] = [start(item, is_parameter, mark) for item in value]
                elif value is None and field in lists:
                    state[field] = []
                elif value is None and field == "ctx":
                    state[field] = start(ast.Load(), False, mark)
        return top

    def refusal(self, message: str, hint: str) -> ConversionError:
        return ConversionError(Finding(message, excerpt_at(self.mark) if self.mark else None, hint))


class _ToGast(_Crossing):
    def translate(self, node: ast.AST, state: dict[str, Any], is_parameter: bool) -> type[ast.AST]:
        kind = _gast_classes().get(type(node))
        if type(node) is ast.arg:
            kind = self.gast.Name
            state.update(id=state.pop("arg", None), ctx=self.gast.Param())
        elif kind is None and is_gast(node):
            kind = type(node)
        if kind is None:
            raise self.refusal(
                f"gast has no node for {type(node).__name__}",
                "replace this node before the gast pass runs, or write that pass against `ast`",
            )
        if kind is self.gast.ExceptHandler and isinstance(state.get("name"), str):
            name = self.gast.Name(state["name"], self.gast.Store(), None, None)
            name.__dict__.update({key: state[key] for key in (MARK, *_POSITIONS) if key in state})
            state["name"] = name
        for field in kind._fields:  # gast's classes have no defaults.
            state.setdefault(field, None)
        return kind


class _FromGast(_Crossing):
    def translate(self, node: ast.AST, state: dict[str, Any], is_parameter: bool) -> type[ast.AST]:
        kind = _ast_classes().get(type(node))
        if kind is None:
            if is_gast(node):
                hint = "make the pass produce nodes that this version of Python has"
                if isinstance(node, self.gast.Param):
                    hint = "outside a parameter list, give a name the context Load, Store or Del"
                raise self.refusal(f"{_python()} has no node for gast's {type(node).__name__}", hint)
            kind = type(node)
        if is_parameter and kind is ast.Name:
            state["arg"] = state.pop("id", None)
            state.pop("ctx", None)
            return ast.arg
        if is_parameter and kind is not ast.arg:
            raise self.refusal(
                f"a parameter must be a name, not a {kind.__name__}", "take a name, and unpack it in the body"
            )
        if kind is ast.ExceptHandler and isinstance(name := state.get("name"), ast.AST):
            if not isinstance(name, ast.Name | self.gast.Name):
                raise self.refusal(
                    f"an exception must be bound to a name, not to {a_or_an(name)}",
                    "bind a name, and assign from it in the handler",
                )
            state["name"] = name.id
        if type(node)._fields != kind._fields:
            self.drop_gast_fields(node, state, kind)
        return kind

    def drop_gast_fields(self, node: ast.AST, state: dict[str, Any], kind: type[ast.AST]) -> None:
        # Passes copy a parameter's node to read the parameter. Its annotation means nothing there.
        is_read = isinstance(state.get("ctx"), ast.Load | self.gast.Load)
        for field in type(node)._fields:
            if field not in kind._fields and state.pop(field, None) and not is_read:
                raise self.refusal(
                    f"{_python()} has no place for the `{field}` of gast's {kind.__name__}",
                    "leave that field empty" + (", and use an AnnAssign" if field == "annotation" else ""),
                )


def _python() -> str:
    return f"Python 3.{sys.version_info.minor}"
