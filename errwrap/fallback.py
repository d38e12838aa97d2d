"""Says that some of the user's code was left as it was."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

from errwrap.errors import ConversionWarning
from errwrap.runtime.hiding import is_errwraps


def warn(message: str) -> None:
    """Issue a `ConversionWarning` at the line that called into errwrap."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and _is_machinery(frame):
        frame = frame.f_back
    if frame is None:
        warnings.warn_explicit(message, ConversionWarning, "errwrap", 0)
        return
    namespace = frame.f_globals
    where = frame.f_code.co_filename, frame.f_lineno or 0, str(namespace.get("__name__"))
    warnings.warn_explicit(
        message, ConversionWarning, *where, namespace.setdefault("__warningregistry__", {})
    )


def warn_unconverted(reason: object) -> None:
    warn(f"left unconverted: {reason}")


def _is_machinery(frame: FrameType) -> bool:
    """errwrap's frames, those of `python -m errwrap`, and the frozen ones of importlib and runpy."""
    is_command = frame.f_globals.get("__package__") == "errwrap"
    return is_errwraps(frame) or is_command or frame.f_code.co_filename.startswith("<frozen ")
