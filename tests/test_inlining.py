"""Code that a pass splices in from `parse(other)` fails as the call did."""

import ast

import pytest
from support import Blocks, Thunks, converter, failure, last_frame, lines, load, names, notes, report

import errwrap

LIBRARY = """
    def ratio(n):
        return 1 / n

    def doubled(n):
        return 2 * ratio(n)

    def in_statements(n):
        step = n + 0
        if step == 0:
            result = [1][step + 1]
        return result

    def with_handlers(n):
        try:
            result = 1 / n
        except ZeroDivisionError as error:
            raise KeyError(n) from error
        return result

    def with_scopes(n):
        return (lambda: [1 / n for _ in "a"])()

    def chained(n):
        return (
            "a b"
            .split()
            .index(n)
        )

    def no_method(n):
        return (
            "a b"
            .missing(n)
        )

    def delegates(n):
        return __import__("json").loads(str(n) + "]")
"""


@pytest.fixture
def library(tmp_path):
    return load(tmp_path, LIBRARY, "library")


def expressions(*functions):
    """A pass that replaces calls of one-line functions, whose parameter has the argument's name."""
    known = {function.__name__: function for function in functions}

    class Inline(ast.NodeTransformer):
        def visit_Call(self, node):
            self.generic_visit(node)
            if getattr(node.func, "id", None) not in known:
                return node
            return self.visit(errwrap.parse(known[node.func.id])[0].body[0].value)

    return Inline


def statements(function):
    class Inline(ast.NodeTransformer):
        def visit_Return(self, node):
            return errwrap.parse(function)[0].body

    return Inline


AFTERWARDS = pytest.mark.parametrize(
    "then", [(), (Thunks,), (Blocks, Thunks)], ids=["alone", "lambdas", "blocks"]
)


@AFTERWARDS
@pytest.mark.parametrize("name", ["ratio", "with_scopes", "chained", "no_method", "delegates"])
def test_an_expression_from_another_file(tmp_path, library, name, then):
    caller = load(tmp_path, f"def caller(n):\n    if n == 0:\n        return 3 + {name}(n)\n")["caller"]
    caller.__globals__[name] = library[name]
    converted = converter(expressions(library[name]), *then)(caller)
    expected = report(failure(caller, 0))
    del caller.__globals__[name]
    assert report(failure(converted, 0)) == expected


@AFTERWARDS
@pytest.mark.parametrize("name", ["in_statements", "with_handlers"])
def test_statements(library, name, then):
    callee = library[name]

    def caller(n):
        return callee(n)

    error, plain = failure(converter(statements(callee), *then)(caller), 0), failure(caller, 0)
    assert report(error)[:4] == report(plain)[:4]
    if plain.__cause__:
        assert report(error.__cause__)[2][-1] == report(plain.__cause__)[2][-1]


@AFTERWARDS
@pytest.mark.parametrize("in_one_pass", [True, False])
def test_nested_calls(library, in_one_pass, then):
    ratio, doubled = library["ratio"], library["doubled"]

    def caller(n):
        return 1 + doubled(n)

    passes = [expressions(doubled, ratio)] if in_one_pass else [expressions(doubled), expressions(ratio)]
    assert report(failure(converter(*passes, *then)(caller), 0)) == report(failure(caller, 0))


def test_from_a_function_that_has_spliced_code_itself(library):
    doubled = library["doubled"]

    def caller(n):
        return 1 + doubled(n)

    inner = converter(expressions(library["ratio"]))(doubled)
    assert report(failure(converter(expressions(inner))(caller), 0)) == report(failure(caller, 0))


@AFTERWARDS
def test_a_whole_definition(library, then):
    in_statements = library["in_statements"]

    def caller(n):
        return in_statements(n)

    def paste(node, ctx):
        node.body.insert(0, errwrap.parse(in_statements)[0])
        return node

    assert report(failure(converter(paste, *then)(caller), 0)) == report(failure(caller, 0))


def test_two_calls_in_one_file_are_told_apart():
    def ratio(n):
        return 1 / n

    def caller(n, late):
        if late:
            return ratio(n) + 1
        return ratio(n)

    converted = converter(expressions(ratio))(caller)
    for late in (True, False):
        assert report(failure(converted, 0, late)) == report(failure(caller, 0, late))
    assert last_frame(failure(converted, 0, True)).f_locals["n"] == 0


def test_handlers_on_the_way_add_no_second_frame(library):
    ratio = library["ratio"]

    def caller(n):
        try:
            try:
                return ratio(n)
            finally:
                n = 1
        except ZeroDivisionError as error:
            raise error

    converted = converter(expressions(ratio))(caller)
    assert report(failure(converted, 0)) == report(failure(caller, 0))
    with errwrap.full_tracebacks(True):
        assert lines(failure(converted, 0)) == lines(failure(caller, 0))


def test_hidden_code_stays_hidden_when_spliced(library):
    ratio = errwrap.hide(library["ratio"])

    def caller(n):
        return ratio(n)

    converted = converter(expressions(ratio))(caller)
    error = failure(converted, 0)
    assert names(error) == ["caller"]
    assert notes(error) == notes(failure(errwrap.convert(caller), 0)) != []
    with errwrap.full_tracebacks(True):
        assert names(failure(converted, 0)) == ["caller", "ratio"]
