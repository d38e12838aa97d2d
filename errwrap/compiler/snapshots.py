"""Annotates a freshly parsed tree, and remembers a tree as it was before a pass."""

from __future__ import annotations

import ast
from ast import AST
from operator import is_
from typing import Any

from errwrap.origin import MARK, Author, Source
from errwrap.trees import BRANCH_FIELDS, FUNCTIONS, first_line, name_of

_SCOPES = frozenset((*FUNCTIONS, ast.ClassDef))


class Snapshot:
    """A copy of every node's attributes. Taking it and comparing with it run mostly in C."""

    def __init__(self, nodes: list[ast.AST], lists: list[list[Any]]) -> None:
        self.nodes = nodes
        self.kinds: list[Any] = list(map(type, nodes))
        self._live = list(map(vars, nodes))
        self.states = list(map(dict.copy, self._live))
        self._lists = lists
        self._is_frozen = False
        self._list_copies = list(map(list.copy, lists))
        self._constants = [node for node in nodes if type(node) is ast.Constant]
        self._values = [node.__dict__.get("value") for node in self._constants]

    @classmethod
    def of(cls, root: ast.AST) -> Snapshot:
        nodes: list[ast.AST] = [root]
        lists: list[list[Any]] = []
        for node in nodes:
            _gather(node.__dict__, BRANCH_FIELDS[type(node)], nodes, lists)
        return cls(nodes, lists)

    def is_current(self, root: ast.AST) -> bool:
        return (
            root is self.nodes[0]
            # 1, 1.0 and True are equal, but not the same program.
            and all(map(is_, self._values, [node.__dict__.get("value") for node in self._constants]))
            and self._lists == self._list_copies
            and self._live == self.states
            and self.kinds == list(map(type, self.nodes))
        )

    def freeze(self) -> None:
        """Make `states` hold the lists as they were, too."""
        if self._is_frozen:
            return
        self._is_frozen = True
        copies = dict(zip(map(id, self._lists), self._list_copies, strict=True))
        for kind, state in zip(self.kinds, self.states, strict=True):
            for field in BRANCH_FIELDS[kind]:
                if type(value := state.get(field)) is list:
                    state[field] = copies.get(id(value), value)

    def restored(self, depth: int = -1) -> Any:
        """A new tree like the one that this was taken of, down to `depth` levels below its root."""
        self.freeze()
        indexes = dict(zip(map(id, self.nodes), range(len(self.nodes)), strict=True))
        pending: list[tuple[ast.AST, int]] = []

        def revived(node: object, level: int) -> Any:
            if id(node) not in indexes:
                return node
            kind = self.kinds[indexes[id(node)]]
            copy = kind.__new__(kind)
            copy.__dict__.update(self.states[indexes[id(node)]])
            if level != depth:
                pending.append((copy, level + 1))
            return copy

        root = revived(self.nodes[0], 0)
        for node, level in pending:
            for field in BRANCH_FIELDS[type(node)]:
                if type(value := node.__dict__.get(field)) is list:
                    node.__dict__[field] = [revived(item, level) for item in value]
                elif value is not None:
                    node.__dict__[field] = revived(value, level)
        return root


def annotate(root: ast.AST, source: Source, shift: int, root_line: int) -> Snapshot:
    """Mark every node as the user's, and move it down by `shift` lines."""
    nodes: list[ast.AST] = []
    lists: list[list[Any]] = []
    scopes: list[Any] = [root]
    for scope in scopes:
        author = Author(source, name_of(scope), root_line if scope is root else first_line(scope) + shift)
        group = [scope]
        for node in group:
            kind = type(node)
            if kind in _SCOPES and node is not scope:
                scopes.append(node)
                continue
            nodes.append(node)
            state = node.__dict__
            fields = BRANCH_FIELDS[kind]
            if "lineno" in state:
                line = state["lineno"] = state["lineno"] + shift
                end = state["end_lineno"] = state["end_lineno"] + shift
                mark = state[MARK] = (author, line, state["col_offset"], end, state["end_col_offset"])
                if fields and (field := _HOLDS_UNPLACED.get(kind)):
                    held = state[field]
                    for child in held if type(held) is list else [held]:
                        child.__dict__[MARK] = (*mark,)
            if fields:
                _gather(state, fields, group, lists)
    return Snapshot(nodes, lists)


# The nodes in these fields have no position, and take their parent's.
_HOLDS_UNPLACED: dict[type, str] = {
    **dict.fromkeys(FUNCTIONS, "args"),
    **dict.fromkeys((ast.With, ast.AsyncWith), "items"),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), "generators"),
    ast.Match: "cases",
}


def _gather(state: dict[str, Any], fields: tuple[str, ...], nodes: list[Any], lists: list[list[Any]]) -> None:
    for field in fields:
        value = state.get(field)
        if type(value) is list:
            lists.append(value)
            if value and field != "ops":
                for item in value:
                    if isinstance(item, AST):
                        nodes.append(item)
        elif isinstance(value, AST):
            nodes.append(value)
