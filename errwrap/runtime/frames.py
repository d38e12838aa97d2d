"""Stand-in frames: traceback entries for places where no real frame ran."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator
from functools import lru_cache
from types import CellType, CodeType, FrameType, FunctionType, TracebackType
from typing import Any

from errwrap.runtime.positions import instruction, line_table
from errwrap.runtime.tags import Position, Tag

CO_OPTIMIZED = 0x1
_CO_VARARGS, _CO_VARKEYWORDS = 0x4, 0x8


async def _never_started() -> AsyncIterator[None]:
    yield


_TEMPLATE = _never_started.__code__.replace(co_exceptiontable=b"")


def stand_in(
    tag: Tag,
    position: Position,
    namespace: dict[str, Any],
    variables: dict[str, object],
    below: TracebackType | None,
    parameters: tuple[str, ...] = (),
) -> TracebackType:
    """An entry for `tag.owner` at `position`, whose frame shows `variables` to debuggers.

    The frame is that of a generator that never starts, so no line runs and it has no `f_back`.
    """
    tag.stands_in, tag.is_clean = True, False
    owner = tag.owner
    if position[0] is None:
        position = (owner.first_line, owner.first_line, None, None)
    # The other variables cannot be passed as arguments too, since pytest prints all of those.
    arguments = tuple([name for name in parameters if name in variables])
    others = tuple([name for name in variables if name not in arguments])
    instructions, lines = _body(len(arguments), len(others), position, owner.first_line)
    code = _TEMPLATE.replace(
        co_filename=owner.filename,
        co_name=owner.name,
        co_qualname=owner.qualname,
        co_firstlineno=owner.first_line,
        co_code=instructions,
        co_linetable=lines,
        co_argcount=len(arguments),
        co_nlocals=len(variables),
        co_varnames=arguments + others,
        co_freevars=("<values>",),
        co_stacksize=len(others) + _TEMPLATE.co_stacksize,
        co_consts=(*_TEMPLATE.co_consts, tag),
    )
    cell = CellType([variables[name] for name in others])
    generator = FunctionType(code, namespace, closure=(cell,))(*[variables[name] for name in arguments])
    if sys.version_info < (3, 12):
        _never_close(generator)
    return TracebackType(below, generator.ag_frame, 0, position[0] or 0)


@lru_cache(maxsize=256)
def _body(arguments: int, others: int, position: Position, first_line: int) -> tuple[bytes, bytes]:
    """Code that unpacks its cell into its variables before it becomes a generator, where no tracer looks."""
    cell = arguments + others
    steps = [("COPY_FREE_VARS", 1), ("LOAD_DEREF", cell), ("DELETE_DEREF", cell), ("UNPACK_SEQUENCE", others)]
    steps += [("STORE_FAST", index) for index in range(arguments, cell)]
    instructions = b"".join([instruction(*step) for step in steps]) + _TEMPLATE.co_code
    return instructions, line_table([position] * (len(instructions) // 2), first_line)


def _never_close(generator: Any) -> None:
    """Python 3.11 enters even an unstarted generator to close it, which tracers would take for a call.

    An asynchronous one is handed to its finalizer instead, and `id` does nothing with it.
    """
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(None, id)  # type: ignore[arg-type]
        generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def parameters_of(code: CodeType) -> tuple[str, ...]:
    starred = (code.co_flags & (_CO_VARARGS | _CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def variables_of(frame: FrameType, error: BaseException) -> dict[str, object]:
    """A frame's variables, without `error`: its own traceback must not refer to it."""
    live = frame.f_locals
    variables = {name: value for name, value in live.items() if value is not error and type(name) is str}
    code = frame.f_code
    if sys.version_info < (3, 13) and code.co_flags & CO_OPTIMIZED:
        # Reading `f_locals` left a copy on the frame, which would keep alive what the function deletes.
        # If `locals()` or a debugger holds that copy too, it must stay whole.
        is_ours = sys.getrefcount(live) <= 3
        for name in code.co_varnames + code.co_cellvars + code.co_freevars:
            if is_ours or name not in variables:
                live.pop(name, None)
    return variables
