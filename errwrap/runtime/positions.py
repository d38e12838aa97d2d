"""Writes instructions, and reads and writes their positions.

The format of `co_linetable` is in CPython's InternalDocs/code_objects.md.
"""

from __future__ import annotations

import opcode
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, islice
from types import CodeType

from errwrap.runtime.tags import Position

NO_POSITION: Position = (None, None, None, None)
_LONG_FORM, _NO_LOCATION = 0xF0, 0xF8
_UNITS_PER_ENTRY = 8


@lru_cache(maxsize=1024)
def instruction(name: str, argument: int = 0) -> bytes:
    number = opcode.opmap[name]
    sizes = opcode._inline_cache_entries  # type: ignore[attr-defined]
    caches = sizes[number] if isinstance(sizes, list) else sizes.get(name, 0)
    prefix = instruction("EXTENDED_ARG", argument >> 8) if argument > 255 else b""
    return prefix + bytes((number, argument & 255)) + bytes(2 * caches)


def lineless_table(units: int) -> bytes:
    full, rest = divmod(units, _UNITS_PER_ENTRY)
    return bytes([_NO_LOCATION | _UNITS_PER_ENTRY - 1] * full + [_NO_LOCATION | rest - 1] * bool(rest))


def position_at(code: CodeType, offset: int) -> Position:
    return next(islice(code.co_positions(), max(offset, 0) // 2, None), NO_POSITION)


def line_table(positions: Iterable[Position], first_line: int) -> bytes:
    """The table for code that has one of `positions` for each of its two-byte units."""
    table = bytearray()
    previous = first_line
    for (line, end_line, column, end_column), run in groupby(positions):
        for units in range(len(list(run)), 0, -_UNITS_PER_ENTRY):
            table.append((_NO_LOCATION if line is None else _LONG_FORM) | min(units, _UNITS_PER_ENTRY) - 1)
            if line is None:
                continue
            step, previous = line - previous, line
            columns = [0 if number is None else number + 1 for number in (column, end_column)]
            for number in (abs(step) << 1 | (step < 0), (end_line or line) - line, *columns):
                while number >= 64:
                    table.append(64 | number & 63)
                    number >>= 6
                table.append(number)
    return bytes(table)
