"""A walk for passes that replace what a function evaluates. It does not recurse, so depth is no limit."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from errwrap.trees import BRANCH_FIELDS, Function

# Annotations may be read as text, and a pattern's grammar has no room for a call.
_NOT_CODE = frozenset(("annotation", "returns", "type_params", "pattern", "ops"))


class Slot(NamedTuple):
    """A node, and where its parent holds it."""

    node: Any
    parent: Any
    field: str
    position: int | None

    def replace(self, *nodes: ast.AST) -> None:
        """Several statements may replace one, if the later slots have been dealt with already."""
        if self.position is None:
            setattr(self.parent, self.field, *nodes)
        else:
            getattr(self.parent, self.field)[self.position : self.position + 1] = nodes


def slots_in(function: Function) -> list[Slot]:
    """All of the body but annotations, type aliases and patterns. Parents come first, then field order."""
    found = []
    stack = _below(function, ("body",))
    while stack:
        found.append(slot := stack.pop())
        if type(slot.node).__name__ != "TypeAlias":
            stack += _below(slot.node, BRANCH_FIELDS[type(slot.node)])
    return found


def _below(parent: ast.AST, fields: tuple[str, ...]) -> list[Slot]:
    slots: list[Slot] = []
    for field in fields:
        value = None if field in _NOT_CODE else getattr(parent, field, None)
        items = enumerate(value) if isinstance(value, list) else [(None, value)]
        slots += [Slot(item, parent, field, index) for index, item in items if isinstance(item, ast.AST)]
    return slots[::-1]
