import ast
import math
import os
import random
import sys
import sysconfig
from pathlib import Path

import pytest

from errwrap.compiler.printer import render
from errwrap.trees import walk


def since(minor, *values):
    skip = pytest.mark.skipif(sys.version_info < (3, minor), reason=f"syntax of Python 3.{minor}")
    return [pytest.param(value, marks=skip) for value in values]


def shape(tree):
    """What `ast.dump` shows, for a tree of any depth."""

    def outline(value):
        if isinstance(value, list):
            return [outline(item) for item in value]
        return type(value) if isinstance(value, ast.AST) else (type(value), value)

    return [(type(node), [outline(value) for _, value in ast.iter_fields(node)]) for node in walk(tree)]


def line_starters(tree):
    """Each node that starts a line, with a node whose `lineno` is that line."""
    for node in walk(tree):
        if isinstance(node, ast.stmt | ast.ExceptHandler):
            yield node, node
        elif isinstance(node, ast.match_case):
            yield node, node.pattern
        for decorator in getattr(node, "decorator_list", ()):
            yield decorator, decorator


def check_round_trip(tree):
    text, starts = render(tree)
    again = ast.parse(text)
    assert shape(again) == shape(tree)
    pairs = zip(line_starters(tree), line_starters(again), strict=True)
    assert starts == {printed.lineno: node for (node, _), (_, printed) in pairs}
    assert not text.startswith("\n") or not tree.body
    assert "\n\n\n" not in text
    return text


def evaluate(node, **names):
    return eval(render(node)[0], names)


@pytest.mark.parametrize(
    "source",
    [
        "x = a + b * c - (d - e)",
        "x = (a + b) * -c ** -d",
        "x = (a ** b) ** c ** d, (-a) ** b",
        "x = not a and (b or c) and not (d and e)",
        "x = (a < b) < c is not (not d)",
        "x = (a if b else c) if (d if e else f) else g if h else lambda: i",
        "x = (lambda a, /, b=1, *c, d, e=2, **f: (a, b))()",
        "a, (b, *c) = d = (e,)",
        "a += yield b, c",
        "x = (yield), (yield from a), await b, (await c).d, await (e + f)",
        "x = ''.join(a for a, b in c if (d if e else f))",
        "x = f((a for a in b), *(c or d), e=1, **g)",
        "x = (1).real, 1.5.real, (a + b)[0], ..., (), u'a', b'b', 1e309, 2j",
        "x = a[1:2, 3], a[1:2,], a[()], a[::2], a[*b, c], a[(b := 1)]",
        "x = {**(a or b), c: d}, {a: b async for a in (c if d else e)}",
        "(a): int = 1",
        "del (a, b), c",
        "if a := b:\n    pass\nelif (c := d) > 1:\n    pass\nelse:\n    pass",
        "while (a, b):\n    break\nelse:\n    pass",
        "async for a, b in c:\n    continue\nelse:\n    pass",
        "with ((a, b)):\n    pass",
        "async with (a, b) as c, d:\n    pass",
        "try:\n    a\nexcept* (B, C) as d:\n    e\nelse:\n    f\nfinally:\n    g",
        "try:\n    a\nexcept:\n    raise b from c",
        "from ..a import b as c, d",
        "a\n\n@b\n@c(d)\nclass E(F, g=h):\n    async def i(*j: *k) -> l:\n        return m, n\n\no",
        'class A:\n    """One.\n\n    Two.\n    """\n    b = 1',
        "'one\\n\\n\\ntwo'",
        "match a:\n    case [1, -2 + 3j, *_] | None if b:\n        c\n    case {'d': E.f, **g}:\n        h",
        "match a:\n    case B(c, d=(1 | 2) | (3 as e) as f):\n        g\n    case _:\n        h",
        "x = f'{a!r:>{b}} {{c}}\\n', f'{ {a}}', f'{(lambda: a)}', f'{(a := 1)}', f''",
        'x = f"{a[\'b\']} \\"c\\"", f"it\'s {a if b else c}"',
        *since(
            12,
            "type A[B: int, *C, **D] = list[B]",
            "class A[B](C):\n    def d[E: (F, G)]():\n        h",
            "x = f\"{'\\n'.join(a)}\"",
        ),
        *since(13, "def a[B = int, *C = *D, **E = [F]]():\n    g"),
        *since(14, "x = t'{a+b!r:>{c}} {{d}}', t''"),
        *since(
            15,
            "lazy import a\nlazy from b import c",
            "x = [*a for a in b], {*a for a in b}, {**a for a in b}, (*a for a in b)",
        ),
    ],
)
def test_tidy_source_is_printed_as_written(source):
    assert check_round_trip(ast.parse(source)) == source + "\n"


@pytest.mark.parametrize(
    "source",
    [
        "f'{a = }{b=:>3}{c:}'",
        "f'''{f\"\"\"{f'{\"a\"}'}\"\"\"}'''",
        "f'''{\"\"\"a\nb\"\"\"}'''",
        "f'''{\"'\"}{b'\"'}\"'''",
        "f'{a if b else (lambda: c)}'",
        "f'{a:\\n}\\N{BULLET}\\\\{b}\\ud800'",
        "f'{\"\u00a0\"}'",
        "0x" + "f" * 5000,
        "'ends with a quote\"'",
        *since(14, "t'{ a = }{(lambda: b)}{ {c} }'", "t'''{a +\n b}'''\nc"),
    ],
    ids=lambda source: ascii(source[:40]),
)
def test_awkward_literals_round_trip(source):
    check_round_trip(ast.parse(source))


def test_a_negative_constant_binds_like_a_sign():
    assert evaluate(ast.BinOp(ast.Constant(-1), ast.Pow(), ast.Constant(2))) == 1
    assert evaluate(ast.Attribute(ast.Constant(-1.5), "imag")).hex() == "0x0.0p+0"


@pytest.mark.parametrize(
    "value", [(), (1,), ((..., -math.inf), "inf"), frozenset({1, 2}), frozenset(), 1 - 2j, math.nan, -0.0]
)
def test_constants_that_only_a_pass_can_make(value):
    assert repr(evaluate(ast.Constant(value))) == repr(value)


def test_a_live_object_is_described_in_valid_text():
    assert evaluate(ast.Constant(sys)) == "<module object>"


def test_an_empty_set_is_not_a_dict():
    assert evaluate(ast.Set([])) == set()


@pytest.mark.parametrize("text", ["\\", "\0", "'''\"\"\"", "\n", b"\xff"])
def test_any_string_can_be_put_in_an_f_string(text):
    spec = ast.JoinedStr([ast.Constant("{>"), ast.FormattedValue(ast.Name("width"), -1, None)])
    node = ast.JoinedStr([ast.Constant("{"), ast.FormattedValue(ast.Constant(text), ord("r"), spec)])
    assert evaluate(node, width=20) == "{" + repr(text).rjust(20, "{")


@pytest.mark.parametrize("source", since(14, "t'{old + 1}'"))
def test_an_edit_inside_a_t_string_is_shown(source):
    tree = ast.parse(source, mode="eval")
    tree.body.values[0].value.left.id = "new"
    assert render(tree)[0] == "t'{new + 1}'\n"


def test_an_expression_is_mapped_from_line_one():
    tree = ast.parse("lambda a: a + 1", mode="eval")
    assert render(tree.body) == render(tree) == ("lambda a: a + 1\n", {1: tree.body})


def test_a_definition_can_be_the_root():
    node = ast.parse("@a\ndef b(): c").body[0]
    assert render(node) == ("@a\ndef b():\n    c\n", {1: node.decorator_list[0], 2: node, 3: node.body[0]})


def test_long_chains():
    check_round_trip(ast.parse("if a: b\n" + "elif c: d\n" * 800))
    check_round_trip(ast.parse("a" + " + b" * 800))
    check_round_trip(ast.parse("a if b else " * 800 + "c"))


def test_nodes_without_positions_or_optional_fields():
    call = ast.Expr(ast.Call(ast.Name("f")))
    branch = ast.If(ast.Name("b"), [ast.Return()])
    body = [ast.ImportFrom("m", [ast.alias("n")]), ast.If(ast.Tuple(), [call], [branch]), ast.ClassDef("C")]
    function = ast.FunctionDef("g", ast.arguments(), body)
    before = ast.dump(function)
    text, starts = render(function)
    assert text == (
        "def g():\n    from m import n\n    if ():\n        f()\n    elif b:\n        return\n\n"
        "    class C:\n        pass\n"
    )
    assert (starts[1], starts[4], starts[5]) == (function, call, branch)
    assert ast.dump(function) == before


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_the_standard_library_round_trips():
    root = Path(sysconfig.get_path("stdlib"))
    paths = sorted(path for path in root.rglob("*.py") if "site-packages" not in path.parts)
    if os.environ.get("ERRWRAP_FULL_STDLIB") != "1":
        paths = random.Random(0).sample(paths, 40)
    passed, failed = 0, []
    for path in paths:
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):  # Python's own tests include broken files.
            continue
        try:
            check_round_trip(tree)
            passed += 1
        except Exception as error:
            failed.append(f"{path}: {type(error).__name__}")
    print(f"{passed} files round-tripped")
    assert not failed, "\n".join(failed)
    assert passed > len(paths) * 0.8
