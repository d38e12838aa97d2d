"""Decides where in the user's source a node that a pass made is located.

It is at the node that it replaced; failing that, at the user's nodes that it holds; failing that, at
what encloses it. Passes do not say what replaced what, so most of this file works that out.
"""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from errwrap.compiler.past import Held, Old
from errwrap.compiler.survey import Survey
from errwrap.compiler.twins import is_same_leaf
from errwrap.origin import Mark, Span
from errwrap.trees import DEFS, FUNCTIONS, children

# These only package what they hold: they are not a step that acts on it.
_PACKAGING = (*FUNCTIONS, ast.List, ast.Tuple, ast.keyword, ast.Starred)


class Place(NamedTuple):
    mark: Mark
    #: The old node among whose parts this node's children look for what they replaced.
    old: Old | None = None
    #: Whether the node is `old`, or stands for it, and is not just somewhere in what replaced it.
    stands_for: bool = False


class Parent(NamedTuple):
    node: ast.AST
    place: Place
    #: The position that the pass left on it, or on the nearest node above it that can have one.
    given: Span | None


class Placer:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.past = survey.past

    def place(self, nodes: list[Any], known: list[Place | None], field: str, parent: Parent) -> list[Place]:
        """Fill the gaps in `known`, which has an entry for each of the nodes in one field of `parent`."""
        around = parent.place
        places = [
            place or self._replaced(node, parent) or self._by_held(node, field, parent)
            for node, place in zip(nodes, known, strict=True)
        ]
        if None in places and around.old is not None:
            if around.stands_for and _is_like(parent.node, around.old):
                self._by_slot(nodes, places, around.old.in_field(field))
            elif not issubclass(around.old.kind, ast.stmt) or "body" not in around.old.state:
                self._by_leaf(nodes, places, around.old)
        done: list[Place] = []
        for index, place in enumerate(places):
            if place is None and index and known[index - 1] is None and isinstance(nodes[index], ast.stmt):
                place = self._following(nodes[index - 1], done[-1])
            done.append(
                place or Place(around.mark, None if _is_like(parent.node, around.old) else around.old)
            )
        return done

    def _following(self, before: ast.AST, place: Place) -> Place | None:
        """A new statement goes on with the work of a new one before it, as a helper's call does."""
        if id(before) in self.survey.twin:
            return None
        held = self.survey.held.get(id(before))
        if held is not None and not place.stands_for and not issubclass(held[1].kind, ast.stmt):
            return Place(
                next((x.mark for x in held[1].lineage() if issubclass(x.kind, ast.stmt)), place.mark)
            )
        return place._replace(stands_for=False)

    def _replaced(self, node: ast.AST, parent: Parent) -> Place | None:
        """What the pass itself shows: by an exact copy, `copy_location`, or the method that returned it."""
        reported = self.survey.reported(node, parent.place.old)
        old = self._by_position(node, parent) or reported
        twin = self.survey.twin.get(id(node))
        if twin is not None and (twin.children or old is None or old is twin):
            return Place(twin.mark, twin, True)
        if old is None or isinstance(node, ast.stmt):
            # One statement may become many, and some of those may be copies of its inner ones.
            inner = self._rebuilt(node)
            old = inner if inner is not None and (old is None or old.holds(inner)) else old
        return None if old is None else _instead_of(old)

    def _by_position(self, node: ast.AST, parent: Parent) -> Old | None:
        span, outer = given_span(node), parent.given
        # `fix_missing_locations` gives a node its parent's position, which says nothing.
        if span is None or span == outer or span not in self.past.by_span:
            return None
        if outer and outer != parent.place.mark[1:] and outer[:2] <= span[:2] and span[2:] <= outer[2:]:
            return None  # Both are from a parsed snippet, and this one fits the user's text by chance.
        olds = self.past.by_span[span]
        olds = [old for old in olds if not old.kept] or olds
        return max(olds, key=lambda old: (old.kind is type(node), _is_same_sort(node, old)))

    def _rebuilt(self, node: ast.AST) -> Old | None:
        """A lost node of this one's kind that had the same name, or one of the same children."""
        if isinstance(node, (*DEFS, ast.ClassDef)):
            namesakes = self.past.lost_definitions.get((type(node), str(getattr(node, "name", None))), [])
            if len(namesakes) == 1:
                return namesakes[0]
            if not namesakes:
                return None
        for child in children(node) if id(node) in self.survey.held else ():
            old = self.survey.old_of(child)
            parent = old and old.parent
            if old and parent and parent.kind is type(node) and not parent.kept and not parent.taken:
                value = node.__dict__.get(old.field)
                if value is child or (type(value) is list and child in value):
                    return parent
        return None

    def _by_held(self, node: ast.AST, field: str, parent: Parent) -> Place | None:
        held = self.survey.held.get(id(node))
        if held is None:
            return None
        around = parent.place
        scope = around.old
        if scope is not None and around.stands_for and isinstance(node, ast.expr):
            # What is brought in from elsewhere does not move an expression out of its statement.
            inside = [old for old in held if scope.holds(old)]
            if not inside:
                return None
            held = inside[0], inside[-1]
        is_package = isinstance(node, _PACKAGING)
        # The lost nodes of which this one holds all that is left.
        emptied = self.past.lost_by_remains.get(held, [])
        for old in emptied:
            if not old.taken and _is_same_sort(node, old) and (scope is None or not old.holds(scope)):
                if is_package and old.kind is not type(node):
                    return Place(old.mark, scope)
                return _instead_of(old)
        if scope is None or not scope.holds(held[0]) or not scope.holds(held[1]):
            scope = None
        common = next(old for old in held[0].lineage() if old.holds(held[1]))
        is_several = held[0] is not held[1]
        if isinstance(node, ast.stmt) or (not is_package and (is_several or (scope and scope.kept))):
            for old in common.lineage():
                if old is scope or (old.kept and old is not common):
                    break
                if (
                    not old.kept
                    and _is_same_sort(node, old)
                    and (isinstance(node, ast.stmt) or not old.taken)
                ):
                    return _instead_of(old)
        if scope is not None and not scope.kept and not is_package and not isinstance(node, ast.stmt):
            is_the_statement = (
                field == "value"
                and around.stands_for
                and not _is_like(parent.node, scope)
                and (isinstance(parent.node, ast.Expr) or not {"body", "cases"}.isdisjoint(scope.state))
            )
            is_all = scope in emptied and (is_several or isinstance(parent.node, ast.Lambda))
            if is_the_statement or (is_all and not issubclass(scope.kind, FUNCTIONS)):
                return Place(scope.mark, scope, True)
        return Place(_spanning(held), around.old)

    def _by_slot(self, nodes: list[Any], places: list[Place | None], olds: list[Old]) -> None:
        """Between two neighbours that we know, new nodes take the places of those that are gone."""
        slots: dict[Old | None, int] = {old: slot for slot, old in enumerate(olds)}
        gap: list[int] = []
        start = 0
        for index, place in enumerate([*places, None]):
            if index < len(places) and place is None:
                gap.append(index)
                continue
            slot = slots.get(place.old) if place else len(olds)
            if slot is None:
                continue
            lost = [old for old in olds[start:slot] if not old.kept and not old.taken] if gap else []
            # An expression that lives on elsewhere is replaced by what holds it there.
            lost = [old for old in lost if issubclass(old.kind, ast.stmt) or old not in self.past.remains]
            for new, old in zip(gap, _matched([nodes[new] for new in gap], lost), strict=False):
                places[new] = _instead_of(old)
            gap = []
            start = max(start, slot + 1)

    def _by_leaf(self, nodes: list[Any], places: list[Place | None], scope: Old) -> None:
        """A name or constant that is written again in what replaced its parent."""
        lost = [old for old in (scope, *scope.children) if not old.kept and not old.children]
        for index, node in enumerate(nodes):
            if places[index] is None and (old := next((x for x in lost if is_same_leaf(node, x)), None)):
                places[index] = _instead_of(old)
                lost.remove(old)


def given_span(node: ast.AST) -> Any:
    state = node.__dict__
    if "lineno" not in state:
        return None
    span = state["lineno"], state.get("col_offset"), state.get("end_lineno"), state.get("end_col_offset")
    return span if all(type(number) is int for number in span) else None


def _matched(nodes: list[ast.AST], lost: list[Old]) -> list[Old]:
    """The old node for each new one. In runs of unequal length, their kinds say when to go on."""
    if len(nodes) == len(lost) or not lost:
        return lost
    found: list[Old] = []
    cursor = 0
    for count, node in enumerate(nodes):
        spare = len(lost) - cursor - (len(nodes) - count)
        if count and cursor + 1 < len(lost) and (spare > 0 or _is_like(nodes[count - 1], lost[cursor])):
            cursor, spare = cursor + 1, spare - 1
        ahead = range(cursor, min(cursor + max(spare, 0) + 1, len(lost)))
        cursor = next((slot for slot in ahead if _is_like(node, lost[slot])), cursor)
        found.append(lost[cursor])
    return found


def _instead_of(old: Old) -> Place:
    old.taken = not old.kept
    return Place(old.mark, old, not old.kept)


def _spanning(held: Held) -> Mark:
    first, last = held[0].mark, held[1].mark
    if first[0].site is not last[0].site:
        return first
    return (first[0], *min(first[1:3], last[1:3]), *max(first[3:], last[3:]))


def _is_like(node: ast.AST, old: Old | None) -> bool:
    return old is not None and (old.kind is type(node) or (old.kind in DEFS and type(node) in DEFS))


def _is_same_sort(node: ast.AST, old: Old) -> bool:
    """Both statements, both expressions, or both some one other thing."""
    return old.kind is type(node) or old.kind.__base__ is type(node).__base__ is not ast.AST
