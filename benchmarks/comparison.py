"""Prints how each tool's converted function differs from the plain one: python -m benchmarks.comparison

A probe is given a decorator and returns what it saw. A tool passes if that is what no decorator gives.
"""

import ast
import importlib.util
import inspect
import logging
import sys
import tempfile
import textwrap
import traceback
import warnings
from pathlib import Path

import malt
import typeguard

import errwrap
from errwrap.passes import Backend, control_flow


def recipe(function):
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    tree.body[0].decorator_list = []
    ast.increment_lineno(tree, function.__code__.co_firstlineno - 1)
    made = {}
    exec(compile(tree, function.__code__.co_filename, "exec"), function.__globals__, made)
    return made[function.__name__]


TOOLS = {
    "errwrap": errwrap.convert(passes=[control_flow(Backend())]),
    "AutoGraph": lambda function: malt.to_graph(function, recursive=False),
    "typeguard": typeguard.typechecked,
    "hand-made": recipe,
}


def _frames(convert):
    @convert
    def ratio(a: int, b: int):
        if a:
            return a / b

    try:
        ratio(1, 0)
    except ZeroDivisionError as error:
        return traceback.extract_tb(error.__traceback__)[1:]


def traceback_lines(convert):
    """A traceback has the same files, functions and lines"""
    return [(frame.filename, frame.name, frame.lineno) for frame in _frames(convert)]


def carets(convert):
    """Its last frame has the same carets"""
    frame = _frames(convert)[-1]
    return frame.colno, frame.end_colno


def traced_lines(convert):
    """A debugger sees the same lines run"""

    @convert
    def grade(score: int):
        if score > 50:
            return "pass"
        return "fail"

    seen = set()

    def tracer(frame, event, argument):
        if event == "line" and frame.f_code.co_filename == __file__:
            seen.add(frame.f_lineno)
        return tracer

    sys.settrace(tracer)
    try:
        grade(80)
    finally:
        sys.settrace(None)
    return seen


def log_records(convert):
    """A log record has the same file, function and line"""

    @convert
    def report(logger: logging.Logger):
        if logger:
            return logger.findCaller()[:3]

    return report(logging.getLogger())


def clean_locals(convert):
    """`locals()` holds only the user's names"""

    @convert
    def names(a: int):
        return sorted(locals())

    return names(1)


def closures(convert):
    """Closure variables are shared"""
    count = 0

    @convert
    def bump(by: int):
        nonlocal count
        count += by

    bump(2)
    return count


def methods(convert):
    """`super()` and private names work"""

    class Base:
        def size(self):
            return 1

    class Child(Base):
        __extra = 2

        @convert
        def size(self) -> int:
            return super().size() + self.__extra

    return Child().size()


def local_defaults(convert):
    """Defaults are evaluated once"""
    tickets = iter(range(9))

    @convert
    def ticket(number: int = next(tickets)):
        return number

    return ticket(), next(tickets)


def strings(convert):
    """A multi-line string keeps its indentation"""

    @convert
    def text() -> str:
        return """a
        b"""

    return text()


def edited_files(convert):
    """A file that was edited after import does not run"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tariff.py")
        path.write_text("def price(n: int):\n    return n + 2\n")
        spec = importlib.util.spec_from_file_location("tariff", path)
        module = sys.modules["tariff"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        path.write_text("def price(n: int):\n    return n - 200\n")
        try:
            return convert(module.price)(10) == 12
        except errwrap.SourceMismatchError:
            return True


PROBES = [traceback_lines, carets, traced_lines, log_records, clean_locals, closures, methods, local_defaults]
PROBES += [strings, edited_files]


def verdict(probe, convert):
    try:
        with warnings.catch_warnings(action="ignore"):
            return "yes" if probe(convert) == probe(lambda function: function) else "no"
    except Exception as error:
        return f"no: {type(error).__name__}"


if __name__ == "__main__":
    print(f"| | {' | '.join(TOOLS)} |\n|{' --- |' * (len(TOOLS) + 1)}")
    for probe in PROBES:
        print(f"| {probe.__doc__} | {' | '.join(verdict(probe, convert) for convert in TOOLS.values())} |")
