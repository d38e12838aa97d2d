"""Rewrites the top of a traceback, as far down as the next converted frame.

Every converted frame does this as the exception passes, so what lies further down is clean already.
"""

from __future__ import annotations

import sys
from opcode import opmap
from types import FrameType, TracebackType

from errwrap.runtime.frames import stand_in, variables_of
from errwrap.runtime.hiding import is_hidden
from errwrap.runtime.positions import NO_POSITION, position_at
from errwrap.runtime.tags import Position, Tag, tag_of

_RAISE = opmap["RAISE_VARARGS"]


def fold(head: TracebackType, error: BaseException) -> tuple[TracebackType | None, TracebackType | None]:
    """The new traceback, and the entry that raised `error` if that one was dropped."""
    frame = head.tb_frame
    tag = tag_of(frame.f_code)
    if tag is None or tag.stands_in:
        return head, None
    kept: list[TracebackType] = []
    dropped = None
    entry = head.tb_next
    while entry is not None:
        below = tag_of(entry.tb_frame.f_code)
        if below is not None and below.foldable and below.owner == tag.owner and not _is_raise(head):
            if below.is_ghost:
                return entry.tb_next, None
            position = position_at(entry.tb_frame.f_code, entry.tb_lasti)
            variables = variables_of(frame, error) | variables_of(entry.tb_frame, error)
            return _replacement(frame, tag, position, variables, entry.tb_next), None
        if below is not None and below.is_inlined and entry is head.tb_next:
            return head, None
        if is_hidden(entry.tb_frame) or (below is not None and below.is_hidden):
            dropped = entry
        elif below is None:
            kept.append(entry)
        else:
            break
        entry = entry.tb_next
    rest = head.tb_next if dropped is None else relinked(kept, entry)
    rest = with_inlined(head, tag, error, rest)
    raiser = dropped if dropped is not None and dropped.tb_next is None else None
    if tag.generated_by is None:
        return (head if rest is head.tb_next else relinked([head], rest)), raiser
    position = position_at(frame.f_code, head.tb_lasti)
    return _replacement(frame, tag, position, variables_of(frame, error), rest), raiser


def leave_helper(head: TracebackType, frame: FrameType, tag: Tag, error: BaseException) -> TracebackType:
    """Tell the helper's owner, which the exception reaches next, to fold this frame into its own."""
    top = tag_of(head.tb_frame.f_code)
    if top is None or top.frame_id != id(frame):
        head = _replacement(frame, tag, NO_POSITION, {}, head)
        top = head.tb_frame.f_code.co_consts[-1]
        top.is_ghost = True
    top.foldable = not _called_by_another_activation(frame, tag, error)
    return head


def with_inlined(
    head: TracebackType, tag: Tag, error: BaseException, rest: TracebackType | None
) -> TracebackType | None:
    """Put back, above `rest`, the calls that a pass replaced with their callees' code."""
    for owner, module, position in reversed(tag.inlined.get(head.tb_lasti, ())):
        callee = Tag(owner)
        callee.is_inlined = True
        namespace = getattr(sys.modules.get(module or ""), "__dict__", {"__name__": module})
        rest = stand_in(callee, position, namespace, variables_of(head.tb_frame, error), rest)
    return rest


def relinked(entries: list[TracebackType], rest: TracebackType | None) -> TracebackType | None:
    # New entries, since others may hold the old ones.
    for entry in reversed(entries):
        rest = TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno or -1)
    return rest


def _replacement(
    frame: FrameType, tag: Tag, position: Position, variables: dict[str, object], rest: TracebackType | None
) -> TracebackType:
    own = Tag(tag.owner)
    own.frame_id = id(frame)
    own.is_hidden = is_hidden(frame)
    shown = {name: value for name, value in variables.items() if name not in tag.temporaries}
    return stand_in(own, position, frame.f_globals, shown, rest)


def _is_raise(entry: TracebackType) -> bool:
    """After `raise error`, the entries below are the exception's past and not this frame's callees."""
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] == _RAISE


def _called_by_another_activation(helper: FrameType, tag: Tag, error: BaseException) -> bool:
    caller = helper.f_back
    while caller is not None and (above := tag_of(caller.f_code)) is None:
        caller = caller.f_back
    if caller is None or above is None or above.owner != tag.owner:
        return False
    # One activation's frames share their cells, so they cannot disagree on a value.
    ours, theirs = variables_of(helper, error), variables_of(caller, error)
    shared = {*caller.f_code.co_cellvars, *caller.f_code.co_freevars}.intersection(helper.f_code.co_freevars)
    return any(ours.get(name) is not theirs.get(name) for name in shared)
