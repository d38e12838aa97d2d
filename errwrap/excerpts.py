"""Source lines with carets, laid out as Python's own tracebacks are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from errwrap.origin import Mark

_MAX_LINES = 6


class Excerpt(NamedTuple):
    """A span with its text, so that it displays where the file is absent. Columns count characters."""

    filename: str
    function: str
    lineno: int
    lines: tuple[str, ...]
    start: int | None
    end: int | None

    def __str__(self) -> str:
        shown = [f'  File "{self.filename}", line {self.lineno}, in {self.function}']
        margin = min((_indent(line) for line in self.lines if line.strip()), default=0)
        last = len(self.lines) - 1
        for index, line in enumerate(self.lines):
            if last >= _MAX_LINES and _MAX_LINES - 2 <= index < last:
                if index == _MAX_LINES - 2:
                    shown.append(f"    ...<{last - index} lines>...")
                continue
            shown.append(f"    {line[margin:]}".rstrip())
            if self.start is not None and line.strip():
                start = self.start if index == 0 else _indent(line)
                end = self.end if index == last else len(line)
                # Tabs are kept, so that the carets line up at any tab width.
                lead = "".join(c if c == "\t" else " " * _width(c) for c in line[margin:start])
                shown.append(f"    {lead}{'^' * max(1, sum(map(_width, line[start:end])))}")
        return "\n".join(shown)


def excerpt(
    filename: str,
    function: str,
    file_lines: Sequence[str],
    span: tuple[int, int | None, int | None, int | None],
) -> Excerpt:
    """Cut a span, whose columns count UTF-8 bytes and may be unknown, out of a file's lines."""
    lineno, col, end_lineno, end_col = span
    lines = tuple(line.rstrip() for line in file_lines[max(lineno - 1, 0) : end_lineno or lineno])
    if not lines or col is None or end_col is None:
        return Excerpt(filename, function, lineno, lines[:1], None, None)
    start, end = _characters(lines[0], col), _characters(lines[-1], end_col)
    return Excerpt(filename, function, lineno, lines, start, end)


def excerpt_at(mark: Mark) -> Excerpt:
    author = mark[0]
    return excerpt(author.source.filename, author.function, author.source.lines, mark[1:])


def heading_at(mark: Mark) -> Excerpt:
    """Only the first line, for what concerns a definition as a whole."""
    return excerpt(
        mark[0].source.filename, mark[0].function, mark[0].source.lines, (mark[1], None, None, None)
    )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _characters(line: str, byte_offset: int) -> int:
    return len(line.encode(errors="replace")[:byte_offset].decode(errors="replace"))


def _width(character: str) -> int:
    if character.isascii():
        return 1
    import unicodedata

    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
