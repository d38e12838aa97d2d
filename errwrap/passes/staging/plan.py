"""What the pass works out about a function, for the staged run to follow. All of it pickles.

A set of variables, stores or obstacles is an `int` with a bit for each entry of the plan's list.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from errwrap.errors import Finding
from errwrap.excerpts import Excerpt
from errwrap.passes.staging.own_builtins import BUILTINS

__builtins__ = BUILTINS

T = TypeVar("T")

#: The ways out of a block. Each leaves at least as much as the one before it.
NORMAL, CONTINUE, BREAK, RETURN = EXITS = range(4)


class Store(NamedTuple):
    """An assignment to an attribute or an item."""

    text: str
    where: Excerpt
    #: The variable that it starts from, if it is a plain path.
    root: str | None
    #: Each step is "attribute", "item" with a constant key, or "variable" with the name of the key.
    path: tuple[tuple[str, object], ...]
    #: The root is a list or dict that the function made itself, and nothing else refers to.
    is_own: bool


class Region(NamedTuple):
    """Statements that a backend may run any number of times."""

    what: str
    where: Excerpt
    reads: int
    changed: int
    #: Variables that are read afterwards, and those that closures or handlers may read.
    live: int
    maybe_live: int
    #: Variables that some path leaves unassigned, and those of them that are read after that path.
    unassigned: int
    needed: int
    exits: tuple[int, ...]
    stores: int
    obstacles: int
    #: A `finally` that jumps would have to cancel a jump that is not decided yet.
    in_jumping_finally: bool
    #: It is in the body of a `try` that has `except` clauses.
    is_handled: bool


class Block(NamedTuple):
    #: For each run of statements, its number in the function's helper; -1 if that has no copy of it.
    pieces: list[int]
    #: For each run, the region from there to the block's end.
    rests: list[Region]
    live_at: tuple[int, ...]


class Branch(NamedTuple):
    region: Region
    then: int
    orelse: int
    #: When one arm always jumps, the other runs the rest of the block too: that block, and the start.
    fused: tuple[int, int] | None


class Loop(NamedTuple):
    region: Region
    #: The piece that evaluates the test, or assigns the target, and what that changes.
    head: int
    head_region: Region
    body: int
    orelse: int
    is_while: bool
    #: How a round can end, with `continue` counted as normal.
    endings: tuple[int, ...]
    #: Variables that a `break` leaves unassigned, and that are read after the loop.
    needed_without_else: int
    iterable_is_read_later: bool


class Plan(NamedTuple):
    variables: list[str]
    stores: list[Store]
    obstacles: list[Finding]
    blocks: list[Block]
    branches: list[Branch]
    loops: list[Loop]
    returns_values: bool
    where: Excerpt


def members(bits: int, entries: Sequence[T]) -> Iterator[tuple[int, T]]:
    """Each bit of a set, and its entry."""
    while bits:
        bit = bits & -bits
        bits ^= bit
        yield bit, entries[bit.bit_length() - 1]
