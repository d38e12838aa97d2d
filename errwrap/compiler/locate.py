"""Finds a code object's definition in a text, by position."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import cached_property
from types import CodeType

from errwrap.compiler.shell import FUTURE_FLAGS, compile_quietly
from errwrap.origin import mark_of
from errwrap.trees import DEFS, FUNCTIONS, Function, children, copy_tree, first_line, name_of

_DEF = re.compile(r"([ \t]*)(?:async[ \t]+)?def\b")
_IMPORT = re.compile(r"import[ \t]+(\([^)]*\)|(?:.*\\\n)*.*)")
_ALIAS = re.compile(r"#.*|(\w+)[\w.]*(?:\s+as\s+(\w+))?")
_CACHED_FILES = 16


class Definitions:
    """The functions in a tree, each with the class whose name mangles its private names."""

    def __init__(self, tree: ast.AST, class_name: str | None = None) -> None:
        self._by_line: dict[tuple[int, str], list[tuple[Function, str | None]]] = {}
        pending = [(tree, class_name)]
        for node, class_name in pending:
            mark = mark_of(node)
            if isinstance(node, FUNCTIONS) and (mark is None or mark[0].is_user):
                # A converted function's tree has lost its decorators, but its origin remembers them.
                for line in {first_line(node), mark[0].first_line if mark else first_line(node)}:
                    self._by_line.setdefault((line, name_of(node)), []).append((node, class_name))
            if isinstance(node, ast.ClassDef):
                body = set(node.body)
                pending += [(child, node.name if child in body else class_name) for child in children(node)]
            else:
                pending += [(child, class_name) for child in children(node)]

    def find(self, code: CodeType) -> list[tuple[Function, str | None]]:
        """The definitions that `code` may be, the likeliest first."""
        found = self._by_line.get((code.co_firstlineno, code.co_name), [])
        if len(found) < 2:
            return found
        return sorted(found, key=lambda candidate: _misfit(candidate[0], code))

    def is_ambiguous(self, code: CodeType) -> bool:
        """Whether positions leave a choice, as for copies that a pass made and then changed."""
        nodes = [node for node, _ in self.find(code)]
        if len(nodes) < 2:
            return False
        best = _misfit(nodes[0], code)
        return len({ast.dump(node) for node in nodes if _misfit(node, code) == best}) > 1


def _misfit(node: Function, code: CodeType) -> tuple[int, ...]:
    spans = {((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and b and c is not None and d}
    body = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    outside = sum(not start <= low <= high <= end for low, high in spans)
    # Under `-X no_debug_ranges` there are no columns to go by.
    return (outside, end[0] - start[0], end[1] - start[1]) if spans else ()


class File:
    """One text, and what has been worked out about it so far."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        #: The whole text's code, once some function needed it.
        self.codes: dict[tuple[int, str], list[CodeType]] | None = None

    @cached_property
    def text(self) -> str:
        return "".join(self.lines)

    @cached_property
    def imported(self) -> set[str]:
        """A guess at the names that the module imports. A wrong one only costs time."""
        names = "\n".join(_IMPORT.findall(self.text))
        return {alias or name for name, alias in _ALIAS.findall(names)} - {""}

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(compile_quietly(self.text, ast.PyCF_ONLY_AST))

    def search(self, code: CodeType) -> list[tuple[Function, str | None]]:
        """Copies of the definitions that `code` may be, from a parse of the whole text."""
        return [(copy_tree(node), class_name) for node, class_name in self.definitions.find(code)]

    def cut(self, code: CodeType) -> tuple[Function, int, str] | None:
        """Parse only the lines of a `def`: its tree, the lines that it is off by, and its text."""
        lines = self.lines
        if code.co_name == "<lambda>":
            return None
        for start in range(code.co_firstlineno - 1, len(lines)):
            if header := _DEF.match(lines[start]):
                break
        else:
            return None
        indent = header[1]
        # Under `if 1:` an indented block parses with its columns and strings as they are.
        prefix = "if 1:\n" if indent else "\n"
        known = start + 1
        for _ in range(2):
            text = prefix + "".join(lines[start : _block_end(lines, known, indent)])
            try:
                statement = compile_quietly(text, ast.PyCF_ONLY_AST | code.co_flags & FUTURE_FLAGS).body[0]
            except (SyntaxError, ValueError):
                # A string or a bracket may reach left of the `def`.
                known = max(known, *(end or 0 for _, end, _, _ in code.co_positions()))
                continue
            node = statement.body[0] if indent else statement
            return (node, start - 1, text) if isinstance(node, DEFS) and node.name == code.co_name else None
        return None


_files: dict[str, File] = {}


def file_for(filename: str, lines: Sequence[str]) -> File:
    file = _files.pop(filename, None)
    if file is None or (file.lines is not lines and file.lines != lines):
        file = File(lines)
    for oldest in list(_files)[: 1 - _CACHED_FILES]:
        _files.pop(oldest, None)
    _files[filename] = file
    return file


def _block_end(lines: Sequence[str], start: int, indent: str) -> int:
    deeper = (indent + " ", indent + "\t")
    for index in range(start, len(lines)):
        line = lines[index]
        if not line.startswith(deeper) and line.lstrip(" \t")[:1] not in "\r\n\f#)]":
            return index
    return len(lines)
