"""Passes that make helpers in the ways that third parties do, and plain Python as the oracle."""

import ast
import os
import subprocess
import sys
import textwrap
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import errwrap

ROOT = Path(__file__).parent.parent


def call(helper):
    return helper()


@errwrap.hide
def hidden_call(helper):
    return helper()


def in_thread(helper):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(helper).result()


def catch_and_reraise(helper):
    try:
        return helper()
    except BaseException:
        raise


def first(generator):
    for value in generator:
        return value


def is_movable(node):
    tied = (ast.Yield, ast.YieldFrom, ast.Await, ast.NamedExpr, ast.AsyncFor, ast.AsyncWith)
    return not any(
        isinstance(inner, tied)
        or getattr(inner, "is_async", 0)
        or getattr(inner, "id", "") in ("super", "locals")
        for inner in ast.walk(node)
    )


class Thunks(ast.NodeTransformer):
    """Knows nothing of errwrap: pastes in parsed text, and sets no positions."""

    text = "via(lambda: 0)"

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if not is_movable(node):
            return node
        new = ast.parse(self.text, mode="eval").body
        self.fill(new.args[0], node)
        return new

    visit_Subscript = visit_Call = lambda self, node: (
        self.visit_BinOp(node) if isinstance(getattr(node, "ctx", ast.Load()), ast.Load) else node
    )

    def fill(self, helper, node):
        helper.body = node


class GeneratorThunks(Thunks):
    text = "first(0 for _ in (0,))"

    def fill(self, helper, node):
        helper.elt = node


class NamedHelpers(ast.NodeTransformer):
    """Computes each returned value in a `def` with a name of the pass's own."""

    text = "def compute():\n    return 0\nreturn via(compute)"

    def visit_Return(self, node):
        if node.value is None or not is_movable(node):
            return node
        helper, result = ast.parse(self.text).body
        slot = helper.body[0]
        (slot if isinstance(slot, ast.Return) else slot.value).value = node.value
        return [helper, result]


class GeneratorHelpers(NamedHelpers):
    text = "def compute():\n    yield 0\nreturn first(compute())"


class Blocks(errwrap.Converter):
    """Outlines every block of every compound statement, so helpers nest."""

    def outlined(self, block):
        if not block or not all(map(is_movable, block)) or isinstance(self.scopes[-1], ast.ClassDef):
            return block
        helper, calling = self.ctx.outline(block, via=ast.Name("via", ast.Load()))
        return [helper, *calling]

    def visit_If(self, node):
        self.generic_visit(node)
        for field in ("body", "orelse", "finalbody"):
            if hasattr(node, field):
                setattr(node, field, self.outlined(getattr(node, field)))
        return node

    visit_For = visit_While = visit_With = visit_Try = visit_TryStar = visit_ExceptHandler = visit_If


def whole_body(node, ctx):
    if isinstance(node, ast.FunctionDef) and all(map(is_movable, node.body)):
        helper, calling = ctx.outline(node.body, via=ast.Name("via", ast.Load()))
        node.body = [helper, *calling]
    return node


class Touch(errwrap.Converter):
    """Changes every function, and makes no helper."""

    def visit_Constant(self, node):
        is_number = type(node.value) is int
        return self.ctx.expression("same(value)", same=self.ctx.bind(int), value=node) if is_number else node

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        node.body += self.ctx.template("if 0: pass")
        return node

    def visit_MatchValue(self, node):
        return node

    visit_AsyncFunctionDef = visit_FunctionDef


def converter(*passes, via=hidden_call):
    return errwrap.convert(passes=passes, runtime={"via": via, "first": first})


WITHOUT_HELPERS = {"untouched": converter(), "touched": converter(Touch)}
CONVERTERS = {
    **WITHOUT_HELPERS,
    "lambdas": converter(Thunks),
    "lambdas, unhidden": converter(Thunks, via=call),
    "generator expressions": converter(GeneratorThunks),
    "named defs": converter(NamedHelpers, via=catch_and_reraise),
    "generator defs": converter(GeneratorHelpers),
    "blocks": converter(Blocks),
    "blocks, unhidden": converter(Blocks, via=call),
    "whole body": converter(whole_body),
    "everything": converter(Thunks, NamedHelpers, Blocks, whole_body, via=catch_and_reraise),
}


def failure(function, *arguments):
    """The exception that the call raises. Its traceback starts with this function's entry."""
    try:
        function(*arguments)
    except BaseException as error:
        return error
    raise AssertionError("nothing was raised")


def places(error):
    frames = traceback.extract_tb(error.__traceback__)
    return [(f.filename, f.name, f.lineno, f.end_lineno, f.colno, f.end_colno) for f in frames]


def names(error):
    return [place[1] for place in places(error)[1:]]


def lines(error):
    return [(frame.name, frame.line) for frame in traceback.extract_tb(error.__traceback__)[1:]]


def notes(error):
    return getattr(error, "__notes__", [])


def report(error):
    """All that can be seen of an exception and of those linked to it."""
    if error is None:
        return None
    members = [report(member) for member in getattr(error, "exceptions", ())]
    links = report(error.__cause__), report(error.__context__), error.__suppress_context__, members
    return type(error), str(error), places(error), notes(error), links


def last_frame(error):
    return list(traceback.walk_tb(error.__traceback__))[-1][0]


def load(folder, text, name="sample"):
    """The namespace of a new module that has `text` as its file."""
    path = folder / f"{name}.py"
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    namespace = {"__name__": name, "__file__": str(path)}
    exec(compile(path.read_bytes(), str(path), "exec"), namespace)
    return namespace


def python(*arguments, stdin="", cwd=None, **environment):
    """Run a new interpreter that can import errwrap and this module."""
    inherited = {name: value for name, value in os.environ.items() if name != "ERRWRAP_TRACEBACK"}
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        input=stdin,
        cwd=cwd,
        env={**inherited, "PYTHONPATH": path, "NO_COLOR": "1", **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )


def script(folder, text, *arguments, **options):
    path = folder / "script.py"
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return python(path, *arguments, cwd=folder, **options)
