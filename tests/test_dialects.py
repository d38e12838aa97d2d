import argparse
import ast
import dataclasses
import inspect
import pickle
import subprocess
import sys

import gast
import pytest

from errwrap.compiler.dialects import from_gast, is_gast, to_gast
from errwrap.errors import ConversionError
from errwrap.origin import MARK, Author, Source, mark_of
from errwrap.trees import SINGLETONS, walk

SAMPLE = """\
@decorate
async def f(a: int, /, b=1, *c, d, e=2, **g) -> None:
    x = [i async for i in a if i]  # type: list[int]
    try:
        del a[1:2, ::3]
    except* ValueError as error:
        raise error from None
    match {**g, 1: lambda y: -y}:
        case None | [1, *_] | {"k": C(z=1), **rest} if a < b <= c:
            return f"{a!r:>{b}}"
class C(B, metaclass=M):
    from . import n as m  # type: ignore[import]
"""
for minor, line in [
    (12, "type A[T: int, *U, **V] = T\ndef g[T](): pass"),
    (13, "class D[T = int]: pass"),
    (14, "t'{a !r:>{b}}'"),
    (15, "lazy import a\nlazy from b import c\n{**a for a in b}, [*a for a in b]"),
]:
    if sys.version_info >= (3, minor):
        SAMPLE += line + "\n"


def marked(source):
    tree = ast.parse(source, type_comments=True)
    author = Author(Source("user.py", source.split("\n"), None), "f", 1)
    for node in walk(tree):
        if "lineno" in node._attributes:
            setattr(node, MARK, (author, node.lineno, node.col_offset, node.end_lineno, node.end_col_offset))
    return tree


def dump(tree):
    return ast.dump(tree, include_attributes=True)


def name(identifier, ctx=gast.Load):
    return gast.Name(identifier, ctx(), None, None)


@pytest.mark.parametrize(
    "source", [SAMPLE, inspect.getsource(argparse), inspect.getsource(dataclasses)], ids=range(3)
)
def test_a_round_trip_is_exact(source):
    tree = marked(source)
    before = dump(tree)
    back = from_gast(to_gast(tree))
    assert dump(back) == dump(tree) == before
    for old, new in zip(walk(tree), walk(back), strict=True):
        assert mark_of(new) is mark_of(old)
        assert vars(new).keys() == vars(old).keys()


def test_the_tree_is_the_one_that_gast_would_make():
    tree = marked(SAMPLE)
    assert gast.dump(to_gast(tree)) == gast.dump(gast.ast_to_gast(tree))


def test_gasts_own_trees_come_back():
    source = inspect.getsource(argparse)
    assert dump(from_gast(gast.parse(source))) == dump(ast.parse(source))


def test_every_subtree_crosses_alone():
    for node in ast.walk(marked(SAMPLE)):
        crossed = to_gast(node)
        assert is_gast(crossed) or isinstance(node, ast.TypeIgnore)
        assert dump(from_gast(crossed)) == dump(node)


def test_a_tree_of_the_wanted_kind_is_returned_as_it_is():
    tree = marked(SAMPLE)
    crossed = to_gast(tree)
    assert from_gast(tree) is tree
    assert to_gast(crossed) is crossed
    assert (is_gast(tree), is_gast(crossed), is_gast(None)) == (False, True, False)


def test_parameters_and_handler_names_are_marked_and_located():
    function = marked(SAMPLE).body[0]
    crossed = to_gast(function)
    for old, new in [
        (function.args.vararg, crossed.args.vararg),
        (function.body[1].handlers[0], crossed.body[1].handlers[0].name),
    ]:
        assert isinstance(new, gast.Name)
        assert mark_of(new) is mark_of(old)
        assert (new.lineno, new.col_offset, new.end_lineno, new.end_col_offset) == mark_of(old)[1:]


def test_the_shared_singletons_stay_bare():
    crossed = to_gast(marked(SAMPLE))
    for node in gast.walk(crossed):
        node.visited = True
    from_gast(crossed)
    assert not any(vars(node) for node in ast.walk(ast.parse(SAMPLE)) if isinstance(node, SINGLETONS))


def test_custom_attributes_cross_both_ways():
    tree = ast.parse("a")
    tree.body[0].note = note = object()
    crossed = to_gast(tree)
    crossed.body[0].value.shape = (2, 3)
    crossed.body[0].value._fields += ("shape",)
    back = from_gast(crossed)
    assert back.body[0].note is note
    assert back.body[0].value.shape == (2, 3)
    assert dump(back) == dump(tree)


def test_a_long_elif_chain():
    tree = marked("if a: b\n" + "elif c: d\n" * 800)
    back = from_gast(to_gast(tree))
    assert [mark_of(node) for node in walk(back)] == [mark_of(node) for node in walk(tree)]


def test_missing_and_none_positions_come_back_absent():
    located = name("a")
    located.lineno = located.col_offset = located.end_lineno = located.end_col_offset = None
    back = from_gast(gast.Expr(located))
    assert vars(back).keys() == {"value"}
    assert vars(back.value).keys() == {"id", "ctx"}


def test_fields_that_were_left_out_are_filled():
    crossed = to_gast(ast.Call(ast.Name("f")))
    assert (crossed.args, crossed.keywords, type(crossed.func.ctx)) == ([], [], gast.Load)
    assert ast.unparse(from_gast(gast.FunctionDef("f", gast.arguments(), [gast.Pass()])).args) == ""


@pytest.mark.parametrize("outer, inner", [(gast, ast), (ast, gast)])
def test_mixed_trees(outer, inner):
    pasted = "try:\n    pass\nexcept E as e:\n    lambda c: c"
    tree = outer.parse("def f(a): pass")
    tree.body[0].body = inner.parse(pasted).body
    tree.body[0].args.args += inner.parse("lambda b: 0").body[0].value.args.args
    expected = ast.parse("def f(a, b): pass")
    expected.body[0].body = ast.parse(pasted).body
    assert ast.dump(from_gast(tree)) == ast.dump(expected)
    assert gast.dump(to_gast(tree)) == gast.dump(gast.ast_to_gast(expected))


def test_one_name_can_be_both_a_parameter_and_a_use_of_it():
    shared = gast.Name("a", gast.Load(), name("int"), None)
    back = from_gast(gast.FunctionDef("f", gast.arguments([shared]), [gast.Return(shared)]))
    assert ast.unparse(ast.fix_missing_locations(back)) == "def f(a: int):\n    return a"


def test_a_constant_keeps_its_value():
    value = (1, (2,))
    assert from_gast(to_gast(ast.Constant(value))).value is value


def test_a_cyclic_tree_does_not_hang():
    node = gast.UnaryOp(gast.Not(), None)
    node.operand = node
    assert to_gast(node) is node
    back = from_gast(node)
    assert back.operand is back


def test_an_unknown_node_is_refused_at_the_nearest_user_code():
    class Hole(ast.expr):
        pass

    tree = marked("x = 1\ny = f(2)")
    tree.body[1].value.args = [Hole()]
    with pytest.raises(ConversionError) as caught:
        to_gast(tree)
    assert str(caught.value).startswith(
        'gast has no node for Hole\n  File "user.py", line 2, in f\n    y = f(2)\n        ^^^^\nhint: '
    )
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "node, message",
    [
        (gast.Print(None, [], True), "no node for gast's Print"),
        (gast.Expr(name("a", gast.Param)), "outside a parameter list"),
        (gast.arguments([gast.Tuple([], gast.Store())]), "a parameter must be a name, not a Tuple"),
        (gast.ExceptHandler(None, gast.Tuple([], gast.Store()), []), "must be bound to a name"),
        (gast.Name("a", gast.Store(), name("int"), None), "`annotation` of gast's Name"),
    ],
)
def test_what_python_cannot_express_is_refused(node, message):
    with pytest.raises(ConversionError, match=message):
        from_gast(node)


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="this version has all of gast's fields")
def test_newer_syntax_is_refused_rather_than_dropped():
    generic = gast.ClassDef("C", [], [], [gast.Pass()], [], [gast.TypeVar("T", None, name("int"))])
    with pytest.raises(ConversionError, match="`type_params`|`default_value`"):
        from_gast(generic)


def test_plain_trees_never_import_gast():
    program = (
        "import ast, sys\n"
        "from errwrap.compiler.dialects import from_gast, is_gast\n"
        "tree = ast.parse('a')\n"
        "print(is_gast(tree), from_gast(tree) is tree, 'gast' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False True False\n"
