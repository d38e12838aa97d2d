"""The converted code as text, and the way back from that text to the user's lines."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from errwrap import pipeline
from errwrap.compiler.wrapper import wrap
from errwrap.errors import ConversionError, Finding
from errwrap.origin import Origin, origin_of
from errwrap.runtime.tags import tag_of
from errwrap.targets import the_function
from errwrap.trees import name_of


class SourceMap(Mapping[int, Origin]):
    """For each line of `text` on which a statement starts, counted from 1, that statement's origin."""

    def __init__(self, tree: ast.AST) -> None:
        from errwrap.compiler.printer import render

        try:
            self.text, starts = render(tree)
        except RecursionError:
            message = f"{name_of(tree)} is nested too deeply to be printed"
            raise ConversionError(Finding(message, hint="raise sys.setrecursionlimit()")) from None
        self._origins = {line: origin for line, node in starts.items() if (origin := origin_of(node))}

    def __getitem__(self, line: int) -> Origin:
        return self._origins[line]

    def __iter__(self) -> Iterator[int]:
        return iter(self._origins)

    def __len__(self) -> int:
        return len(self._origins)

    def __repr__(self) -> str:
        return f"SourceMap({self._origins!r})"


def source_map(function: object) -> SourceMap:
    """From the lines of `generated_source(function)` to the user's."""
    found = the_function(function)
    tag = tag_of(found.__code__)
    if tag is None:
        raise TypeError(f"{found.__qualname__} is not converted; pass what errwrap.convert() returned")
    tree = pipeline.parsed(found).node
    if tag.record.is_wrapped:
        wrap(tree)
    return SourceMap(tree)


def generated_source(function: object) -> str:
    """A converted function's code as text. It is for reading: what runs is compiled from the tree."""
    return source_map(function).text
