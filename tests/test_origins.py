"""Whose each node is, and where the nodes that passes make are located."""

import ast
import copy
import operator
import sys

import pytest
from pass_kit import COPIERS, failure, load, rebuild, snippet, tree_after

import errwrap
from errwrap.trees import walk

PROGRAM = '''
def f(n, *rest, key=None):
    """Doc."""
    total = 0
    total += 1
    total += 1
    def inner(a):
        "Inner."
        return 1 / (a - 1)
    class Box:
        def get(self):
            return [1 / (x - 2) for x in (n,)]
    for index, item in enumerate([n]):
        if item == 3:
            raise ValueError(f"{item!r:>{index}}")
        elif item == 4:
            missing
    try:
        inner(n), Box().get()
    except KeyError as error:
        pass
    match n:
        case 5 | None:
            with key as held, key:
                del held
    return {**{}, "k": (lambda b: (n
        .bit_length()) / b)(n - 6)}, inner.__doc__, total
'''


def located(tree, source):
    """For the text of each node that a pass made, the user's text at which it is."""
    found = {}
    for node in walk(tree):
        origin = errwrap.origin_of(node)
        if origin.generated_by and isinstance(node, ast.expr | ast.stmt):
            found[ast.unparse(node).split("\n")[0]] = ast.get_source_segment(source, origin).split("\n")[0]
    return found


@pytest.fixture
def where(tmp_path):
    def run(body, *passes):
        source = f"def f(a, b):\n    {body}\n"
        return located(tree_after(load(tmp_path, source).f, *passes), source)

    return run


def call(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def on(kind, replace):
    """The same rewrite as a visitor, and as a callable that shows errwrap nothing of how it works."""
    visitor = type("Rewrite", (ast.NodeTransformer,), {})
    setattr(visitor, f"visit_{kind}", lambda self, node: replace(self.generic_visit(node)))
    return pytest.mark.parametrize(
        "rewrite",
        [
            visitor,
            lambda node, ctx: visitor().visit(node),
            lambda node, ctx: ast.fix_missing_locations(visitor().visit(node)),
        ],
        ids=["visitor", "callable", "fix_missing_locations"],
    )


def test_every_user_node_has_its_own_position(tmp_path):
    module = load(tmp_path, PROGRAM)
    tree, _ = errwrap.parse(module.f)
    plain = ast.parse(PROGRAM.lstrip()).body[0]
    for node, same in zip(walk(copy.deepcopy(tree)), walk(plain), strict=True):
        origin = errwrap.origin_of(node)
        assert (origin.filename, origin.generated_by) == (module.__file__, None)
        assert all(getattr(origin, name) == getattr(same, name) for name in same._attributes)
    functions = {errwrap.origin_of(node).function for node in walk(tree)}
    assert functions == {"f", "inner", "Box", "get", "<lambda>"}
    assert errwrap.origin_of(snippet("a + b").op) is errwrap.origin_of(snippet("a").ctx) is None


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copied_tree_fails_where_the_original_does(tmp_path, copier):
    f = load(tmp_path, PROGRAM).f
    new = errwrap.convert(f, passes=[COPIERS[copier]] * 2)
    assert (new(7), new.__doc__) == (f(7), "Doc.")
    for n in range(1, 7):
        assert failure(new, n) == failure(f, n)


def test_text_that_is_edited_and_parsed_again_keeps_its_lines(tmp_path):
    def edit(node, ctx):
        text = ast.unparse(node).replace("    total = 0", "    pass\n    int()\n    total = int()")
        return ast.parse(text.replace("    try:", "    int()\n    try:").replace("'k'", "str('k')"))

    f = load(tmp_path, PROGRAM).f
    new = errwrap.convert(f, passes=[edit])
    for n in range(1, 7):
        assert failure(new, n) == failure(f, n)


@on("BinOp", lambda node: call("add", call("check", node.left), call("check", node.right)))
def test_replaced_node_then_held_node(where, rewrite):
    found = where("return 1, a + b", rewrite)
    assert found["add(check(a), check(b))"] == found["add"] == "a + b"
    assert (found["check(a)"], found["check(b)"]) == ("a", "b")


@on("Attribute", lambda node: call("get", node.value, ast.Constant(node.attr)))
def test_each_link_of_a_chain(where, rewrite):
    found = where("return a.x.y", rewrite)
    assert (found["get(a, 'x')"], found["get(get(a, 'x'), 'y')"]) == ("a.x", "a.x.y")


@on("Call", lambda node: call("run", node.func, ast.List(node.args, ast.Load())))
def test_nested_calls(where, rewrite):
    found = where("return a(b(1), 2)", rewrite)
    assert (found["run(b, [1])"], found["run(a, [run(b, [1]), 2])"]) == ("b(1)", "a(b(1), 2)")


@pytest.mark.parametrize("copier", ["deepcopy", "constructors", "unparse and parse"])
def test_rewrites_within_rewrites_by_a_pass_that_tells_nothing(where, copier):
    class Operations(ast.NodeTransformer):
        def visit_Call(self, node):
            return call("run", self.visit(node.func), *map(self.visit, node.args))

        def visit_Attribute(self, node):
            return call("get", self.visit(node.value), ast.Constant(node.attr))

    found = where("return a.x(b.y)", lambda node, ctx: COPIERS[copier](Operations().visit(node), ctx))
    assert (found["get(a, 'x')"], found["get(b, 'y')"]) == ("a.x", "b.y")
    assert found["run(get(a, 'x'), get(b, 'y'))"] == "a.x(b.y)"


def test_copies_in_temporaries_stay_at_their_own_text(where):
    def flatten(node, ctx):
        node.body[:0] = ast.parse("t = a - b; u = 1 / t; v = u * u").body
        node.body[-1].value = snippet("v")
        return node

    found = where("return (1 / (a - b)) ** 2", flatten)
    assert (found["a - b"], found["1 / t"]) == ("a - b", "1 / (a - b)")
    assert found["u * u"].startswith("return")


@on("Constant", lambda node: snippet("\n\nload(0)"))
def test_a_snippet_that_holds_nothing_is_at_what_it_replaced(where, rewrite):
    assert set(where("return a, b, 12", rewrite).values()) == {"12"}


def if_to_call(node):
    then, orelse = ast.parse("def then(): pass\ndef orelse(): pass").body
    then.body = node.body
    return [then, orelse, ast.Expr(call("cond", node.test, snippet("then"), snippet("orelse")))]


@on("If", if_to_call)
def test_all_that_replaces_a_statement_is_at_it(where, rewrite):
    assert set(where("b()\n    if a > 0:\n        b()\n    b()", rewrite).values()) == {"if a > 0:"}


@on("AugAssign", lambda node: ast.Assign([node.target], call("iadd", snippet(node.target.id), node.value)))
def test_a_statement_of_another_kind(where, rewrite):
    assert where("a += b", rewrite)["a = iadd(a, b)"] == "a += b"


def thunk(body):
    node = snippet("lambda: 0")
    node.body = body
    return node


@on("BoolOp", lambda node: call("both", *(thunk(call("truth", value)) for value in node.values)))
def test_thunks(where, rewrite):
    found = where("return a and b", rewrite)
    assert (found["truth(a)"], found["lambda: truth(b)"], found["both"]) == ("a", "b", "a and b")


@on("BinOp", lambda node: snippet(f"log({ast.unparse(node)})"))
def test_user_code_that_went_through_text(where, rewrite):
    found = where("return a(b.x) + b[0]", rewrite)
    assert [found[text] for text in ("a(b.x)", "b.x", "b[0]", "log")] == [
        "a(b.x)",
        "b.x",
        "b[0]",
        "a(b.x) + b[0]",
    ]


def test_hoisted_calls_stay_at_their_own_text(where):
    def hoist(node, ctx):
        outer = node.body[0].value
        inner = outer.args[0]
        first = ast.Assign([ast.Name("t", ast.Store())], ast.Call(inner.func, inner.args, []))
        node.body = [first, ast.Return(ast.Call(outer.func, [snippet("t")], []))]
        return node

    found = where("return a(b(1))", hoist)
    assert (found["b(1)"], found["a(t)"]) == ("b(1)", "a(b(1))")


def test_what_holds_several_statements_spans_them_and_what_holds_none_is_at_its_parent(tmp_path):
    def guard(node, ctx):
        node.body[1:3] = [ast.Try(node.body[1:3], [], [], ast.parse("leave()").body)]
        node.body[:0] = ast.parse("enter()").body
        return node

    tree = tree_after(load(tmp_path, "\n#\ndef f(a):\n    a()\n    a()\n    a()\n    a()\n").f, guard)
    lines = [
        (node.lineno, node.end_lineno) for node in (tree.body[0], tree.body[2], tree.body[2].finalbody[0])
    ]
    assert lines == [(2, 6), (4, 5), (4, 5)]


def test_copy_location_and_place_are_believed(where):
    def insert(node, ctx):
        last = node.body[-1]
        node.body[:0] = [
            ast.copy_location(ast.Expr(call("one")), last),
            ctx.place(ast.Expr(call("two")), last),
        ]
        return node

    assert set(where("a()\n    return b", insert).values()) == {"return b"}


def test_a_snippets_position_is_not_believed_when_it_fits_by_chance(where):
    def insert(node, ctx):
        node.body[:0] = ast.parse("if 1:\n    x()\n    y()").body
        return node

    assert set(where("a()\n    b()\n    pass", insert).values()) == {"def f(a, b):"}


def test_one_snippet_object_serves_many_places_and_functions(tmp_path):
    (probe,) = ast.parse("log(1)").body
    before = ast.dump(probe, include_attributes=True)

    class Probe(ast.NodeTransformer):
        def visit_Assign(self, node):
            return [probe, node]

    class Increment(ast.NodeTransformer):
        def visit_Constant(self, node):
            node.value += 1
            return node

    lines = []
    runtime = {"log": lambda n: lines.append((n, sys._getframe(1).f_lineno))}
    module = load(tmp_path, "def f(log):\n a = log\n if a:\n  b = a\n c = a\ndef g(x):\n a = x\n")
    for function in (module.f, module.g):
        errwrap.convert(function, passes=[Probe, Increment], runtime=runtime)(True)
    assert lines == [(2, 2), (2, 4), (2, 5), (2, 7)]
    assert ast.dump(probe, include_attributes=True) == before


def test_each_node_names_the_pass_that_made_it(tmp_path):
    def first(node, ctx):
        node.body.insert(0, ast.Expr(call("one")))
        return node

    def second(node, ctx):
        node.body.insert(0, ast.Expr(call("two")))
        return node

    f = load(tmp_path, "def f(): return 1").f
    for passes in ([first, second, COPIERS["deepcopy"]], map(errwrap.gast_pass, [first, second])):
        makers = [errwrap.origin_of(node).generated_by for node in tree_after(f, *passes).body]
        assert makers == ["second", "first", None]


@pytest.mark.parametrize("copier", [None, rebuild])
def test_code_put_on_top_leaves_docstrings_in_place(tmp_path, copier):
    class Prepend(ast.NodeTransformer):
        def visit_FunctionDef(self, node):
            self.generic_visit(node)
            node.body.insert(0, ast.Pass())
            return copier(node) if copier else node

    new = errwrap.convert(load(tmp_path, PROGRAM).f, passes=[Prepend])
    assert (new.__doc__, new(7)[1]) == ("Doc.", "Inner.")


def test_code_spliced_from_a_converted_function_keeps_its_objects_and_lines(tmp_path):
    class Divide(errwrap.Converter):
        def visit_BinOp(self, node):
            return self.ctx.expression(
                "f(a, b)", f=self.ctx.bind(operator.truediv), a=node.left, b=node.right
            )

    module = load(tmp_path, "def half(x):\n    return 1 / x\ndef f(x):\n    return [half(x)]\n")
    half = errwrap.convert(module.half, passes=[Divide])

    class Inline(ast.NodeTransformer):
        def visit_Call(self, node):
            return errwrap.parse(half)[0].body[0].value

    new = errwrap.convert(module.f, passes=[Inline])
    assert new(2) == [0.5]
    assert failure(new, 0) == failure(module.f, 0)


def count_calls(job):
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += 1

    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        job()
    finally:
        sys.setprofile(previous)
    return count


@on("AugAssign", lambda node: [ast.Pass(), ast.Assign([node.target], snippet("x + 1"))])
def test_work_grows_with_the_size_and_no_faster(tmp_path, rewrite):
    small, large = (load(tmp_path, "def f(x):\n" + "    x += 1\n" * n + "    return x").f for n in (100, 400))
    work = [count_calls(lambda f=f: errwrap.convert(f, passes=[rewrite, rebuild])) for f in (small, large)]
    assert work[1] < 4.4 * work[0]
    assert errwrap.convert(large, passes=[rewrite])(0) == 400
