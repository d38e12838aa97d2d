"""Writes into a tree, for the time of its compilation, what must reach the code objects.

`compile` keeps no node identity, so live objects, helpers and spliced nodes travel as placeholder
constants, unreachable names and line numbers that no file has. `finishing` reads them back.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, NamedTuple, Self

from errwrap.compiler.names import Names
from errwrap.compiler.scopes import VARIABLE_LISTERS
from errwrap.compiler.snapshots import Snapshot
from errwrap.errors import Finding, PassError
from errwrap.excerpts import excerpt_at
from errwrap.origin import MARK, NOWHERE, Mark, Source, Span, is_users
from errwrap.runtime.bindings import Bound, without_temporaries
from errwrap.trees import COMPREHENSIONS, DEFS, FUNCTIONS, body_start, copy_node, walk

#: From here on, a line number plus its column is an index into `Lowering.spliced`.
SPLICED_LINES = 1 << 26
# Hashable whatever they hold, so they can be constants themselves.
_PLAIN_CALLEES = (FunctionType, BuiltinFunctionType, MethodType, type)


class Helper(NamedTuple):
    generated_by: str
    #: Whether its code must keep the name that a pass chose, since a decorator is given it first.
    is_named: bool
    #: The placeholder for its qualified name, if the function is named once it has been made.
    qualname: str | None = None


class Lowering:
    """A context manager: the nodes are as they were when it ends."""

    def __init__(self, trees: Iterable[Snapshot], names: Names) -> None:
        self._trees = trees
        self._names = names
        self._has_temporaries = not names.fresh <= names.bound.keys()
        self._undo: list[tuple[ast.AST, type[ast.AST], dict[str, Any]]] = []
        self._placeholders: dict[tuple[int, bool], str] = {}
        self._classes: set[int] = set()
        self.constants: dict[str, object] = {}
        self.helpers: dict[str, Helper] = {}
        self.spliced: list[Mark] = []

    def __enter__(self) -> Self:
        try:
            for tree in self._trees:
                self._lower(tree.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        for node, kind, state in reversed(self._undo):
            node.__class__ = kind
            node.__dict__.clear()
            node.__dict__.update(state)

    def _lower(self, nodes: list[ast.AST]) -> None:
        bound, fresh = self._names.bound, self._names.fresh
        root = nodes[0].__dict__[MARK]
        callees: set[int] = set()
        for node in nodes:  # Parents come before their children.
            state = node.__dict__
            kind = type(node)
            mark = state[MARK]
            author = mark[0]
            if author.site is not None and "lineno" in state and state["lineno"] < SPLICED_LINES:
                self._splice(node, mark)
            if kind is ast.Call:
                callee: Any = state.get("func")
                callees.add(id(callee))
                if (
                    self._has_temporaries
                    and getattr(callee, "id", None) in VARIABLE_LISTERS
                    and not state["args"]
                ):
                    call = ast.Call(callee, [], state["keywords"], **_span_of(node))
                    self._edit(
                        node, func=self._object(without_temporaries, node, True), args=[call], keywords=[]
                    )
            elif kind is ast.Match:
                self._keep_classes_in_variables(node)
            elif kind in DEFS and mark[1:] == root[1:] and node is not nodes[0] and author.site is None:
                # A pass has put the function, or a copy of it, inside itself.
                self._mark_helper(node, root[0].generated_by or "a pass", state["name"] not in fresh)
            elif author.is_user:
                if author.site is not None and kind is ast.Name:
                    self._keep_global(node, author.source, root[0].source)
            elif kind is ast.Name and state.get("id") in bound and id(node) not in self._classes:
                self._bind(node, bound[state["id"]], id(node) in callees)
            elif kind in FUNCTIONS or kind in COMPREHENSIONS:
                self._mark_helper(node, author.generated_by, kind in DEFS and state["name"] not in fresh)
            elif kind is ast.ClassDef:
                self._mark_helper(node, author.generated_by, True)

    def _splice(self, node: Any, mark: Mark) -> None:
        line = SPLICED_LINES + len(self.spliced)
        self._edit(node, lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        method = node.__dict__.get("func")
        if type(method) is ast.Attribute and method.__dict__[MARK][0].site is not None:
            # Python would put a call at its method's position if their lines differed.
            self._edit(method, lineno=line, end_lineno=line, col_offset=1, end_col_offset=1)
            self.spliced += [_from_name(mark, method), _from_name(method.__dict__[MARK], method)]
        else:
            self.spliced.append(_from_name(mark, node) if type(node) is ast.Attribute else mark)

    def _bind(self, node: Any, value: object, is_callee: bool) -> None:
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            message = f"the pass {node.__dict__[MARK][0].generated_by} assigns to the bound name {node.id}"
            raise PassError(Finding(message, excerpt_at(node.__dict__[MARK]), "assign to a ctx.fresh() name"))
        new = self._object(value, node, is_callee)
        self._edit(node, **new.__dict__)
        node.__class__ = type(new)

    def _keep_global(self, node: Any, source: Source, host: Source) -> None:
        """Code that was spliced in from another module goes on using that module's globals."""
        module = sys.modules.get(source.module or "")
        if source.module != host.module and node.id in source.global_names and hasattr(module, node.id):
            self._edit(node, value=self._object(module, node, False), attr=node.id)
            node.__class__ = ast.Attribute

    def _keep_classes_in_variables(self, match: Any) -> None:
        """A class pattern must start with a name, so a bound one is assigned with the subject."""
        for pattern in walk(*[case.pattern for case in match.cases]):
            name = getattr(pattern, "cls", None)
            while isinstance(name, ast.Attribute):
                name = name.value
            if isinstance(name, ast.Name) and name.id in self._names.bound and not is_users(name):
                self._classes.add(id(name))
                span = _span_of(match.subject)
                value = self._object(self._names.bound[name.id], match.subject, False)
                assigned = ast.NamedExpr(ast.Name(name.id, ast.Store(), **span), value, **span)
                pair = ast.Tuple([assigned, match.subject], ast.Load(), **span)
                self._edit(match, subject=ast.Subscript(pair, ast.Constant(1, **span), ast.Load(), **span))

    def _object(self, value: object, at: ast.AST, is_callee: bool) -> ast.expr:
        is_direct = is_callee and type(value) in _PLAIN_CALLEES
        if isinstance(value, MethodType):
            is_direct = is_direct and type(value.__func__) is FunctionType
        key = (id(value), is_direct)
        if key not in self._placeholders:
            text = self._placeholders[key] = f"<errwrap constant {len(self.constants)} of {id(self)}>"
            self.constants[text] = value if is_direct else Bound(value)
        span = _span_of(at)
        # Python moves the position of a method call whose callee spans lines.
        span.update(end_lineno=span["lineno"], end_col_offset=span["col_offset"])
        constant = ast.Constant(self._placeholders[key], **span)
        if is_direct:  # The compiler removes the test, and does not warn that a string is being called.
            return ast.IfExp(ast.Constant(1, **span), constant, constant, **span)
        return ast.Attribute(constant, "value", ast.Load(), **span)

    def _mark_helper(self, node: Any, generated_by: str, is_named: bool) -> None:
        name = f"<errwrap helper {len(self.helpers)}>"
        self.helpers[name] = Helper(generated_by, is_named)
        span = _span_of(node)
        if isinstance(node, (*DEFS, ast.ClassDef)):
            if type(node.body) is not list or not node.body:
                return  # It is for `compile` to refuse.
            span = _as_keywords(NOWHERE)
            marker = ast.Expr(ast.Name(name, ast.Load(), **span), **span)
            start = body_start(node.body)
            never = ast.If(ast.Constant(0, **span), [marker], [], **span)
            self._edit(node, body=[*node.body[:start], never, *node.body[start:]])
            if is_named and isinstance(node, DEFS) and not getattr(node, "decorator_list", None):
                qualname = f"<errwrap name {len(self.helpers)} of {id(self)}>"
                self.helpers[name] = Helper(generated_by, False, qualname)
                self._name_afterwards(node, qualname)
            return

        def marked(value: ast.expr) -> ast.expr:
            return ast.IfExp(ast.Constant(1, **span), value, ast.Name(name, ast.Load(), **span), **span)

        if isinstance(node, ast.Lambda):
            self._edit(node, body=marked(node.body))
        elif node.generators and (isinstance(node, ast.GeneratorExp) or sys.version_info < (3, 12)):
            loop = node.generators[0]
            self._edit(loop, ifs=[marked(ast.Constant(True, **span)), *getattr(loop, "ifs", ())])

    def _name_afterwards(self, node: Any, qualname: str) -> None:
        """A helper's code takes its owner's name, but a pass may rely on the name of the function."""
        span = _as_keywords(NOWHERE)
        body: list[ast.stmt] = [copy_node(node)]
        for attribute, text in (("__name__", node.name), ("__qualname__", qualname)):
            target = ast.Attribute(ast.Name(node.name, ast.Load(), **span), attribute, ast.Store(), **span)
            body.append(ast.Assign([target], ast.Constant(text, **span), **span))
        self._edit(node, test=ast.Constant(1, **span), body=body, orelse=[], **span)
        node.__class__ = ast.If

    def _edit(self, node: ast.AST, **changes: object) -> None:
        self._undo.append((node, type(node), node.__dict__.copy()))
        node.__dict__.update(changes)


def _from_name(mark: Mark, attribute: ast.Attribute) -> Mark:
    """As Python does, start a position that spans lines at the attribute's name."""
    author, _, _, line, column = attribute.__dict__[MARK]
    if mark[1] == line or author.source is not mark[0].source or not author.is_user:
        return mark
    return mark[0], line, max(column - len(attribute.attr), 0), mark[3], mark[4]


def _span_of(node: Any) -> dict[str, Any]:
    return _as_keywords((node.lineno, node.col_offset, node.end_lineno, node.end_col_offset))


def _as_keywords(span: Span) -> dict[str, Any]:
    return dict(zip(("lineno", "col_offset", "end_lineno", "end_col_offset"), span, strict=True))
