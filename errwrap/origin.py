"""Origins: whose a node is, and where in the user's file it is located."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, Self
from weakref import WeakValueDictionary

#: The node attribute that holds a `Mark`.
MARK = "_errwrap_mark"

#: Line, column, end line, end column. Columns count UTF-8 bytes.
Span = tuple[int, int, int, int]
#: The `Span` of code that belongs to no line, and so fires no line event.
NOWHERE: Span = (-1, -1, -1, -1)


class Origin(NamedTuple):
    """A node's place in the user's source. `generated_by` is a pass's name, or None for the user."""

    filename: str
    function: str
    lineno: int
    col_offset: int
    end_lineno: int
    end_col_offset: int
    generated_by: str | None


class Shared:
    """Copies of a tree share these objects, so that they keep their identity."""

    __slots__ = ("__weakref__",)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        # Some passes copy a tree by pickling it.
        _pickled[token := os.urandom(16)] = self
        return _unpickled, (token, type(self), self._arguments())

    def _arguments(self) -> list[object]:
        """What makes an object like this one in another process."""
        return [getattr(self, name) for name in self.__slots__]


_pickled: WeakValueDictionary[bytes, Shared] = WeakValueDictionary()


def _unpickled(token: bytes, kind: Callable[..., Shared], arguments: list[object]) -> Shared:
    return _pickled.get(token) or kind(*arguments)


class Source(Shared):
    """The text that one definition was parsed from. Each parse has a `Source` of its own."""

    __slots__ = ("filename", "lines", "module", "global_names")

    def __init__(
        self, filename: str, lines: Sequence[str], module: str | None, global_names: Container[str] = ()
    ) -> None:
        self.filename = filename
        self.lines = lines
        self.module = module
        #: Names that may be the module's globals. They are known only for what `parse` returns.
        self.global_names = global_names


class Author(Shared):
    """All of an origin but the span. Many nodes share one."""

    __slots__ = ("source", "function", "first_line", "generated_by", "rebuilt", "site")

    def __init__(
        self,
        source: Source,
        function: str,
        first_line: int,
        generated_by: str | None = None,
        rebuilt: bool = False,
        site: Mark | None = None,
    ) -> None:
        self.source = source
        self.function = function
        self.first_line = first_line
        self.generated_by = generated_by
        #: A pass made the node, but only as a new copy of one that the user wrote.
        self.rebuilt = rebuilt
        #: For a node spliced in from another function, the call that it stands for.
        self.site = site

    @property
    def is_user(self) -> bool:
        return self.generated_by is None or self.rebuilt

    @property
    def home(self) -> Source:
        """The source of the function whose tree the node is in."""
        return self.source if self.site is None else self.site[0].home

    def derive(self, generated_by: str | None, rebuilt: bool, site: Mark | None) -> Author:
        return Author(self.source, self.function, self.first_line, generated_by, rebuilt, site)


#: An author and a span. A plain tuple, since one is made for every node. Copies of a node share it.
Mark = tuple[Author, int, int, int, int]


def mark_of(node: object) -> Mark | None:
    return getattr(node, MARK, None)


def set_mark(node: ast.AST, mark: Mark) -> None:
    """Give a node an origin, and the position that goes with it."""
    state = node.__dict__
    state[MARK] = mark
    if node._attributes:
        _, state["lineno"], state["col_offset"], state["end_lineno"], state["end_col_offset"] = mark
        # Python would move an error in `runtime.method(...)` to the last line of the span.
        if type(node) is ast.Attribute and mark[1] != mark[3] and not mark[0].is_user:
            state["end_lineno"], state["end_col_offset"] = mark[1:3]


def is_users(node: ast.AST) -> bool:
    """Whether the user wrote this node, or one that it is a plain copy of."""
    mark = mark_of(node)
    return mark is not None and mark[0].is_user


def origin_at(mark: Mark) -> Origin:
    author = mark[0]
    return Origin(author.source.filename, author.function, *mark[1:], author.generated_by)


def origin_of(node: object) -> Origin | None:
    """Where an `ast` or `gast` node came from.

    A node that a pass makes has none. When the pass ends, the tree gets a copy of it that has one.
    """
    mark = mark_of(node)
    return None if mark is None else origin_at(mark)
