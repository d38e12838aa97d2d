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
    """One node as it was."""

    __slots__ = ("kind", "state", "mark", "parent", "field", "children", "index", "end", "kept", "taken")

    def __init__(self, kind: type[ast.AST], state: dict[str, Any], parent: Old | None, field: str) -> None:
        self.kind = kind
        self.state = state
        self.mark: Mark = state[MARK]
        self.parent = parent
        #: The parent's field that held it.
        self.field = field
        self.children: list[Old] = []
        #: In `Past.olds`, its own index and that of the last node below it.
        self.index = self.end = 0
        #: It, or a copy of it, is still in the tree.
        self.kept = False
        #: It is gone, and a new node is known to have replaced it.
        self.taken = False

    def in_field(self, field: str) -> list[Old]:
        return [child for child in self.children if child.field == field]

    def holds(self, other: Old) -> bool:
        return self.index <= other.index <= self.end

    def lineage(self) -> Iterator[Old]:
        """This node and those above it, innermost first."""
        old: Old | None = self
        while old is not None:
            yield old
            old = old.parent


#: The first and the last of the kept nodes that are the topmost ones below some node.
Held = tuple[Old, Old]


def joined(held: Held | None, more: Held) -> Held:
    if held is None:
        return more
    return (
        held[0] if held[0].index <= more[0].index else more[0],
        held[1] if held[1].index >= more[1].index else more[1],
    )


class Past:
    def __init__(self, snapshot: Snapshot) -> None:
        snapshot.freeze()
        #: By `id`, the index in the snapshot of each node that was in the tree.
        self.indexes = indexes = dict(zip(map(id, snapshot.nodes), range(len(snapshot.nodes)), strict=True))
        #: Parents first, in field order.
        self.olds: list[Old] = []
        self.root = Old(snapshot.kinds[0], snapshot.states[0], None, "")
        stack = [self.root]
        while stack:
            old = stack.pop()
            old.index = old.end = len(self.olds)
            self.olds.append(old)
            for field in BRANCH_FIELDS[old.kind]:
                value = old.state.get(field)
                for item in value if type(value) is list else (value,):
                    if (index := indexes.get(id(item))) is not None:
                        old.children.append(Old(snapshot.kinds[index], snapshot.states[index], old, field))
            stack += reversed(old.children)
        for old in reversed(self.olds):
            if old.children:
                old.end = old.children[-1].end
        #: By the mark's identity, which survives copies of a node and the trip through gast.
        self.by_mark = {id(old.mark): old for old in self.olds}

    def release(self) -> None:
        """Parents and children refer to each other, and would wait for the garbage collector."""
        for old in self.olds:
            old.parent = None

    def below(self, old: Old) -> list[Old]:
        return self.olds[old.index : old.end + 1]

    @cached_property
    def by_equal_mark(self) -> dict[tuple[type, Mark], Old]:
        """For copies made by pickling, whose marks are equal to the old ones but not the same."""
        return {(old.kind, old.mark): old for old in self.olds}

    @cached_property
    def by_span(self) -> dict[Span, list[Old]]:
        found: dict[Span, list[Old]] = {}
        for old in self.olds:
            found.setdefault(old.mark[1:], []).append(old)
        return found

    @cached_property
    def remains(self) -> dict[Old, Held]:
        """What is kept of each node that is gone, if anything is."""
        remains: dict[Old, Held] = {}
        for old in reversed(self.olds):
            held = (old, old) if old.kept else remains.get(old)
            if held is not None and old.parent is not None and not old.parent.kept:
                remains[old.parent] = joined(remains.get(old.parent), held)
        return remains

    @cached_property
    def lost_by_remains(self) -> dict[Held, list[Old]]:
        """The nodes that are gone, outermost first, by what is kept of them."""
        found: dict[Held, list[Old]] = {}
        for old in sorted(self.remains, key=lambda old: old.index):
            found.setdefault(self.remains[old], []).append(old)
        return found

    @cached_property
    def lost_definitions(self) -> dict[tuple[type, str], list[Old]]:
        found: dict[tuple[type, str], list[Old]] = {}
        for old in self.olds[1:]:
            if old.kind in (*DEFS, ast.ClassDef) and not old.kept:
                found.setdefault((old.kind, str(old.state.get("name"))), []).append(old)
        return found

    @cached_property
    def variables(self) -> set[str]:
        """The names that the user's code binds."""
        return {
            str(old.state.get("id") or old.state.get("arg"))
            for old in self.olds
            if old.mark[0].is_user and (old.kind is ast.arg or isinstance(old.state.get("ctx"), ast.Store))
        }
