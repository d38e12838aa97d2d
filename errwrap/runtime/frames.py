"""Stand-in frames: traceback entries for places where no real frame ran."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType, FunctionType, TracebackType
from typing import Any

from errwrap.runtime.positions import line_table
from errwrap.runtime.tags import Position, Tag

CO_OPTIMIZED = 0x1


def _never_started() -> Iterator[None]:
    yield


_TEMPLATE = _never_started.__code__


def stand_in(
    tag: Tag,
    position: Position,
    namespace: dict[str, Any],
    variables: dict[str, object],
    below: TracebackType | None,
) -> TracebackType:
    """An entry for `tag.owner` at `position`, whose frame shows `variables` to debuggers.

    The frame is that of a generator that never starts, so no line runs and it has no `f_back`.
    """
    tag.stands_in = True
    owner = tag.owner
    if position[0] is None:
        position = (owner.first_line, owner.first_line, None, None)
    code = _TEMPLATE.replace(
        co_filename=owner.filename,
        co_name=owner.name,
        co_qualname=owner.qualname,
        co_firstlineno=owner.first_line,
        co_linetable=_table(position, owner.first_line),
        co_argcount=len(variables),
        co_nlocals=len(variables),
        co_varnames=tuple(variables),
        co_consts=(*_TEMPLATE.co_consts, tag),
    )
    frame = FunctionType(code, namespace)(*variables.values()).gi_frame
    return TracebackType(below, frame, 0, position[0] or 0)


@lru_cache(maxsize=256)
def _table(position: Position, first_line: int) -> bytes:
    return line_table([position] * (len(_TEMPLATE.co_code) // 2), first_line)


def variables_of(frame: FrameType, error: BaseException) -> dict[str, object]:
    """A frame's variables, without `error`: its own traceback must not refer to it."""
    live = frame.f_locals
    variables = {name: value for name, value in live.items() if value is not error and type(name) is str}
    if sys.version_info < (3, 13) and frame.f_code.co_flags & CO_OPTIMIZED:
        # Reading `f_locals` left a copy on the frame, which would outlive `except ... as name`.
        for name in [name for name, value in live.items() if issubclass(type(value), BaseException)]:
            del live[name]
    return variables
