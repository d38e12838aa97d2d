"""After a pass, gives every node an origin and makes its position agree with that origin."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from errwrap.compiler.past import Old, Past
from errwrap.compiler.placement import Held, Place, Placer
from errwrap.compiler.snapshots import Snapshot
from errwrap.origin import MARK, Author, Mark, Source, set_mark
from errwrap.trees import BRANCH_FIELDS, DEFS, Function, NodeT, copy_node, is_docstring, name_of

#: Node attributes that carry a gast pass's name, and the mark of the node it replaced, back to `ast`.
MADE_BY, REPLACES = "_errwrap_made_by", "_errwrap_replaces"

_NAME_FIELDS = ("id", "name", "arg", "attr")
_DEEPER_THAN_ANY_PROGRAM = 50_000
_MOVED = frozenset(("lineno", "col_offset", "end_lineno", "end_col_offset", MARK))


class CyclicTree(ValueError):
    def __init__(self) -> None:
        super().__init__("the tree contains itself")


def settle(
    root: Function,
    before: Snapshot,
    source: Source,
    by: str,
    replaced: dict[int, Mark],
    renames: Mapping[str, str],
) -> Function:
    """`by` names the pass. `replaced` maps the `id` of a node that it returned to the node it was given.

    `renames` applies to the names that the pass generated.
    """
    return _Settling(Past(before), source, by, replaced, renames).run(root)


class _Settling:
    def __init__(
        self, past: Past, source: Source, by: str, replaced: dict[int, Mark], renames: Mapping[str, str]
    ) -> None:
        self.past = past
        self.source = source
        self.by = by
        self.replaced = replaced
        self.renames = renames
        self.held: dict[int, Held] = {}
        self.placer = Placer(past, self.held, replaced)
        self.authors: dict[tuple[object, ...], Author] = {}
        self.marks_in_use: set[int] = set()
        # Ids are keys here, so the nodes that copies took the place of must not be freed.
        self.seen: dict[int, ast.AST] = {}

    def run(self, root: Function) -> Function:
        root = self.claim(root)
        self.survey(root)
        old = self.past.root
        is_kept = root.__dict__.get(MARK) is old.mark
        rebuilt = (self.derive(old.mark[0], self.by, True), *old.mark[1:])
        self.assign(root, old.mark if is_kept else rebuilt)
        pending: list[tuple[ast.AST, Place]] = [(root, Place(root.__dict__[MARK], old, not is_kept))]
        # Children are placed before their parent's position is overwritten, to see what they copied.
        for node, place in pending:
            state = node.__dict__
            for field in BRANCH_FIELDS[type(node)]:
                value = state.get(field)
                if field != "ops" and value is not None:
                    below = [x for x in (value if type(value) is list else [value]) if isinstance(x, ast.AST)]
                    pending += self.settle_field(below, field, node, place)
            set_mark(node, state[MARK])
            if isinstance(node, (*DEFS, ast.ClassDef)) and place.old is not None:
                self.restore_docstring(node, place.old)
        return root

    def claim(self, node: NodeT) -> NodeT:
        """`node`, or a copy if it is in use elsewhere in this tree or in another."""
        mark = node.__dict__.get(MARK)
        is_ours = mark is None or mark[0].home is self.source
        if is_ours and id(node) not in self.seen:
            self.seen[id(node)] = node
            return node
        copy = copy_node(node)
        if id(node) not in self.seen and id(node) in self.replaced:
            self.replaced[id(copy)] = self.replaced[id(node)]
        self.seen[id(node)], self.seen[id(copy)] = node, copy
        if not is_ours:
            # A snippet that a pass reuses still has the origin it got in another function.
            for name in _MOVED - {MARK} if mark[0].is_user else _MOVED:
                copy.__dict__.pop(name, None)
        return copy

    def survey(self, root: ast.AST) -> None:
        """Make the nodes a true tree, and note which old ones are kept and which new ones hold them."""
        order: list[tuple[ast.AST, ast.AST | None, Old | None]] = []
        stack: list[tuple[ast.AST, ast.AST | None, int]] = [(root, None, 0)]
        while stack:
            node, parent, depth = stack.pop()
            if depth > _DEEPER_THAN_ANY_PROGRAM:
                raise CyclicTree
            state = node.__dict__
            if REPLACES in state:
                self.replaced[id(node)] = state.pop(REPLACES)
            old = self.past.by_mark.get(id(state.get(MARK)))
            if old is not None:
                old.kept = True
            order.append((node, parent, old))
            below = []
            for field in BRANCH_FIELDS[type(node)]:
                value = state.get(field)
                if type(value) is list and field != "ops":
                    # A new list, since a pass may have given one list to two nodes.
                    state[field] = value = [self.claim(x) if isinstance(x, ast.AST) else x for x in value]
                    below += [item for item in value if isinstance(item, ast.AST)]
                elif isinstance(value, ast.AST):
                    state[field] = value = self.claim(value)
                    below.append(value)
            stack += [(child, node, depth + 1) for child in reversed(below)]
        for node, parent, old in reversed(order):
            held = (old, old) if old is not None else self.held.get(id(node))
            if held is not None and parent is not None:
                first, last = self.held.get(id(parent), held)
                self.held[id(parent)] = (
                    held[0] if held[0].mark[1:3] < first.mark[1:3] else first,
                    held[1] if held[1].mark[3:] > last.mark[3:] else last,
                )

    def settle_field(
        self, nodes: list[ast.AST], field: str, parent: ast.AST, around: Place
    ) -> list[tuple[ast.AST, Place]]:
        known = [self.known_place(node, around) for node in nodes]
        places: Any = self.placer.place(nodes, known[:], field, parent, around) if None in known else known
        for index, node in enumerate(nodes):
            place, mark = places[index], node.__dict__.get(MARK)
            if known[index] is not None:
                mark = place.mark
            elif mark is not None:
                mark = self.spliced(mark, self.call_site(place, mark[0].function))
                places[index] = Place(mark)
            else:
                mark = self.generated(node, place)
                places[index] = place._replace(mark=mark)
            if self.renames and type(node) is ast.Name and not mark[0].is_user:
                if place.old is None or place.old.state.get("id") != node.id or place.old.mark[0].is_user:
                    node.id = self.renames.get(node.id, node.id)
            self.assign(node, mark)
        return list(zip(nodes, places, strict=True))

    def known_place(self, node: ast.AST, around: Place) -> Place | None:
        mark = node.__dict__.get(MARK)
        if mark is None:
            return None
        if mark[0].home is self.source:
            return Place(mark, self.past.by_mark.get(id(mark)))
        outer: Author | None = around.mark[0]
        while outer is not None and outer.site is not None:
            if outer.source is mark[0].home:  # It is part of a larger piece that was spliced in.
                return Place(self.spliced(mark, outer.site))
            outer = outer.site[0]
        return None

    def generated(self, node: ast.AST, place: Place) -> Mark:
        by = node.__dict__.pop(MADE_BY, self.by)
        author, old = place.mark[0], place.old
        is_copy = (
            place.replaces
            and old is not None
            and old.kind is type(node)
            and all(node.__dict__.get(name) == old.state.get(name) for name in _NAME_FIELDS)
        )
        if not (is_copy and not author.is_user):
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
        while old is not None and old.parent is not None and not issubclass(old.kind, ast.stmt):
            if old.kind is ast.Call and not old.kept:
                return old.mark
            old = old.parent
        calls = [c for c in self.past.below(old) if c.kind is ast.Call and not c.kept] if old else []
        for call in calls:
            callee = self.past.in_field(call, "func")[0].state
            if function in (callee.get("id"), callee.get("attr")):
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
        if name_of(node) != old.state.get("name") or type(body) is not list or not body:
            return
        for statement in self.past.in_field(old, "body")[:1]:
            texts = self.past.in_field(statement, "value") if statement.kind is ast.Expr else []
            text = texts[0].state.get("value") if texts and texts[0].kind is ast.Constant else None
            if type(text) is str and (statement.kept or texts[0].kept) and not is_docstring(body[0]):
                body[:] = [s for s in body if not (is_docstring(s) and s.value.value == text)]
                body.insert(0, ast.Expr(constant := ast.Constant(text)))
                set_mark(body[0], (*statement.mark,))
                set_mark(constant, (*texts[0].mark,))
