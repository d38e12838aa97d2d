"""Converts the functions of a module in this process, and finds out which of them are converted."""

import ast
import gc
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import CO_OPTIMIZED
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any
from unittest.mock import patch

import errwrap
from errwrap.compiler.shell import all_codes
from errwrap.errors import Finding
from errwrap.runtime.tags import tag_of
from errwrap.trees import FUNCTIONS, first_line

#: A file and a line.
Place = tuple[str, int]


@cache
def written_in(file: str) -> set[tuple[int, str]]:
    """The first line and the name of each `def` and lambda in a file."""
    with warnings.catch_warnings(action="ignore"):
        nodes = ast.walk(ast.parse(Path(file).read_bytes()))
    return {(first_line(n), getattr(n, "name", "<lambda>")) for n in nodes if isinstance(n, FUNCTIONS)}


def is_written(code: CodeType, file: str) -> bool:
    """Whether this is a `def` or a lambda of the file, and not a scope that Python or a pass made."""
    tag = tag_of(code)
    is_function = code.co_flags & CO_OPTIMIZED and not (tag and tag.generated_by)
    return bool(is_function) and (code.co_firstlineno, code.co_name) in written_in(file)


def is_converted(code: CodeType) -> bool:
    # An `__annotate__` gets no source map, since annotationlib runs its code in ways of its own.
    return tag_of(code) is not None or code.co_name == "__annotate__"


def functions_of(package: str) -> list[FunctionType]:
    """The collector also finds those that decorators and tables hide, and those of a second import."""
    found = []
    for function in gc.get_objects():
        if type(function) is FunctionType:
            code, file = function.__code__, function.__globals__.get("__file__", "")
            module = getattr(function.__globals__.get("__spec__"), "name", "")
            if f"{module}.".startswith(f"{package}.") and code.co_filename in (file, f"<frozen {module}>"):
                found += [function] if is_written(code, file) else []
    return found


def definitions_in(functions: Iterable[FunctionType]) -> list[CodeType]:
    """The functions' code, and that of the functions written inside them."""
    return [
        code
        for function in functions
        for code in all_codes(function.__code__)
        if is_written(code, function.__globals__["__file__"])
    ]


def name_of(code: CodeType) -> str:
    """The same for each copy that a pass makes, and for two lambdas on one line."""
    return f"{code.co_qualname} at {code.co_filename}:{code.co_firstlineno}"


@contextmanager
def refusals(note: Callable[[Finding], object]) -> Iterator[None]:
    """Reports each when it is made, since the code under test may catch it."""
    initialise = errwrap.UnsupportedError.__init__

    def noting(error: errwrap.UnsupportedError, findings: Any) -> None:
        initialise(error, findings)
        for finding in error.findings:
            note(finding)

    with patch.object(errwrap.UnsupportedError, "__init__", noting):
        yield


class Conversion:
    """Applies a set-up to all functions but those that hold a place where staging was refused."""

    def __init__(self, passes: list[Any], refused: Iterable[Place]) -> None:
        self.refused = dict.fromkeys(refused, "")
        self.left_out: set[Place] = set()
        self.passes = list(map(self._sparing, passes)) if self.refused else passes
        self._originals: list[tuple[FunctionType, CodeType]] = []

    def in_place(self, functions: list[FunctionType]) -> None:
        # A copy has no `__wrapped__`, which would lead `convert` on to the function inside.
        copies = [FunctionType(f.__code__, f.__globals__, closure=f.__closure__) for f in functions]
        codes = [errwrap.convert(copy, passes=self.passes).__code__ for copy in copies]
        # Nothing is swapped before the end, since the converter may use these very functions.
        for function, code in zip(functions, codes, strict=True):
            self._originals.append((function, function.__code__))
            function.__code__ = code

    def note_refusal(self, finding: Finding) -> None:
        if finding.where is None or (place := (finding.where.filename, finding.where.lineno)) in self.refused:
            return
        self.refused[place] = finding.message
        # This run will be repeated. With the plain code back, its later tests get to further refusals.
        for function, code in self._originals:
            lines = (line for nested in all_codes(code) for *_, line in nested.co_lines())
            if code.co_filename == place[0] and place[1] in lines:
                function.__code__ = code

    def _sparing(self, a_pass: Any) -> Any:
        def sparing(node: Any, ctx: errwrap.Context) -> Any:
            lines = range(node.lineno, node.end_lineno + 1)
            if not any(file == ctx.filename and line in lines for file, line in self.refused):
                return a_pass(node, ctx)
            self.left_out |= {(ctx.filename, n.lineno) for n in ast.walk(node) if isinstance(n, FUNCTIONS)}
            return node

        return sparing
