"""Marks errors that errwrap raises in the midst of the user's running code."""

from __future__ import annotations

import sys
from typing import TypeVar

E = TypeVar("E", bound=BaseException)

_IS_REFUSAL = "_errwrap_is_refusal"


def as_refusal(error: E) -> E:
    """The plain function would not raise `error`, so its handlers must not turn it into a result."""
    vars(error)[_IS_REFUSAL] = True
    return error


def is_refusing() -> bool:
    return _IS_REFUSAL in getattr(sys.exception(), "__dict__", ())
