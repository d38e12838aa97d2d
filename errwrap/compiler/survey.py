"""Makes what a pass returned a true tree of our own, and notes which of the old nodes it keeps."""

from __future__ import annotations

import ast
from collections import deque
from typing import Any

from errwrap.compiler.past import Held, Old, Past, joined
from errwrap.compiler.twins import twins
from errwrap.origin import MARK, Mark
from errwrap.trees import BRANCH_FIELDS, Function, copy_node

#: For the `id` of each node that a visitor returned: the node, and the marks of those it was returned for.
Replacements = dict[int, tuple[ast.AST, list[Mark]]]
#: The node attribute that carries such a mark from a gast pass back to `ast`.
REPLACES = "_errwrap_replaces"


class CyclicTree(ValueError):
    def __init__(self) -> None:
        super().__init__("the tree contains itself")


class Survey:
    """A pass may keep the nodes that it made and use them again, so the tree gets copies of them."""

    def __init__(self, root: Function, past: Past, replacements: Replacements) -> None:
        self.past = past
        self._replacements = replacements
        #: These are by a node's `id`. The old node that a new one is an exact copy of:
        self.twin: dict[int, Old] = {}
        #: What a new node holds of the old tree:
        self.held: dict[int, Held] = {}
        #: For a copy, the node that it was made from:
        self._given: dict[int, ast.AST] = {}
        self._claimed: set[int] = set()
        self._reports: dict[int, dict[Old | None, deque[Old]]] = {}
        self.root: Function = self._claim(root)
        order = self._walk()
        #: The pass made the whole tree anew.
        self.is_remade = not any(old for _, _, old in order)
        for node, old in twins(past, [node for node, _, _ in order if MARK not in node.__dict__]):
            self.twin[id(node)] = old
            old.kept = True
        # A second copy of a node, such as an annotation in a check, says less than the node itself.
        in_place = {old for node, _, old in order if id(node) in self._claimed}
        borrowed: dict[int, Held] = {}
        #: Nodes in which nothing has changed, at any depth, and the marks of those below them.
        self.untouched: set[int] = set()
        self.marks_inside: set[int] = set()
        touched: set[int] = set()
        for node, parent, kept in reversed(order):
            key = id(node)
            if key not in touched and key in self._claimed and kept is not None and _is_as_it_was(node, kept):
                self.untouched.add(key)
                self.marks_inside.update([id(child.mark) for child in kept.children])
            else:
                touched.add(id(parent))
            table = borrowed if kept in in_place and id(node) not in self._claimed else self.held
            kept = kept or self.twin.get(id(node))
            held = (kept, kept) if kept is not None else self.held.get(id(node))
            if held is None:
                table, held = borrowed, borrowed.get(id(node))
            if held is not None:
                table[id(parent)] = joined(table.get(id(parent)), held)
        self.held = borrowed | self.held

    def old_of(self, node: ast.AST) -> Old | None:
        """The old node that `node` is, or is a copy of."""
        return self.past.by_mark.get(id(node.__dict__.get(MARK))) or self.twin.get(id(node))

    def returned_for(self, node: ast.AST) -> list[Mark]:
        """The marks of all the nodes for which a visitor returned `node`, the earliest first."""
        given = self._given.get(id(node), node)
        return self._replacements[id(given)][1] if id(given) in self._replacements else []

    def reported(self, node: ast.AST, parent: Old | None) -> Old | None:
        """The node for which a visitor returned `node`. A reused one is taken for each in its turn."""
        by_mark = self.past.by_mark
        if REPLACES in node.__dict__:
            return by_mark.get(id(node.__dict__.pop(REPLACES)))
        if not (marks := self.returned_for(node)):
            return None
        key = id(marks)
        if len(marks) > 1 and key not in self._reports:
            self._reports[key] = {}
            for old in filter(None, map(by_mark.get, map(id, marks))):
                self._reports[key].setdefault(old.parent, deque()).append(old)
        queue = self._reports[key].get(parent) if len(marks) > 1 else None
        first = by_mark.get(id(marks[0]))
        # A visitor that hands on what it got for a child reports that node for the parent too.
        if queue and not (first and queue[0] is not first and queue[0].holds(first)):
            return queue.popleft()
        return first

    def _claim(self, node: Any) -> Any:
        if id(node) in self.past.indexes and id(node) not in self._claimed:
            self._claimed.add(id(node))
            return node
        copy = copy_node(node)
        self._given[id(copy)] = node
        return copy

    def _walk(self) -> list[tuple[ast.AST, ast.AST | None, Old | None]]:
        order: list[tuple[ast.AST, ast.AST | None, Old | None]] = []
        by_mark, claim, given = self.past.by_mark, self._claim, self._given
        authors = {old.mark[0] for old in self.past.olds}
        #: The nodes, as they were given, from the root down to the current one.
        path: dict[int, None] = {}
        stack: list[tuple[ast.AST, ast.AST | None, int]] = [(self.root, None, 0)]
        while stack:
            node, parent, depth = stack.pop()
            state = node.__dict__
            old = by_mark.get(id(state.get(MARK)))
            if old is None and MARK in state and state[MARK][0] in authors:
                if (old := self.past.by_equal_mark.get((type(node), state[MARK]))) is not None:
                    state[MARK] = old.mark
            if old is not None:
                old.kept = True
            order.append((node, parent, old))
            below: list[ast.AST] = []
            for field in BRANCH_FIELDS[type(node)]:
                value = state.get(field)
                if type(value) is list and field != "ops":
                    # A new list, since a pass may have given one list to two nodes.
                    state[field] = value = [claim(x) if isinstance(x, ast.AST) else x for x in value]
                    below += [item for item in value if isinstance(item, ast.AST)]
                elif isinstance(value, ast.AST):
                    state[field] = value = claim(value)
                    below.append(value)
            if below:
                while len(path) > depth:
                    path.popitem()
                original = node
                while id(original) in given:
                    original = given[id(original)]
                if id(original) in path:
                    raise CyclicTree
                path[id(original)] = None
                stack += [(child, node, depth + 1) for child in reversed(below)]
        return order


def _is_as_it_was(node: ast.AST, old: Old) -> bool:
    state = node.__dict__
    if old.kind is ast.Constant and state.get("value") is not old.state.get("value"):
        return False
    return type(node) is old.kind and state == old.state
