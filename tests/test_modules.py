import ast

import pytest
from projects import Mark, NoWhile, failure

import errwrap
from errwrap.modules import convert_module
from errwrap.pipeline import Recipe


def run(text, *passes, runtime=None, on_error=None):
    namespace = {"__name__": "module"}
    exec(convert_module(text, "module.py", "module", Recipe(passes, runtime), on_error), namespace)
    return namespace


def test_each_function_is_converted_once_and_nothing_else_is():
    module = run(
        '''"""mark"""
def keep(value): return lambda function: (value, function)
top = "mark"
@keep(lambda: "mark")
def decorated(default="mark", made=lambda: "mark"):
    def nested(): return "mark"
    return default, made(), nested()
class Box:
    value = "mark"
    def __private(self): return "mark"
    def method(self): return self.__private(), super().__init__()
table = {1: lambda: "mark"}
''',
        Mark,
    )
    assert module["__doc__"] == module["top"] == module["Box"].value == "mark"
    assert module["decorated"][0]() == module["table"][1]() == module["Box"]().method()[0] == "mark!"
    assert module["decorated"][1]() == ("mark", "mark!", "mark!")
    assert "mark!" in errwrap.generated_source(module["Box"]._Box__private)


def test_tracebacks_are_pythons_own():
    class Outline(errwrap.Converter):
        def visit_If(self, node):
            helper, calls = self.ctx.outline(node.body)
            node.body = [helper, *calls]
            return node

    text = "class Box:\n @staticmethod\n def f(x):\n  if x:\n   return g(x)\ng = lambda x: x / 0\n"
    plain = {}
    exec(compile(text, "module.py", "exec"), plain)
    assert failure(run(text, Outline)["Box"].f, 1) == failure(plain["Box"].f, 1)


def test_runtime_names_are_apart_from_the_modules():
    class Wrap(errwrap.Converter):
        def visit_Return(self, node):
            return self.ctx.template("return rt(value)", value=node.value)

    module = run("rt = 1\ndef f(): return rt\ndef g(): return 2", Wrap, runtime={"rt": str})
    assert (module["f"](), module["g"]()) == ("1", "2")
    assert set(module) == {"__name__", "__builtins__", "rt", "f", "g"}


def test_a_pass_cannot_change_what_the_module_binds_or_annotates():
    def rename(node, ctx):
        node.name = "other"
        return node

    text = "from __future__ import annotations\nx: (lambda: 'mark') = 1\ndef f(a: 'mark') -> 'mark': pass"
    module = run(text, Mark, rename)
    assert module["f"].__annotations__ == {"a": "'mark'", "return": "'mark'"}
    assert module["__annotations__"] == {"x": "lambda: 'mark'"}


def test_a_passs_decorator_goes_beneath_the_users():
    def decorate(node, ctx):
        if ctx.name == "f":
            node.decorator_list.append(ctx.bind(lambda function: [function()]))
        return node

    assert run("@lambda x: (x, 'mark')\ndef f(): return 1", Mark, decorate)["f"] == ([1], "mark!")


def test_opting_out():
    assert run("import errwrap\n@errwrap.do_not_convert\ndef f(): return 'mark'", Mark)["f"]() == "mark"


LOOPS = "def f():\n while 0: pass\n return 'mark'\ndef g(): return 'mark'\ndef h():\n while 0: pass\n"


def test_one_error_shows_every_refusal():
    with pytest.raises(errwrap.UnsupportedError) as caught:
        run(LOOPS, NoWhile)
    assert [finding.where.lineno for finding in caught.value.findings] == [2, 6]


class Invalid(ast.NodeTransformer):
    def visit_While(self, node):
        return ast.Break()


class Crash(ast.NodeTransformer):
    def visit_While(self, node):
        raise KeyError


@pytest.mark.parametrize("failing", [NoWhile, Invalid, Crash])
def test_fallback_leaves_only_the_failing_functions(failing):
    errors = []
    module = run(LOOPS, Mark, failing, on_error=errors.append)
    assert (module["f"](), module["g"](), len(errors)) == ("mark", "mark!", 2)


def test_an_invalid_tree_is_blamed_on_its_pass():
    with pytest.raises(errwrap.PassError, match="the pass Invalid left an invalid tree"):
        run(LOOPS, Mark, Invalid)


@pytest.mark.parametrize("text", ["def f(:", "def f():\n 'mark'\n break", "def f(): 'mark'\nreturn"])
def test_the_users_syntax_error_is_pythons_own(text):
    with pytest.raises(SyntaxError) as expected:
        compile(text, "module.py", "exec")
    with pytest.raises(SyntaxError) as caught:
        run(text, Mark)
    assert caught.value.args == expected.value.args
