"""Turns other people's objects into text that is safe to put in a message."""

from __future__ import annotations

import reprlib
from collections.abc import Callable

_WIDTH = 200
_REPR = reprlib.Repr()
_REPR.maxlevel = 3
_REPR.maxstring = _REPR.maxother = 120


def one_line(text: str) -> str:
    """`text` at a bounded length, with escapes for what a terminal would act on."""
    cut = text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in cut)


def attempt(show: Callable[[object], str], value: object) -> str:
    """`show(value)`. Its failure must not take the place of the error that is being described."""
    try:
        return str.__str__(show(value))
    except Exception as failure:
        return f"<unprintable {type(value).__name__}: {type(failure).__name__}>"


def short_repr(value: object) -> str:
    return one_line(" ".join(line.strip() for line in attempt(_REPR.repr, value).split("\n")))
