"""Passes that do what few do, and slips that newcomers make."""

import ast
import copy
import importlib
import sys

import pytest

import errwrap
from errwrap.passes import Reject, check_values, control_flow, operators
from errwrap.testing import assert_equivalent


def divide(a, b):
    return a / b


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text):
        (tmp_path / "library.py").write_text(text)
        return importlib.import_module("library")

    monkeypatch.syspath_prepend(tmp_path)
    yield load
    sys.modules.pop("library", None)


def test_a_visitor_may_copy_itself_and_its_class_is_left_as_it_was():
    class Depth(ast.NodeTransformer):
        depth = 0

        def visit_For(self, node):
            inner = copy.copy(self)
            inner.depth += 1
            return inner.generic_visit(node)

        def visit_Constant(self, node):
            return ast.Constant(self.depth) if node.value is ... else node

    def depths():
        for _ in "a":
            inside = ...
        return ..., inside

    before = Depth.visit_For
    assert errwrap.convert(depths, passes=[Depth])() == (0, 1)
    assert Depth.visit_For is before


SCALE = 1


def test_spliced_code_reads_the_live_globals_of_its_own_module(load):
    library = load("SCALE = 10\ndef scaled(v):\n    return abs(SCALE / v)\n")

    class Inline(ast.NodeTransformer):
        def visit_Call(self, node):
            return errwrap.parse(library.scaled)[0].body[0].value

    def host(v):
        return library.scaled(v) + SCALE

    converted = errwrap.convert(host, passes=[Inline])
    library.SCALE = 20
    assert converted(2) == 11
    assert_equivalent(host, converted, (2,), (0,))


@pytest.mark.parametrize("kind", ["T", "rt.Number"])
def test_a_runtime_object_can_be_a_class_pattern(kind):
    def dispatch(node, ctx):
        node.body[:0] = ctx.template(f"match a:\n case {kind}(): return 'number'")
        return node

    runtime = {"T": int, "rt": type("rt", (), {"Number": int})}
    converted = errwrap.convert(divide, passes=[dispatch], runtime=runtime)
    assert (converted(1, 2), converted(1.0, 2)) == ("number", 0.5)


def in_a_shell(node, ctx):
    text = "def name(*args, **kwargs):\n inner\n return name(*args, **kwargs)"
    return ctx.template(text, name=node.name, inner=node)[0]


def as_a_renamed_copy(node, ctx):
    inner = copy.copy(node)
    inner.name = "implementation"
    node.body = [inner, *ctx.template("return implementation(a, b)")]
    return node


def in_a_class(node, ctx):
    node.body = ctx.template("class Holder:\n def run(): body\nreturn Holder.run()", body=node.body)
    return node


@pytest.mark.parametrize("a_pass", [in_a_shell, as_a_renamed_copy, in_a_class])
def test_a_body_that_moves_into_any_generated_scope_folds(a_pass):
    assert_equivalent(divide, errwrap.convert(divide, passes=[a_pass]), (1, 2), (1, 0))


def test_a_function_that_opted_out_of_its_module_can_be_converted_by_name(load):
    class Shout(ast.NodeTransformer):
        def visit_Constant(self, node):
            return ast.Constant(node.value.upper())

    with errwrap.install_import_hook("library", passes=[Shout]):
        library = load("import errwrap\n@errwrap.do_not_convert\ndef a(): return 'a'\ndef b(): return 'b'\n")
    assert (library.a(), library.b(), errwrap.convert(library.a, passes=[Shout])()) == ("a", "B", "A")


def test_the_users_handlers_do_not_swallow_a_refusal():
    made = {"__name__": __name__}
    exec("def sourceless(): return 'ok'", made)
    sourceless = made["sourceless"]

    def careless():
        try:
            return sourceless()
        except OSError:
            return "default"

    def deliberate():
        try:
            return sourceless()
        except errwrap.ConversionError:
            return "caught"

    with pytest.raises(errwrap.SourceUnavailableError):
        errwrap.convert(careless, recursive=True)()
    assert errwrap.convert(deliberate, recursive=True)() == "caught"

    def forgiving():
        try:
            return SCALE
        except TypeError:
            return "default"

    with pytest.raises(errwrap.UnsupportedValueError):
        errwrap.convert(forgiving, passes=[check_values(captures=lambda value: Reject("no"))])()


@pytest.mark.parametrize("maker", [control_flow, operators, check_values])
def test_a_ready_made_pass_that_was_not_called_says_so(maker):
    with pytest.raises(TypeError, match=rf"write passes=\[{maker.__name__}\(\.\.\.\)\]"):
        errwrap.convert(passes=[maker])


def test_a_pass_given_as_the_target_says_so():
    class Mine(ast.NodeTransformer):
        pass

    with pytest.raises(TypeError, match=r"write convert\(passes=\[Mine\]\)"):
        errwrap.convert(Mine)


def test_a_template_can_be_printed():
    _, ctx = errwrap.parse(divide)
    assert ast.unparse(ctx.template("a = b", b=1)[0]) == "a = 1"


@pytest.mark.parametrize("calls", [(), (((6, 3),),)])
def test_calls_that_cannot_start_prove_nothing(calls):
    with pytest.raises(TypeError, match="no tuple of arguments fits"):
        assert_equivalent(divide, lambda a, b: a * b, *calls)
