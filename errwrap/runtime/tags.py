"""The source map that travels with converted code: a `Tag`, the last constant of each code object."""

from __future__ import annotations

from collections.abc import Mapping
from types import CodeType
from typing import Any, NamedTuple

#: Line, end line, column, end column: the order of `co_positions`.
Position = tuple[int | None, int | None, int | None, int | None]


class Owner(NamedTuple):
    """A function as tracebacks name it."""

    filename: str
    name: str
    qualname: str
    first_line: int


class Inlined(NamedTuple):
    """A place in another function, whose code a pass spliced in."""

    owner: Owner
    module: str | None
    position: Position


class Tag:
    """What the rewriter knows of one code object. It never refers to that code, or to a function."""

    #: Set on a generated helper: the pass that made it, and the name that the pass gave it.
    generated_by: str | None = None
    helper_name: str | None = None
    #: The helper's free variables that were plain locals in the user's text.
    owner_locals: frozenset[str] = frozenset()
    #: Names from `ctx.fresh`, which debuggers need not show.
    temporaries: frozenset[str] = frozenset()
    #: For each spliced instruction's offset, the calls that it stands for, outermost first.
    inlined: Mapping[int, tuple[Inlined, ...]] = {}
    #: Whether the conversion made helpers, whose frames may be merged with this code's.
    has_helpers = False
    #: Whether an entry for this code has been through the rewriter, and is left as it is from then on.
    is_clean = True
    #: The compiler's `Record`. It stays in this process.
    record: Any = None

    # The rest describes stand-in frames, each of which has a tag of its own.
    stands_in = False
    is_inlined = False
    #: Marks a helper that an exception left with no entry for it, as after a bare `raise`.
    is_ghost = False
    is_hidden = False
    #: The `id` of the frame that it replaces, and whether the exception has left that for its owner's.
    frame_id = 0
    foldable = False
    #: The variables that are that frame's own, and those that came from helpers folded into it.
    own_names: frozenset[str] = frozenset()
    shadowing: frozenset[str] = frozenset()

    def __init__(self, owner: Owner) -> None:
        #: The function that the user wrote; for a helper, the one that it was cut from.
        self.owner = owner

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in self.__dict__.items() if name != "record"}

    def __repr__(self) -> str:
        return f"<errwrap source map of {self.owner.qualname}>"


def tag_of(code: CodeType) -> Tag | None:
    constants = code.co_consts
    return constants[-1] if constants and type(constants[-1]) is Tag else None
