"""The rewriter: what the handler in converted code calls with each exception that passes.

Each entry point returns the exception to go on with. The handler guards the call, and if it fails
asks `recover`, so nothing here needs to catch errors of its own.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from types import FrameType, TracebackType

from errwrap.runtime import hiding
from errwrap.runtime.folding import (
    fold,
    is_raise,
    leave_helper,
    refreshed,
    relinked,
    with_inlined,
    without_plumbing,
)
from errwrap.runtime.frames import parameters_of, stand_in, variables_of
from errwrap.runtime.hiding import hidden_codes, hidden_modules, is_errwraps
from errwrap.runtime.positions import position_at
from errwrap.runtime.tags import Owner, Tag, tag_of

_set_traceback = BaseException.with_traceback  # Frozen exceptions refuse assignment.
_HIDDEN_NOTE = "errwrap: raised in "
_GENERATED_NOTE = "errwrap: the failing code"
# Handlers this near the recursion limit may have had no stack to call the rewriter with.
_NEAR_THE_LIMIT = 64
# What the rewriter's own lines can raise: with no stack or memory, a corrupt tag, or at shutdown.
_OWN_FAILURES = {
    *(RecursionError, MemoryError, OverflowError, RuntimeError, SystemError, ImportError, NameError),
    *(AttributeError, TypeError, ValueError, IndexError, KeyError, UnicodeEncodeError),
}


def rewrite(error: BaseException) -> BaseException:
    """For a user's frame with no spliced code. Mostly there is nothing to do, so that is found fast."""
    entry = error.__traceback__
    while not hiding.full:
        if entry is None or (entry := entry.tb_next) is None:
            if error.__context__ is error.__cause__ is None and not issubclass(
                type(error), BaseExceptionGroup
            ):
                return error
            break
        frame = entry.tb_frame
        code = frame.f_code
        try:
            if hidden_modules[frame.f_globals["__name__"]] or (hidden_codes and id(code) in hidden_codes):
                break
        except KeyError:
            break
        constants = code.co_consts
        if constants and type(constants[-1]) is Tag:
            if constants[-1].is_clean and type(error) is not RecursionError:
                return error
            break
    return _rewrite(error, sys._getframe(1))


def rewrite_generated(error: BaseException) -> BaseException:
    """For a frame with spliced code, and for a helper that is about to run a handler of its own."""
    return _rewrite(error, sys._getframe(1))


def rewrite_leaving_helper(error: BaseException) -> BaseException:
    """For the last handler of a helper, and of a function that holds helpers."""
    return _rewrite(error, sys._getframe(1), is_leaving=True)


def recover(failure: BaseException, error: BaseException) -> BaseException:
    """Choose between the user's `error` and a `failure` that came up while it was being rewritten."""
    outside = [entry for entry in _entries(failure.__traceback__)[1:] if not is_errwraps(entry.tb_frame)]
    if isinstance(failure, Exception) and not _is_interrupt(failure, outside):
        return error
    # An interrupt must not be lost. It arrives as if it had come while `error` was being handled.
    head = error.__traceback__
    if failure is not error:
        BaseException.__context__.__set__(failure, error)  # type: ignore[union-attr]
    _set_traceback(failure, head and relinked([head, *outside], None))
    frame = sys._getframe(1)
    with suppress(Exception):
        _rewrite(error, frame)
        _rewrite(failure, frame, is_leaving=True)
    return failure


def drop_own_frames(error: BaseException) -> None:
    """Take errwrap's frames out of an error that is about the user's code."""
    if not hiding.full:
        kept = [entry for entry in _entries(error.__traceback__) if not is_errwraps(entry.tb_frame)]
        _set_traceback(error, relinked(kept, None))


def _rewrite(error: BaseException, frame: FrameType, is_leaving: bool = False) -> BaseException:
    head = error.__traceback__
    tag = tag_of(frame.f_code)
    if tag is None:
        return error
    if head is not None and head.tb_frame is frame:
        if type(error) is NameError and error.name in tag.owner_locals and head.tb_next is None:
            error = error if is_raise(head) else _as_unbound_local(error)
        if hiding.full:
            _show_everything(error, head, tag)
    if hiding.full:
        return error
    raiser = None
    if head is not None:
        if is_leaving:
            head = refreshed(head, frame, tag, error)
        if type(error) is RecursionError:
            head = _catch_up(head, error)
        head, raiser = fold(head, error)
    # The RuntimeError that a generator makes of StopIteration is news to the frame that iterates.
    if is_leaving and tag.generated_by is not None and (head or type(error) is not RuntimeError):
        head = leave_helper(head, frame, tag, error)
    _set_traceback(error, head)
    _clean_linked(error, tag)
    if raiser is not None and not is_errwraps(raiser.tb_frame):
        code = raiser.tb_frame.f_code
        where = f'{code.co_qualname} ("{code.co_filename}", line {raiser.tb_lineno})'
        _note(error, _HIDDEN_NOTE, f"{where}, which is hidden; ERRWRAP_TRACEBACK=full shows every frame")
    return error


def _as_unbound_local(error: NameError) -> UnboundLocalError:
    """The variable is free only because a pass moved its use. Python would have raised this."""
    message = f"cannot access local variable '{error.name}' where it is not associated with a value"
    unbound = UnboundLocalError(message).with_traceback(error.__traceback__)
    unbound.__context__ = error.__context__
    return unbound


def _catch_up(head: TracebackType, error: BaseException) -> TracebackType:
    entries = _entries(head.tb_next, _NEAR_THE_LIMIT)
    if len(entries) == _NEAR_THE_LIMIT:
        return head
    rest = None
    for entry in reversed(entries):
        rest = relinked([entry], rest)
        tag = tag_of(entry.tb_frame.f_code)
        if rest is not None and tag is not None and not tag.stands_in:
            rest = fold(rest, error)[0]
            if rest is not None and tag.generated_by is not None:
                rest = leave_helper(rest, entry.tb_frame, tag, error)
    return relinked([head], rest) or head


def _clean_linked(error: BaseException, tag: Tag) -> None:
    """Plumbing that caught an exception from converted code left its own frames on top of it."""
    pending = [error]
    seen = {id(error)}
    for current in pending:
        members = current.exceptions if isinstance(current, BaseExceptionGroup) else ()
        for linked in (current.__cause__, current.__context__, *members):
            if linked is None or id(linked) in seen:
                continue
            seen.add(id(linked))
            links_are_clean = False
            if (head := linked.__traceback__) is not None:
                new, links_are_clean = without_plumbing(head, tag)
                _set_traceback(linked, new)
            if not links_are_clean:
                pending.append(linked)


def _show_everything(error: BaseException, head: TracebackType, tag: Tag) -> None:
    frame = head.tb_frame
    code = frame.f_code
    position = position_at(code, head.tb_lasti)
    rest = head.tb_next
    below = rest and tag_of(rest.tb_frame.f_code)
    if not (below and below.is_inlined):
        rest, _ = with_inlined(head, tag, error, rest)
    if tag.helper_name not in (None, code.co_name):
        qualname = f"{tag.owner.qualname}.<locals>.{tag.helper_name}"
        helper = Tag(Owner(code.co_filename, str(tag.helper_name), qualname, code.co_firstlineno))
        variables = variables_of(frame, error)
        _set_traceback(
            error, stand_in(helper, position, frame.f_globals, variables, rest, parameters_of(code))
        )
    elif rest is not head.tb_next:  # `except*` knows a re-raised exception by its traceback's identity.
        _set_traceback(error, relinked([head], rest))
    author = (tag.record and tag.record.pass_at(position)) or tag.generated_by
    if author:
        _note(error, _GENERATED_NOTE, f" at line {position[0]} of {tag.owner.name} was generated by {author}")


def _note(error: BaseException, kind: str, text: str) -> None:
    # Callers do this last: an exception may refuse notes, and the handler's guard ignores that.
    if not any(str(note).startswith(kind) for note in getattr(error, "__notes__", ())):
        BaseException.add_note(error, kind + text)


def _is_interrupt(failure: Exception, outside: list[TracebackType]) -> bool:
    """`outside` has the entries of the code that the rewriter called, or that was called in its midst."""
    if not outside:  # Another thread can have an exception raised in this one.
        return type(failure) not in _OWN_FAILURES
    # Python calls a signal's handler, or a tracer, with the frame that it interrupted.
    frame = outside[0].tb_frame
    values = list(frame.f_locals.values())
    values += [item for value in values if type(value) is tuple for item in value]
    return any(value is frame.f_back for value in values)


def _entries(entry: TracebackType | None, limit: int = -1) -> list[TracebackType]:
    entries: list[TracebackType] = []
    while entry is not None and len(entries) != limit:
        entries.append(entry)
        entry = entry.tb_next
    return entries
