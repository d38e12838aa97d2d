"""Keeps the command's own frames out of the report of an uncaught error."""

from __future__ import annotations

import sys
from types import TracebackType

from errwrap.runtime import hiding


def hide_own_frames() -> None:
    """Call as the error leaves. Python still reports it and chooses the exit status."""
    report = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, entry: TracebackType | None) -> None:
        sys.excepthook = report
        if not hiding.full:
            entry = _below_the_command(entry)
        report(kind, BaseException.with_traceback(error, entry), entry)

    sys.excepthook = hook


def _below_the_command(entry: TracebackType | None) -> TracebackType | None:
    while entry is not None and not hiding.is_errwraps(entry.tb_frame):  # What started errwrap.
        entry = entry.tb_next
    while entry is not None and (
        hiding.is_errwraps(entry.tb_frame)
        or entry.tb_frame.f_code.co_filename.startswith("<frozen importlib")
    ):
        entry = entry.tb_next
    return entry
