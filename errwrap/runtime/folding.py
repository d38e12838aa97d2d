"""Rewrites the top of a traceback, as far down as the next converted frame.

Every converted frame does this as the exception passes, so what lies further down is clean already.
"""

from __future__ import annotations

import sys
from opcode import opmap
from types import FrameType, TracebackType

from errwrap.runtime import hiding
from errwrap.runtime.frames import parameters_of, stand_in, variables_of
from errwrap.runtime.hiding import is_hidden, is_hidden_function
from errwrap.runtime.positions import NO_POSITION, position_at
from errwrap.runtime.tags import Tag, tag_of

_RAISE = opmap["RAISE_VARARGS"]

#: A new traceback, and the entry that raised the exception if that one was dropped.
Folded = tuple[TracebackType | None, TracebackType | None]


def fold(head: TracebackType, error: BaseException) -> Folded:
    frame = head.tb_frame
    tag = tag_of(frame.f_code)
    if tag is None or tag.stands_in:
        return head, None
    kept, dropped, entry, below = _scan(head.tb_next, tag)
    if entry is not None and below is not None:
        if below.is_inlined and entry is head.tb_next:
            return head, None
        if below.foldable and below.owner is tag.owner:
            if not is_raise(head):
                return _absorb(frame, tag, entry, below, error), None
            kept, dropped = [], entry
        if below.is_ghost:
            dropped, entry = head, entry.tb_next
    rest = head.tb_next if dropped is None else relinked(kept, entry)
    raiser = dropped if entry is None and dropped is not None and dropped.tb_next is None else None
    if tag.inlined:
        rest, inlined_raiser = with_inlined(head, tag, error, rest)
        raiser = raiser or inlined_raiser
    if tag.generated_by is None:
        return (head if rest is head.tb_next else relinked([head], rest)), raiser
    return _replacement(frame, tag, head, error, rest), raiser


def leave_helper(
    head: TracebackType | None, frame: FrameType, tag: Tag, error: BaseException
) -> TracebackType:
    """Tell the helper's owner, which the exception reaches next, to fold this frame into its own."""
    top = head and tag_of(head.tb_frame.f_code)
    if head is None or top is None or top.frame_id != id(frame):
        top = Tag(tag.owner)
        top.is_ghost, top.frame_id = True, id(frame)
        head = stand_in(top, NO_POSITION, frame.f_globals, {}, head)
    top.foldable = not _called_by_another_activation(frame, tag, error)
    return head


def refreshed(head: TracebackType, frame: FrameType, tag: Tag, error: BaseException) -> TracebackType:
    """A stand-in holds a copy of the variables, and the frame's own handlers may have changed them since."""
    top = tag_of(head.tb_frame.f_code)
    if top is None or top.frame_id != id(frame) or top.is_ghost:
        return head
    return _replacement(frame, tag, head, error, head.tb_next, top.shadowing)


def without_plumbing(head: TracebackType, tag: Tag) -> tuple[TracebackType | None, bool]:
    """For an exception that was caught on its way up. Also says whether it has met converted code."""
    kept, dropped, entry, below = _scan(head, tag)
    if below is not None:
        if below.foldable and below.owner is tag.owner and entry is not None:
            return (entry.tb_next if below.is_ghost else entry), True
        return (head if dropped is None else relinked(kept, entry)), True
    if dropped is None or not kept:
        return head, False
    # With no note to name them, the hidden frames that raised it stay.
    return relinked(kept, kept[-1].tb_next), False


def with_inlined(head: TracebackType, tag: Tag, error: BaseException, rest: TracebackType | None) -> Folded:
    """Put back, above `rest`, the calls that a pass replaced with their callees' code."""
    raiser = None
    for owner, module, position in reversed(tag.inlined.get(head.tb_lasti, ())):
        callee = Tag(owner)
        callee.is_inlined = True
        namespace = getattr(sys.modules.get(module or ""), "__dict__", {"__name__": module})
        variables = _shown(variables_of(head.tb_frame, error), tag)
        entry = stand_in(callee, position, namespace, variables, rest)
        if hiding.full or not (is_hidden(entry.tb_frame) or is_hidden_function(owner)):
            rest = entry
        elif raiser is None and rest is None and head.tb_next is None:
            raiser = entry
    return rest, raiser


def relinked(entries: list[TracebackType], rest: TracebackType | None) -> TracebackType | None:
    # New entries, since others may hold the old ones.
    for entry in reversed(entries):
        rest = TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno or -1)
    return rest


def is_raise(entry: TracebackType) -> bool:
    """After `raise error`, the entries below are the exception's past and not this frame's callees."""
    return entry.tb_frame.f_code.co_code[entry.tb_lasti] == _RAISE


def _scan(
    entry: TracebackType | None, above: Tag
) -> tuple[list[TracebackType], TracebackType | None, TracebackType | None, Tag | None]:
    """Walk to the next converted entry that shows, or that the frame `above` is to fold.

    Returns the entries to keep on the way, the last one to drop, and that entry with its tag.
    """
    kept: list[TracebackType] = []
    dropped = None
    while entry is not None:
        tag = tag_of(entry.tb_frame.f_code)
        if tag is not None and tag.foldable and tag.owner is above.owner:
            return kept, dropped, entry, tag
        if is_hidden(entry.tb_frame) or (tag is not None and tag.is_hidden):
            dropped = entry
        elif tag is None or not (tag.is_clean or tag.stands_in):
            kept.append(entry)
        else:
            return kept, dropped, entry, tag
        entry = entry.tb_next
    return kept, dropped, None, None


def _absorb(
    frame: FrameType, tag: Tag, entry: TracebackType, helper: Tag, error: BaseException
) -> TracebackType | None:
    if helper.is_ghost:
        # A bare `raise` goes on from where the exception was caught, which may have been in plumbing.
        _, _, earlier, sibling = _scan(entry.tb_next, tag)
        if earlier is None or sibling is None or not sibling.foldable or sibling.owner is not tag.owner:
            return entry.tb_next
        return _absorb(frame, tag, earlier, sibling, error)
    return _replacement(frame, tag, entry, error, entry.tb_next, helper.shadowing | helper.own_names)


def _replacement(
    frame: FrameType,
    tag: Tag,
    entry: TracebackType,
    error: BaseException,
    rest: TracebackType | None,
    shadowing: frozenset[str] = frozenset(),
) -> TracebackType:
    """An entry for `frame` at the place of `entry`, whose values it takes for the names in `shadowing`."""
    code = frame.f_code
    own = Tag(tag.owner)
    own.frame_id = id(frame)
    own.is_hidden = is_hidden(frame)
    own.shadowing = shadowing
    own.own_names = frozenset(filter(str.isidentifier, code.co_varnames + code.co_cellvars))
    variables = variables_of(frame, error)
    if shadowing:
        variables.update(item for item in variables_of(entry.tb_frame, error).items() if item[0] in shadowing)
    position = position_at(entry.tb_frame.f_code, entry.tb_lasti)
    return stand_in(own, position, frame.f_globals, _shown(variables, tag), rest, parameters_of(code))


def _shown(variables: dict[str, object], tag: Tag) -> dict[str, object]:
    return {name: value for name, value in variables.items() if name not in tag.temporaries}


def _called_by_another_activation(helper: FrameType, tag: Tag, error: BaseException) -> bool:
    caller = helper.f_back
    above = None
    while caller is not None and (above := tag_of(caller.f_code)) is None:
        caller = caller.f_back
    if caller is None or above is None or above.owner is not tag.owner:
        return False
    code = caller.f_code
    # A helper's own cells may be namesakes of its owner's.
    cells = code.co_freevars if above.generated_by else code.co_freevars + code.co_cellvars
    shared = set(cells).intersection(helper.f_code.co_freevars)
    if not shared:
        return False
    # One activation's frames share their cells, so they cannot disagree on a value.
    ours, theirs = variables_of(helper, error), variables_of(caller, error)
    return any(ours.get(name) is not theirs.get(name) for name in shared)
