"""Says that some of the user's code was left as it was."""

from __future__ import annotations

import sys
import warnings

from errwrap.errors import ConversionWarning
from errwrap.runtime.hiding import is_errwraps


def warn(message: str) -> None:
    """Issue a `ConversionWarning` at the line that called into errwrap."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and is_errwraps(frame):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, ConversionWarning, stacklevel=level)


def warn_unconverted(reason: object) -> None:
    warn(f"left unconverted: {reason}")
