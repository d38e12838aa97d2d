"""The text that shows where an operation was created."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from errwrap.runtime.printable import attempt, one_line
from errwrap.runtime.stacks import resolve

_MAX_LABEL_LINES = 20


class Entry(NamedTuple):
    """One site as text and numbers, so that it displays where its code and its label's class are absent."""

    frames: str
    label: str | None
    reason: str | None
    #: The number of sites that it derives from.
    depth: int


def frames_text(stack: Sequence[object]) -> str:
    excerpts, earlier = resolve(stack)
    return "\n".join([f"  ...<{earlier} earlier frames>..."] * bool(earlier) + [*map(str, excerpts)])


def label_text(label: object) -> str | None:
    if label is None:
        return None
    lines = attempt(str, label).strip("\r\n").splitlines()
    if len(lines) > _MAX_LABEL_LINES:
        # A back-trace has what matters at one end or the other.
        half = _MAX_LABEL_LINES // 2
        lines[half : 1 - half] = [f"...<{len(lines) - 2 * half + 1} lines>..."]
    return "\n".join(one_line(line.expandtabs(4)) for line in lines)


def describe(entries: Sequence[Entry], subject: str) -> str:
    """`entries` are a site and some of those that it derives from, nearest first."""
    lines = []
    for later, entry in zip([None, *entries], entries, strict=False):
        if later is None:
            lines.append(f"{subject} was created at (most recent call last):")
        elif skipped := later.depth - entry.depth - 1:
            lines.append(f"derived, through {skipped} more, from the operation created at:")
        else:
            lines.append(f"{one_line(later.reason or 'derived from')} the operation created at:")
        lines += [f"  | {line}".rstrip() for line in (entry.label or "").splitlines()]
        lines.append(entry.frames)
    if reason := entries[-1].reason:
        lines.append(f"{one_line(reason)} an operation that has no site")
    return "\n".join(lines)
