"""After a pass, gives every node an origin and makes its position agree with that origin."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from errwrap.compiler.names import Names
from errwrap.compiler.past import Old, Past
from errwrap.compiler.placement import Parent, Place, Placer, given_span
from errwrap.compiler.references import References
from errwrap.compiler.snapshots import Snapshot
from errwrap.compiler.survey import Replacements, Survey
from errwrap.origin import MARK, Author, Mark, set_mark
from errwrap.trees import BRANCH_FIELDS, DEFS, Function, is_docstring

#: The node attribute that carries a gast pass's name back to `ast`.
MADE_BY = "_errwrap_made_by"

_NAME_FIELDS = ("id", "name", "arg", "attr")
# A snippet that a visitor returns for thousands of nodes has as many marks.
_NESTED_SPLICES = 32
_DOCUMENTED = (*DEFS, ast.ClassDef)


def settle(
    root: Function,
    before: Snapshot,
    by: str,
    replacements: Replacements,
    names: Names,
    renames: Mapping[str, str],
) -> Function:
    """`by` names the pass. `renames` applies to the names that it generated."""
    survey = Survey(root, Past(before), replacements)
    settled = _Settling(survey, by, References(survey, names, renames)).run()
    survey.past.release()
    return settled


class _Settling:
    def __init__(self, survey: Survey, by: str, references: References) -> None:
        self.survey = survey
        self.past = survey.past
        self.source = self.past.root.mark[0].home
        self.by = by
        self.references = references
        self.placer = Placer(survey)
        self.authors: dict[tuple[object, ...], Author] = {}
        self.marks_in_use = survey.marks_inside

    def run(self) -> Function:
        root, old = self.survey.root, self.past.root
        is_kept = root.__dict__.get(MARK) is old.mark
        old.taken = not old.kept
        by = root.__dict__.pop(MADE_BY, self.by)
        mark = old.mark if is_kept else (self.derive(old.mark[0], by, True), *old.mark[1:])
        self.assign(root, mark)
        pending = [Parent(root, Place(mark, old, True), given_span(root))]
        documented = []
        for parent in pending:
            node = parent.node
            state = node.__dict__
            for field in BRANCH_FIELDS[type(node)]:
                value = state.get(field)
                if value and field != "ops":
                    below = [x for x in (value if type(value) is list else [value]) if isinstance(x, ast.AST)]
                    pending += self.settle_field(below, field, parent)
            set_mark(node, state[MARK])
            if isinstance(node, _DOCUMENTED) and parent.place.old is not None and state[MARK][0].is_user:
                documented.append((node, parent.place.old))
        for node, old in documented:
            self.restore_docstring(node, old)
        return root

    def settle_field(self, nodes: list[ast.AST], field: str, parent: Parent) -> list[Parent]:
        known = [self.known_place(node, parent.place) for node in nodes]
        places: Any = self.placer.place(nodes, known, field, parent) if None in known else known
        settled = []
        for node, place, is_known in zip(nodes, places, known, strict=True):
            mark = node.__dict__.get(MARK)
            if mark is None:
                if site := self.site_in_spliced_code(node, parent.place, None):
                    place = Place(site)
                place = Place(self.generated(node, place), *place[1:])
            elif not is_known:
                site = self.call_site(place, mark[0].function)
                place = Place(self.spliced(mark, self.site_in_spliced_code(node, parent.place, site) or site))
            if type(node) is ast.Name:
                place = self.settle_name(node, place)
            self.assign(node, place.mark)
            if id(node) not in self.survey.untouched:
                given = given_span(node) if BRANCH_FIELDS[type(node)] else None
                settled.append(Parent(node, place, given or parent.given))
        return settled

    def settle_name(self, node: ast.Name, place: Place) -> Place:
        author, old = place.mark[0], place.old
        name = node.__dict__.get("id")
        if author.is_user and old and old.state.get("id") != name and self.references.is_reserved(name):
            author = self.derive(author, self.by, False)  # The pass has changed the user's node in place.
            place = Place((author, *place.mark[1:]))
        self.references.resolve(node, author, place.old)
        return place

    def known_place(self, node: ast.AST, around: Place) -> Place | None:
        mark = node.__dict__.get(MARK)
        if mark is None:
            return None
        if (old := self.past.by_mark.get(id(mark))) is not None or mark[0].home is self.source:
            return Place(mark, old, True)
        part = self.as_part_of(mark, around)
        return part and Place(part)

    def as_part_of(self, mark: Mark, around: Place) -> Mark | None:
        """Another function's mark, if it belongs to a larger piece that was spliced in around it."""
        outer: Author | None = around.mark[0]
        while outer is not None and outer.site is not None:
            if outer.source is mark[0].home:
                return self.spliced(mark, outer.site)
            outer = outer.site[0]
        return None

    def site_in_spliced_code(self, node: ast.AST, around: Place, call: Mark | None) -> Mark | None:
        """The place of what `node` replaced, if the same pass had spliced that in from another function."""
        found = None
        for mark in reversed(self.survey.returned_for(node)[:_NESTED_SPLICES]):
            if mark[0].home is not self.source:
                outer = found or call
                found = (None if found else self.as_part_of(mark, around)) or (
                    outer and self.spliced(mark, outer)
                )
        return found

    def generated(self, node: ast.AST, place: Place) -> Mark:
        state = node.__dict__
        by = state.pop(MADE_BY, self.by)
        author, old = place.mark[0], place.old
        is_copy = (
            place.stands_for
            and old is not None
            and old.kind is type(node)
            and all(state.get(name) == old.state.get(name) for name in _NAME_FIELDS)
            and (type(node) is not ast.Name or self.references.is_copy(node))
        )
        if not is_copy or author.is_user:
            author = self.derive(author, by, is_copy)
        return (author, *place.mark[1:])

    def derive(self, author: Author, by: str, rebuilt: bool) -> Author:
        key = (author, by, rebuilt)
        if key not in self.authors:
            self.authors[key] = author.derive(by, rebuilt, author.site)
        return self.authors[key]

    def spliced(self, mark: Mark, site: Mark) -> Mark:
        author = mark[0]
        key = (author, site)
        if key not in self.authors:
            inner = site if author.site is None else self.spliced(author.site, site)
            self.authors[key] = author.derive(author.generated_by, author.rebuilt, inner)
        return (self.authors[key], *mark[1:])

    def call_site(self, place: Place, function: str) -> Mark:
        """Spliced code stands for the call to `function` that is gone from this place, if one is."""
        old = place.old
        if old is None or old.mark[1:] != place.mark[1:]:
            return place.mark
        while old.parent is not None and not issubclass(old.kind, ast.stmt):
            if old.kind is ast.Call and not old.kept:
                return old.mark
            old = old.parent
        calls = [call for call in self.past.below(old) if call.kind is ast.Call and not call.kept]
        for call in calls:
            if any(function in map(callee.state.get, ("id", "attr")) for callee in call.in_field("func")):
                return call.mark
        return calls[0].mark if len(calls) == 1 else place.mark

    def assign(self, node: ast.AST, mark: Mark) -> None:
        # The next pass's nodes are told apart by their marks' identities.
        if id(mark) in self.marks_in_use:
            mark = (*mark,)
        self.marks_in_use.add(id(mark))
        node.__dict__[MARK] = mark

    def restore_docstring(self, node: Any, old: Old) -> None:
        """Code that a pass puts at the top of a body must not cost the definition its `__doc__`."""
        body = node.__dict__.get("body")
        if old.kind not in _DOCUMENTED or type(body) is not list or not body or is_docstring(body[0]):
            return
        for statement in old.in_field("body")[:1]:
            texts = statement.children if statement.kind is ast.Expr else []
            text = texts[0].state.get("value") if texts and texts[0].kind is ast.Constant else None
            if type(text) is str and (statement.kept or texts[0].kept or texts[0].taken):
                body[:] = [s for s in body if not (is_docstring(s) and s.value.value == text)]
                body.insert(0, ast.Expr(constant := ast.Constant(text)))
                set_mark(body[0], (*statement.mark,))
                set_mark(constant, (*texts[0].mark,))
