"""Gives a code object its try/except, as entries in the exception table and a few appended instructions.

Written this way the handler has no line, so tracers and coverage see nothing of it. It takes none of
CPython's 20 nested blocks, fits lambdas and comprehensions too, and leaves the user's instructions as
they were. In Python it would read:

    try:
        ...
    except BaseException as error:
        try:
            error = rewrite(error)
        except BaseException as failure:
            with suppress(Exception):
                error = recover(failure, error)
        raise

A copy also runs before each of the user's own handlers, so that they see a clean traceback too.
The table's format is in CPython's InternalDocs/exception_handling.md.
"""

from __future__ import annotations

import opcode
import sys
from functools import lru_cache
from itertools import accumulate
from types import CodeType
from typing import Any, NamedTuple

from errwrap.runtime.positions import instruction as _op
from errwrap.runtime.positions import lineless_table
from errwrap.runtime.tags import Tag
from errwrap.runtime.tracebacks import recover, rewrite, rewrite_generated, rewrite_leaving_helper

_OPS = opcode.opmap
# The first instruction of `except`, `finally` and `with`, and of a generator's StopIteration handler.
_HANDLER_STARTS = {_OPS["PUSH_EXC_INFO"], _OPS.get("CALL_INTRINSIC_1")}
_RAISE_FROM = _op("RAISE_VARARGS", 2)
_HANDLER_STACK = 5
_GENERATORS = 0x20 | 0x80 | 0x200  # With coroutines and asynchronous generators.

#: Where an exception goes: an offset in two-byte units, and `stack depth << 1 | push the offset`.
_Target = tuple[int, int]


class _Block(NamedTuple):
    """One handler's instructions. The offsets are where each of its two guarded calls ends, and what
    catches a failure of that call."""

    code: bytes
    lines: bytes
    rewritten: int
    recovery: int
    recovered: int
    giving_up: int


def with_handlers(code: CodeType, tag: Tag, untouched: bool, changes: dict[str, Any]) -> CodeType:
    """`code.replace(**changes)`, with the handlers and the tag added.

    `untouched` says that no pass changed the code, so an exception that has no other frame needs no work.
    """
    constants = changes.get("co_consts", code.co_consts)
    names = code.co_names
    inner = rewrite if tag.generated_by is None and not tag.inlined else rewrite_generated
    instructions, old_table = code.co_code, code.co_exceptiontable
    last = rewrite_leaving_helper if tag.generated_by or (tag.has_helpers and old_table) else inner
    # A cause, or a group's members, may have been caught in hidden code.
    untouched = untouched and _RAISE_FROM not in instructions and "ExceptionGroup" not in names
    # Python ignores what a dropped generator raises, so an interrupt in the rewriter would be lost.
    if_closing = not untouched and code.co_flags & _GENERATORS != 0
    shortcut = len(names) if untouched or if_closing else None
    operations = instructions[::2]
    appended: list[_Block] = []
    end = size = len(instructions) // 2
    table = bytearray()
    appended_table = bytearray()

    def append(rewriter: int, depth: int, then: _Target | None) -> _Target:
        nonlocal end
        block = _block(rewriter, len(constants) + 2, shortcut, if_closing)
        appended.append(block)
        start, end = end, end + len(block.code) // 2
        guarded = (depth + 2) << 1
        _cover(appended_table, start, start + block.rewritten, (start + block.recovery, guarded))
        _cover(appended_table, start + block.rewritten, start + block.recovery, then)
        _cover(
            appended_table,
            start + block.recovery,
            start + block.recovered,
            (start + block.giving_up, guarded),
        )
        _cover(appended_table, start + block.recovered, end, then)
        return start, depth << 1 | 1

    final = append(len(constants) + 1, 0, None)
    # Until the first RESUME the frame is not complete, and no exception can be handled in it.
    covered = operations.index(_OPS["RESUME"]) + 1
    detours: dict[_Target, _Target] = {}
    deepest = 0
    entries = _entries(old_table) if old_table else []
    # `except*` collects what its clauses raise, in handlers that start with no instruction of their own.
    collects = entries and _OPS["CHECK_EG_MATCH"] in operations
    for start, stop, target in entries:
        if (collects or operations[target[0]] in _HANDLER_STARTS) and target not in detours:
            deepest = max(deepest, target[1] >> 1)
            detours[target] = append(len(constants), target[1] >> 1, target)
        _cover(table, covered, start, final)
        _cover(table, start, stop, detours.get(target, target))
        covered = max(covered, stop)
    _cover(table, covered, size, final)
    changes.update(
        co_code=instructions + b"".join([block.code for block in appended]),
        co_linetable=changes.get("co_linetable", code.co_linetable) + b"".join([b.lines for b in appended]),
        co_exceptiontable=bytes(table + appended_table),
        co_consts=(*constants, inner, last, recover, Exception, GeneratorExit, tag),
        co_names=names if shortcut is None else (*names, "__traceback__", "tb_next"),
        co_stacksize=max(code.co_stacksize, deepest + _HANDLER_STACK),
    )
    return code.replace(**changes)


@lru_cache(maxsize=2048)
def _block(rewriter: int, recoverer: int, names: int | None, if_closing: bool) -> _Block:
    """The handler starts with the failed instruction's offset and the exception on the stack.

    With `names`, it skips the rewriter for an exception that has no other frame; with `if_closing`, only
    for such a GeneratorExit.
    """
    swap_in = _op("SWAP", 2) + _op("POP_TOP")
    # This restores the failed instruction's offset, and adds no entry to the traceback.
    reraise = _op("RERAISE", 1)
    call = _op("LOAD_CONST", rewriter) + _op("COPY", 2) + _call(0)
    if names is not None:
        shift = sys.version_info >= (3, 12)
        # The exception that a generator raises in place of StopIteration has no traceback yet.
        traceback = _op("COPY", 1) + _op("LOAD_ATTR", names << shift) + _op("COPY", 1)
        below = traceback + _skip("NONE", _op("LOAD_ATTR", (names + 1) << shift))
        shortcut = below + _skip("NONE", call + swap_in).removesuffix(call + swap_in)
        if if_closing:
            shortcut = _op("LOAD_CONST", recoverer + 2) + _op("CHECK_EXC_MATCH") + _skip("FALSE", shortcut)
        call = shortcut + call
    # If `recover` fails too, only an interrupt takes the place of the user's exception.
    choose = _op("LOAD_CONST", recoverer + 1) + _op("CHECK_EXC_MATCH") + _skip("TRUE", _op("SWAP", 2))
    parts = (
        call,
        swap_in + reraise,
        _op("LOAD_CONST", recoverer) + _op("SWAP", 2) + _op("COPY", 3) + _call(1),
        swap_in + reraise,
        choose + _op("POP_TOP") + reraise,
    )
    code = b"".join(parts)
    *offsets, units = accumulate([len(part) // 2 for part in parts])
    return _Block(code, lineless_table(units), *offsets)


def _skip(condition: str, instructions: bytes) -> bytes:
    """Pop a value, and run `instructions` unless it meets the condition."""
    if "NOT_TAKEN" in _OPS:
        instructions = _op("NOT_TAKEN") + instructions
    jump = "POP_JUMP_IF_" if sys.version_info >= (3, 12) else "POP_JUMP_FORWARD_IF_"
    return _op(jump + condition, len(instructions) // 2) + instructions


def _call(arguments: int) -> bytes:
    """Call as a method is called, so the value above the callable is the first argument."""
    return (_op("PRECALL", arguments) if "PRECALL" in _OPS else b"") + _op("CALL", arguments)


def _entries(table: bytes) -> list[tuple[int, int, _Target]]:
    numbers = []
    number = 0
    for byte in table:
        number = number << 6 | byte & 63
        if not byte & 64:
            numbers.append(number)
            number = 0
    rows = zip(*[iter(numbers)] * 4, strict=True)
    return [(start, start + size, (target, depth)) for start, size, target, depth in rows]


def _cover(table: bytearray, start: int, stop: int, target: _Target | None) -> None:
    if target is None or stop <= start:
        return
    first = len(table)
    for number in (start, stop - start, *target):
        if number >= 64:
            if number >= 4096:
                for shift in range((number.bit_length() - 1) // 6 * 6, 6, -6):
                    table.append(64 | number >> shift & 63)
            table.append(64 | number >> 6 & 63)
        table.append(number & 63)
    table[first] |= 128
