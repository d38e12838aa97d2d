"""The tree as it was before a pass, indexed to answer "which node does this new one stand for?"."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from errwrap.compiler.snapshots import Snapshot
from errwrap.origin import MARK, Mark, Span
from errwrap.trees import BRANCH_FIELDS, DEFS


class Old:
    """One node as it was. `kept` says that it, or a copy of it, is still in the tree."""

    __slots__ = ("kind", "state", "mark", "parent", "kept")

    def __init__(self, kind: type[ast.AST], state: dict[str, Any]) -> None:
        self.kind = kind
        self.state = state
        self.mark: Mark = state[MARK]
        self.parent: Old | None = None
        self.kept = False


class Past:
    def __init__(self, snapshot: Snapshot) -> None:
        snapshot.freeze()
        self._olds = list(map(Old, snapshot.kinds, snapshot.states))
        self._by_node = dict(zip(map(id, snapshot.nodes), self._olds, strict=True))
        #: By the mark's identity, which survives copies of a node and the trip through gast.
        self.by_mark = {id(old.mark): old for old in self._olds}
        self.root = self._olds[0]
        for old in self._olds:
            for child in self.children(old):
                child.parent = old

    def in_field(self, old: Old, field: str) -> list[Old]:
        value = old.state.get(field)
        found = [self._by_node.get(id(item)) for item in (value if type(value) is list else [value])]
        return [child for child in found if child is not None]

    def children(self, old: Old) -> list[Old]:
        return [child for field in BRANCH_FIELDS[old.kind] for child in self.in_field(old, field)]

    def below(self, old: Old) -> Iterator[Old]:
        pending = [old]
        for current in pending:
            yield current
            pending += self.children(current)

    @cached_property
    def by_span(self) -> dict[Span, list[Old]]:
        found: dict[Span, list[Old]] = {}
        for old in self._olds:
            found.setdefault(old.mark[1:], []).append(old)
        return found

    @cached_property
    def lost_definitions(self) -> dict[tuple[type, object], list[Old]]:
        found: dict[tuple[type, object], list[Old]] = {}
        for old in self._olds:
            if old.kind in (*DEFS, ast.ClassDef) and not old.kept and old is not self.root:
                found.setdefault((old.kind, old.state["name"]), []).append(old)
        return found


def child_towards(ancestor: Old, descendant: Old) -> Old | None:
    """The child of `ancestor` that is `descendant` or holds it."""
    current: Old | None = descendant
    while current is not None and current.parent is not ancestor:
        current = current.parent
    return current
