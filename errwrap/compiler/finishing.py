"""Turns freshly compiled code into the converted code: names, constants, positions, tags, handlers."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from types import CodeType
from typing import Any, NamedTuple

from errwrap.compiler.handlers import with_handlers
from errwrap.compiler.lowering import SPLICED_LINES, Lowering
from errwrap.compiler.record import Record
from errwrap.origin import Mark
from errwrap.runtime.frames import CO_OPTIMIZED
from errwrap.runtime.positions import line_table
from errwrap.runtime.tags import Inlined, Owner, Position, Tag


class _Around(NamedTuple):
    """What a code object takes from those that enclose it."""

    owner: Owner
    #: The owner's variables that helpers reach through cells.
    cells: frozenset[str]
    #: For a definition that was spliced in whole, the place where it was.
    site: Mark | None
    #: Qualified names as they were compiled and as they should read.
    prefixes: Mapping[str, str]


class Finisher:
    def __init__(self, record: Record, lowering: Lowering | None) -> None:
        self.record = record
        self.lowering = lowering
        self._helper_prefixes: dict[str, str] = {}

    def function(self, code: CodeType, name: str, qualname: str) -> CodeType:
        owner = Owner(self.record.source.filename, name, qualname, code.co_firstlineno)
        return self._finish(code, _Around(owner, frozenset(), None, {}), owner)

    def module(self, code: CodeType) -> CodeType:
        owner = Owner(self.record.source.filename, code.co_name, code.co_qualname, code.co_firstlineno)
        around = _Around(owner, frozenset(), None, {})
        swaps = self.lowering.constants if self.lowering else {}
        return code.replace(co_consts=self._constants(code, around, swaps))

    def _finish(self, code: CodeType, around: _Around, owner: Owner | None = None) -> CodeType:
        lowering, record = self.lowering, self.record
        helper = None
        if lowering is not None and lowering.helpers:
            helper = next(filter(None, map(lowering.helpers.get, code.co_names)), None)
        name = owner.name if owner else code.co_name
        qualname = owner.qualname if owner else self._requalified(code, around)
        filename, first_line, site = around.owner.filename, code.co_firstlineno, around.site
        if lowering is not None and first_line >= SPLICED_LINES:
            mark = lowering.spliced[first_line - SPLICED_LINES]
            if helper is None:
                filename, first_line, site = mark[0].source.filename, mark[1], mark[0].site
            else:
                first_line = (_calls(mark, site) or [mark])[0][1]
        if helper is None:
            owner = Owner(filename, name, qualname, first_line)
            cells = frozenset(code.co_cellvars if code.co_flags & CO_OPTIMIZED else ())
            tag = Tag(owner)
        else:
            owner, cells = around.owner, around.cells.union(code.co_cellvars)
            tag = Tag(owner)
            tag.generated_by, tag.helper_name = helper.generated_by, name
            self._helper_prefixes[code.co_qualname] = owner.qualname
            tag.owner_locals = cells.intersection(code.co_freevars)
            if lowering is not None and helper.qualname:
                lowering.constants[helper.qualname] = qualname
            # Logging, warnings and profilers read the running frame's name, which no rewriter can reach.
            if not helper.is_named:
                name, qualname = owner.name, owner.qualname
        tag.record = record
        if record.temporaries:
            tag.temporaries = record.temporaries
        changes: dict[str, Any] = {}
        if lowering is not None:
            if lowering.helpers:
                tag.has_helpers = True
            inside = _Around(owner, cells, site, {**around.prefixes, code.co_qualname: owner.qualname})
            # A class body holds its own qualified name and first line as constants.
            swaps: Mapping[Any, object] = lowering.constants
            if not code.co_flags & CO_OPTIMIZED:
                own: dict[Any, object] = {code.co_qualname: qualname, code.co_firstlineno: first_line}
                swaps = ChainMap(own, lowering.constants)
            changes.update(
                co_filename=filename,
                co_name=name,
                co_qualname=qualname,
                co_firstlineno=first_line,
                co_consts=self._constants(code, inside, swaps),
            )
            if lowering.spliced:
                changes["co_linetable"] = line_table(self._positions(code, tag, site, first_line), first_line)
        elif CodeType in map(type, code.co_consts):
            changes["co_consts"] = self._constants(code, around, {})
        # annotationlib runs an `__annotate__` in ways of its own.
        if name == "__annotate__":
            return code.replace(**changes)
        if record.is_wrapped:
            return with_handlers(code, tag, lowering is None, changes)
        tag.is_clean = False
        changes["co_consts"] = (*changes.get("co_consts", code.co_consts), tag)
        return code.replace(**changes)

    def _requalified(self, code: CodeType, around: _Around) -> str:
        prefix = qualname = code.co_qualname
        while around.prefixes and (prefix := prefix.rpartition(".")[0]):
            # `compile` merges copies of a definition, so this may have the name of one in another helper.
            if wanted := around.prefixes.get(prefix) or self._helper_prefixes.get(prefix):
                return wanted + qualname[len(prefix) :]
        return qualname

    def _constants(self, code: CodeType, around: _Around, swaps: Mapping[Any, object]) -> tuple[object, ...]:
        return tuple(
            self._finish(value, around)
            if type(value) is CodeType
            else swaps.get(value, value)
            if type(value) in (str, int)
            else value
            for value in code.co_consts
        )

    def _positions(self, code: CodeType, tag: Tag, site: Mark | None, first_line: int) -> list[Position]:
        """A spliced instruction is at the call that it stands for, and the tag has the rest."""
        spliced = self.lowering.spliced if self.lowering else []
        positions: list[Position] = []
        inlined: dict[int, tuple[Inlined, ...]] = {}
        elsewhere: Position = (first_line, first_line, None, None)
        for index, position in enumerate(code.co_positions()):
            line = position[0]
            if line is not None and line >= SPLICED_LINES:
                calls = _calls(spliced[line - SPLICED_LINES + (position[2] == 1)], site)
                position = _position(calls[0]) if calls else elsewhere
                if len(calls) > 1:
                    inlined[2 * index] = tuple(map(_inlined, calls[1:]))
            elif line is not None and site is not None:
                position = elsewhere  # This code is in another file than the line is.
            positions.append(position)
        if inlined:
            tag.inlined = inlined
        return positions


def _calls(mark: Mark, site: Mark | None) -> list[Mark]:
    """The chain of calls from the code that was spliced in at `site` down to `mark`."""
    chain = [mark]
    while (outer := chain[-1][0].site) != site:
        if outer is None:
            return []
        chain.append(outer)
    return chain[::-1]


def _position(mark: Mark) -> Position:
    return mark[1], mark[3], mark[2], mark[4]


def _inlined(mark: Mark) -> Inlined:
    author = mark[0]
    owner = Owner(author.source.filename, author.function, author.function, author.first_line)
    return Inlined(owner, author.source.module, _position(mark))
