"""Finds what an object holds, however it holds them, without running any of its code."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from types import CellType, FrameType, FunctionType, ModuleType
from typing import Any

# Through these everything in the program can be reached.
_WALLS = (type, ModuleType, FrameType)


def functions_within(roots: Iterable[object], depth: int = 8) -> Iterator[FunctionType]:
    """The functions among `roots` and up to `depth` references away from them, nearest first."""
    seen: dict[int, object] = {}
    for _ in range(depth + 1):
        below: list[object] = []
        for value in filter(gc.is_tracked, roots):
            if id(value) in seen or issubclass(type(value), _WALLS):
                continue
            seen[id(value)] = value
            if type(value) is FunctionType:
                yield value
                below += held_by(value)
            else:
                below += gc.get_referents(value)
        roots = below


def contents(cell: CellType) -> object:
    """What a cell holds; an empty one stands for itself."""
    try:
        return cell.cell_contents
    except ValueError:
        return cell


def closure_values(function: FunctionType) -> list[object]:
    return gc.get_referents(*function.__closure__ or ())


def held_by(function: FunctionType) -> list[object]:
    """The values in a function's closure, defaults and attributes."""
    return [
        *closure_values(function),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
        *function.__dict__.values(),
    ]


def class_attribute(kind: type, name: str) -> Any:
    for base in kind.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return None
