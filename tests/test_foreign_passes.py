"""Published transformations and analyses, unmodified."""

import ast

import beniget
import gast
import pytest
import typeguard
from _pytest.assertion.rewrite import rewrite_asserts
from pass_kit import failure, load
from typeguard._transformer import TypeguardTransformer

import errwrap


def check_types(node, ctx):
    """typeguard works on a module, and leaves the imports that a target needs inside that function."""
    return TypeguardTransformer([node.name]).visit(ast.Module([node], []))


def explain_asserts(node, ctx):
    module = ast.Module([node], [])
    rewrite_asserts(module, b"")
    node.body[:0] = module.body[:-1]
    return node


def lines_in(module, function, *arguments):
    kind, frames = failure(function, *arguments)
    return kind, [(name, line) for filename, name, line, *_ in frames if filename == module.__file__]


def test_typeguard(tmp_path):
    text = '''
        # The function is not on the first line.
        def f(x: int, y) -> float:
            """Doc."""
            z: int = y
            if z == 1:
                return "text"
            return x / z
    '''
    module = load(tmp_path, text)
    new = errwrap.convert(module.f, passes=[check_types])
    assert (new(1, 2), new.__doc__) == (0.5, "Doc.")
    for arguments, line in [(("a", 2), 2), ((1, "b"), 4), ((1, 1), 6)]:
        assert lines_in(module, new, *arguments) == (typeguard.TypeCheckError, [("f", line)])
    assert failure(new, 1, 0) == failure(module.f, 1, 0)


def test_pytests_rewriter(tmp_path):
    module = load(
        tmp_path, "def f(x):\n    'Doc.'\n    y = 1\n    assert y + 4 / x == 3, 'why'\n    return y"
    )
    new = errwrap.convert(module.f, passes=[explain_asserts])
    assert (new(2), new.__doc__) == (1, "Doc.")
    with pytest.raises(AssertionError, match=r"why\nassert \(1 \+ \(4 / 1\)\) == 3"):
        new(1)
    assert lines_in(module, new, 1) == lines_in(module, module.f, 1)
    assert failure(new, 0) == failure(module.f, 0)


def test_beniget(tmp_path):
    def unused(node, ctx):
        chains = beniget.DefUseChains()
        chains.visit(gast.Module([node], []))
        for definition in chains.locals[node]:
            if not definition.users():
                ctx.error(definition.node, f"{definition.name()} is never used")
        return node

    module = load(tmp_path, "def f(a, spare):\n    b, c = a\n    return b\ndef g(a):\n    return 1 / a")
    passes = [errwrap.gast_pass(beniget.Ancestors), errwrap.gast_pass(unused)]
    with pytest.raises(errwrap.UnsupportedError) as caught:
        errwrap.convert(module.f, passes=passes)
    found = [
        (message, where.lines[0][where.start : where.end]) for message, where, _ in caught.value.findings
    ]
    assert found == [("spare is never used", "spare"), ("c is never used", "c")]
    assert failure(errwrap.convert(module.g, passes=passes), 0) == failure(module.g, 0)
