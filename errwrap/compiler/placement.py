"""Decides where in the user's source a node that a pass made is located.

It is at the node that it replaced; failing that, at the user's nodes that it holds; failing that, at
what encloses it. Passes do not say what replaced what, so most of this file works that out.
"""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from errwrap.compiler.past import Old, Past, child_towards
from errwrap.origin import Mark
from errwrap.trees import DEFS, FUNCTIONS

#: The first and the last of the old nodes below a new one.
Held = tuple[Old, Old]

# These only package what they hold: they are not a step that acts on it.
_PACKAGING = (*FUNCTIONS, ast.List, ast.Tuple, ast.keyword, ast.Starred)


class Place(NamedTuple):
    mark: Mark
    #: The old node against whose children this node's children are matched.
    old: Old | None = None
    #: Whether the node took the place of `old`.
    replaces: bool = False


class Placer:
    def __init__(self, past: Past, held: dict[int, Held], replaced: dict[int, Mark]) -> None:
        self.past = past
        self.held = held
        self.replaced = replaced

    def place(
        self, siblings: list[Any], places: list[Place | None], field: str, parent: ast.AST, around: Place
    ) -> list[Place]:
        """Fill the gaps in `places`, which has an entry for each of the nodes in one field of `parent`."""
        for index, node in enumerate(siblings):
            places[index] = places[index] or self._by_evidence(node, parent, around)
        if None in places and around.old is not None and _same_shape(around.old.kind, type(parent)):
            self._by_slot(siblings, places, self.past.in_field(around.old, field))
        done: list[Place] = []
        for index, place in enumerate(places):
            if place is None and done and _is_new_helper(siblings[index - 1], done[-1]):
                place = Place(done[-1].mark, done[-1].old)  # The call that follows a helper's `def`.
            done.append(place or Place(around.mark))
        return done

    def _by_evidence(self, node: ast.AST, parent: ast.AST, around: Place) -> Place | None:
        past = self.past
        span = _raw_span(node)
        # `copy_location` is believed. A parent's span, or one from a parsed snippet, says nothing.
        if span in past.by_span and span != _raw_span(parent) and _within(span, around.mark):
            olds = past.by_span[span]
            lost = [old for old in olds if not old.kept]
            return _instead_of(next((old for old in lost if old.kind is type(node)), (lost or olds)[0]))
        old = past.by_mark.get(id(self.replaced.get(id(node))))
        if old is not None:
            return _instead_of(old)
        if isinstance(node, (*DEFS, ast.ClassDef)):
            namesakes = past.lost_definitions.get((type(node), getattr(node, "name", None)), [])
            if len(namesakes) == 1:
                return _instead_of(namesakes[0])
        held = self.held.get(id(node))
        return held and self._by_held(node, held, parent, around)

    def _by_held(self, node: ast.AST, held: Held, parent: ast.AST, around: Place) -> Place:
        first, last = held
        spanned = first.mark
        if last is not first and last.mark[0].site is first.mark[0].site:
            spanned = (*first.mark[:3], *last.mark[3:])
        outer = around.old
        if outer is None:
            return Place(spanned)
        child = child_towards(outer, first)
        is_one = child is not None and child is child_towards(outer, last)
        if not outer.kept and child is not None:
            if type(node) is outer.kind and type(parent) is not outer.kind:
                return _instead_of(outer)
            if isinstance(node, _PACKAGING) and not (is_one and child.kind is type(node)):
                return Place(spanned, outer)
            holds_it_all = isinstance(parent, _PACKAGING) and not around.replaces
            if (not is_one or (holds_it_all and child.kept)) and not isinstance(node, ast.stmt):
                return Place(outer.mark, outer)
        if is_one and child is not None and not child.kept:
            return _instead_of(child)
        return Place(spanned, outer)

    def _by_slot(self, siblings: list[Any], places: list[Place | None], olds: list[Old]) -> None:
        """Between two neighbours that we know, new nodes take the places of those that are gone."""
        slots = {id(old): slot for slot, old in enumerate(olds)}
        taken = {id(place.old) for place in places if place is not None}
        gap: list[int] = []
        start = 0
        for index, place in enumerate([*places, None]):
            slot = len(olds) if index == len(places) else slots.get(id(place.old)) if place else None
            if slot is None:
                gap += [index] if place is None else []
                continue
            lost = [old for old in olds[start:slot] if not old.kept and id(old) not in taken] if gap else []
            cursor = 0
            for count, new in enumerate(gap if lost else ()):
                if len(gap) == len(lost):
                    cursor = count
                elif (
                    cursor + 1 < len(lost)
                    and count
                    and places[gap[count - 1]]
                    and _is_match(siblings[gap[count - 1]], siblings[new], lost[cursor], lost[cursor + 1])
                ):
                    cursor += 1
                places[new] = _instead_of(lost[cursor])
            gap = []
            start = max(start, slot + 1)


def _is_match(previous: ast.AST, node: ast.AST, current: Old, following: Old) -> bool:
    """In runs of unequal length, go on to the next old node once this one has its counterpart."""
    return type(previous) is current.kind or (type(node) is following.kind and type(node) is not current.kind)


def _instead_of(old: Old) -> Place:
    return Place(old.mark, old, not old.kept)


def _is_new_helper(node: object, place: Place) -> bool:
    return isinstance(node, DEFS) and place.old is not None and place.old.kind is not type(node)


def _same_shape(old: type, new: type) -> bool:
    return old is new or (old in DEFS and new in DEFS)


def _raw_span(node: ast.AST) -> Any:
    state = node.__dict__
    span = state.get("lineno"), state.get("col_offset"), state.get("end_lineno"), state.get("end_col_offset")
    return span if all(type(number) is int for number in span) else None


def _within(span: tuple[int, int, int, int], mark: Mark) -> bool:
    return mark[1:3] <= span[:2] and span[2:] <= mark[3:]
