"""What is kept of a conversion, to list the code and to convert it again."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import cached_property
from types import CodeType
from typing import Any

from errwrap.compiler.locate import Definitions, file_for
from errwrap.compiler.names import BOUND, Binding
from errwrap.compiler.snapshots import Snapshot
from errwrap.compiler.source import Parsed, parses, shell_for
from errwrap.errors import ConversionError, Finding
from errwrap.origin import MARK, Source, Span
from errwrap.runtime.tags import Position
from errwrap.trees import copy_tree, walk


class Record:
    """It refers to no function and no code object, so it keeps none alive."""

    def __init__(
        self,
        source: Source,
        tree: ast.AST | None,
        class_name: str | None,
        temporaries: frozenset[str],
        bound: Mapping[str, object],
        is_wrapped: bool,
    ) -> None:
        self.source = source
        #: A function or a module. None if no pass changed it, since the text then says it all.
        self.tree = tree
        self.class_name = class_name
        self.temporaries = temporaries
        self.bound = bound
        self.is_wrapped = is_wrapped

    def parsed(self, code: CodeType, namespace: dict[str, Any]) -> Parsed:
        """A copy of the tree that `code`, which has this record, was compiled from."""
        file = file_for(self.source.filename, self.source.lines)
        definitions = file.definitions if self.tree is None else self._definitions
        if definitions.is_ambiguous(code):
            message = (
                f"{code.co_qualname} cannot be told from another definition on line {code.co_firstlineno}"
            )
            raise ConversionError(Finding(message, hint="apply all the passes in one conversion"))
        if self.tree is None:
            return next(parses(file, code, namespace, whole=True))
        found = definitions.find(code)
        if not found:
            raise ConversionError(
                f"{code.co_qualname} was made by a pass, and cannot be converted or listed on its own; "
                "use the function that it was made in"
            )
        node, class_name = found[0]
        node = copy_tree(node)
        if not isinstance(node, ast.Lambda):
            node.decorator_list = []
        for name in walk(node) if self.bound else ():
            if type(name) is ast.Name and name.id in self.bound:
                name.__dict__[BOUND] = Binding(name.id, self.bound[name.id])
        shell = shell_for(
            file, code, namespace, class_name, "".join(file.lines[node.lineno - 1 : node.end_lineno])
        )
        return Parsed(node, Snapshot.of(node), node.__dict__[MARK][0].source, shell)

    def pass_at(self, position: Position) -> str | None:
        """The pass that generated the code at a position, if one did."""
        line, end_line, column, end_column = position
        return self._passes.get((line or 0, column or 0, end_line or 0, end_column or 0))

    @cached_property
    def _definitions(self) -> Definitions:
        return Definitions(self.tree or ast.Module([], []), self.class_name)

    @cached_property
    def _passes(self) -> dict[Span, str]:
        marks = [node.__dict__.get(MARK) for node in walk(self.tree)] if self.tree else []
        return {mark[1:]: mark[0].generated_by for mark in marks if mark and mark[0].generated_by}
