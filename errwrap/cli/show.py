"""`errwrap show`: prints generated code beside the user's line numbers."""

from __future__ import annotations

import ast
import difflib
import sys
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import NamedTuple

from errwrap import pipeline
from errwrap.cli.loading import UsageError, load, load_passes
from errwrap.compiler.printer import render
from errwrap.compiler.running import run_passes
from errwrap.errors import ConversionError, a_or_an
from errwrap.origin import mark_of
from errwrap.pipeline import Recipe
from errwrap.targets import the_function
from errwrap.trees import children


class _Row(NamedTuple):
    #: The user's line, if a statement starts here.
    line: str
    #: The passes that generated some of it.
    passes: str
    text: str


def show(reference: str, passes: Sequence[str], steps: bool) -> int:
    function = _function(reference)
    recipe = Recipe(load_passes(passes))
    try:
        root, ctx = pipeline.parse(function)
        stages = [ctx._snapshot]
        for step in recipe.steps:
            root = run_passes(root, ctx, [step], {})
            stages.append(ctx._snapshot)
        root = pipeline.transform(root, ctx)
        # Only a tree that compiles is sure to print.
        pipeline.build(root, ctx)
    except ConversionError as error:
        print(f"errwrap show: {error}", file=sys.stderr)
        return 1
    if steps:
        listings = [_rows(stage.restored()) for stage in stages]
        _print("as written", listings[0])
        for step, before, after in zip(recipe.steps, listings, listings[1:], strict=False):
            changes = list(_changes(before, after))
            _print(f"after {step.name}" if changes else f"after {step.name}: no change", changes)
    _print(f"{function.__qualname__} in {ctx.filename}", _rows(root), end="")
    return 0


def _function(reference: str) -> FunctionType:
    if ":" not in reference:
        raise UsageError(f"{reference!r} names no function; write module:function, such as app.models:step")
    target = load(reference)
    if isinstance(target, type):
        raise UsageError(f"{reference} is a class; name one of its methods, as in {reference}.method")
    try:
        return the_function(target)
    except (ConversionError, TypeError):
        raise UsageError(f"{reference} is {a_or_an(target)}, not a function written in Python") from None


def _rows(tree: ast.AST) -> list[_Row]:
    text, starts = render(tree)
    own_line = set(starts.values())
    rows = []
    for number, line in enumerate(text.rstrip("\n").split("\n"), 1):
        nodes = [starts[number]] if number in starts else []
        for node in nodes:
            nodes += [x for x in children(node) if x not in own_line and not isinstance(x, ast.stmt)]
        marks = list(filter(None, map(mark_of, nodes)))
        passes = dict.fromkeys(mark[0].generated_by for mark in marks if mark[0].generated_by)
        if line:
            rows.append(_Row(str(marks[0][1]) if marks else "", ", ".join(passes), line))
    return rows


def _changes(before: list[_Row], after: list[_Row]) -> Iterator[_Row]:
    matcher = difflib.SequenceMatcher(None, [r.text for r in before], [r.text for r in after], autojunk=False)
    for index, group in enumerate(matcher.get_grouped_opcodes(2)):
        if index:
            yield _Row("", "", "  ...")
        for action, start, stop, new_start, new_stop in group:
            if action != "equal":
                yield from (_Row(row.line, "", f"- {row.text}") for row in before[start:stop])
            sign = " " if action == "equal" else "+"
            yield from (_Row(row.line, "", f"{sign} {row.text}") for row in after[new_start:new_stop])


def _print(title: str, rows: list[_Row], end: str = "\n") -> None:
    print(f"# {title}")
    digits, width = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    for row in rows:
        print(f"{row.line:>{digits}} {row.passes:<{width}}{' ' if width else ''}| {row.text}")
    print(end=end)
