"""Recognises code that a pass made anew but did not change, as when it prints a node and parses the text."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from errwrap.compiler.past import Old, Past
from errwrap.compiler.templates import IS_TEMPLATE_TEXT
from errwrap.trees import BRANCH_FIELDS, children, walk

_SCALARS = frozenset((str, bytes, int, float, complex, bool))


def twins(past: Past, new: Sequence[ast.AST]) -> Iterator[tuple[ast.AST, Old]]:
    """Pair subtrees of `new` nodes, which come parents first, with equal subtrees that are gone.

    Code that occurs more often on one side proves nothing. Nor does a constant, if nothing else is paired.
    """
    shapes: dict[tuple[object, ...], int] = {}
    old_shapes: dict[Old, int] = {}
    olds: dict[int, list[Old]] = {}
    for old in reversed(past.olds[1:]):
        if not old.kept and None not in (below := [old_shapes.get(child) for child in old.children]):
            shape = old_shapes[old] = shapes.setdefault(_key(old.kind, old.state, below), len(shapes))
            olds.setdefault(shape, []).append(old)
    new_shapes: dict[int, int] = {}
    nodes: dict[int, list[ast.AST]] = {}
    for node in reversed(new if olds else ()):
        if node.__dict__.get(IS_TEMPLATE_TEXT):
            continue
        below = [new_shapes.get(id(child)) for child in children(node)]
        if None not in below and (known := shapes.get(_key(type(node), vars(node), below))) is not None:
            new_shapes[id(node)] = known
            nodes.setdefault(known, []).append(node)

    paired: set[int] = set()
    # A shape is numbered after its parts, so larger ones are paired first, and constants last.
    common = sorted(nodes.keys() & olds.keys(), reverse=True)
    for shape in sorted(common, key=lambda shape: _is_commonplace(olds[shape][0])):
        if not paired and _is_commonplace(olds[shape][0]):
            return
        ours = [node for node in nodes[shape] if id(node) not in paired]
        theirs = [old for old in olds[shape] if id(old) not in paired]
        if len(theirs) == 1 and theirs[0].children:
            theirs *= len(ours)
        for top, old in zip(ours, theirs if len(theirs) == len(ours) else (), strict=False):
            for pair in zip(walk(top), past.below(old), strict=True):
                paired.update(map(id, pair))
                yield pair


def _is_commonplace(old: Old) -> bool:
    return not old.children and old.kind is not ast.Name


def is_same_leaf(node: ast.AST, old: Old) -> bool:
    return not old.children and _key(type(node), vars(node), children(node)) == _key(old.kind, old.state, [])


def _key(kind: type[ast.AST], state: dict[str, Any], below: Sequence[object]) -> tuple[object, ...]:
    key: list[object] = [kind, *below]
    branches = BRANCH_FIELDS[kind]
    for field in kind._fields:
        value = state.get(field)
        if type(value) is list and field in branches:
            key.append(tuple(map(_scalar, value)) or None)
        else:
            key.append(_scalar(value))
    return tuple(key)


def _scalar(value: object) -> object:
    kind = type(value)
    return None if value is None else (kind, value) if kind in _SCALARS else kind
