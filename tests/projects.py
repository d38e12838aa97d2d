"""Small programs on disk, and passes whose effect is easy to see, for the tests of each way in."""

import ast
import os
import subprocess
import sys
import textwrap
import traceback

import errwrap


class Mark(ast.NodeTransformer):
    """Adds a `!` to each string that starts with `mark`, so a result says how often it was converted."""

    def visit_Constant(self, node):
        if isinstance(node.value, str) and node.value.startswith("mark"):
            return ast.Constant(node.value + "!")
        return node


class NoWhile(errwrap.Converter):
    def visit_While(self, node):
        self.ctx.error(node.test, "while is not supported", hint="use for")
        return node


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")


def python(root, *arguments):
    """Run Python in `root`, where this module can be imported too."""
    environment = os.environ | {"PYTHONPATH": os.path.dirname(__file__), "PYTHON_COLORS": "0"}
    for name in ("ERRWRAP_TRACEBACK", "PYTHONDONTWRITEBYTECODE"):
        environment.pop(name, None)
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=120)


def failure(function, *args):
    """The error that a call raises, and the place of each of its frames."""
    try:
        function(*args)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        places = [(f.filename, f.name, f.lineno, f.end_lineno, f.colno, f.end_colno) for f in frames]
        return type(error), str(error), places
    raise AssertionError("the call did not fail")
