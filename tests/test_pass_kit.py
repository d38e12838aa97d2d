"""What a pass's author uses, and what they and their users are told when something is wrong."""

import ast
import functools
import inspect
import traceback
import types
import warnings

import gast
import pytest
from pass_kit import COPIERS, Replace, load, snippet, touch

import errwrap
from errwrap.compiler import running


def one():
    return 1


@pytest.fixture
def ctx():
    return errwrap.parse(one)[1]


def two(node, ctx):
    return Replace(1, 2).visit(node)


class WithSetting(errwrap.Converter):
    def __init__(self, value=2):
        self.value = value

    def visit_Constant(self, node):
        return self.ctx.expression("value", value=self.value)


class WithContext(Replace):
    def __init__(self, ctx):
        super().__init__(1, len(ctx.name) - 1)


def test_every_kind_of_pass():
    module = types.ModuleType("doubling")
    module.transform = two
    kinds = [two, module, functools.partial(two), Replace(1, 2), WithSetting, WithSetting(), WithContext]
    for a_pass in kinds + list(map(errwrap.gast_pass, kinds)):
        assert errwrap.convert(one, passes=[ast.NodeVisitor, a_pass])() == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"passes": two}, "write passes="),
        ({"passes": ["two"]}, "a str is not a pass"),
        ({"passes": [dict]}, "the class dict is not a pass"),
        ({"passes": [ast]}, "has no transform"),
        ({"runtime": [1]}, "runtime must map names"),
        ({"runtime": {"a.b": 1}}, "not an identifier"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        errwrap.convert(**options)


@pytest.mark.parametrize("wrap", [lambda p: p, errwrap.gast_pass])
def test_converter_knows_the_enclosing_scopes(tmp_path, wrap):
    seen = {}

    class Look(errwrap.Converter):
        def visit_Constant(self, node):
            seen[node.value] = [
                [getattr(s, "name", "lambda") for s in x] for x in (self.functions, self.classes)
            ]
            return node

    text = "def f():\n class C(g(1)):\n  def m(a=2):\n   return lambda: 3\n return 4"
    errwrap.convert(load(tmp_path, text).f, passes=[wrap(Look)])
    assert seen == {1: [["f"], []], 2: [["f"], ["C"]], 3: [["f", "m", "lambda"], ["C"]], 4: [["f"], []]}


@pytest.mark.parametrize(
    ("text", "parts", "expected"),
    [
        ("x = x + y", {"x": snippet("a.b"), "y": -1}, "a.b = a.b + -1"),
        ("for x in x: del x", {"x": snippet("(a, [b])")}, "for a, [b] in (a, [b]): del (a, [b])"),
        (
            "def f(p):\n global g\n body",
            {"f": "h", "p": ["a", "b"], "g": "k", "body": []},
            "def h(a, b): global k",
        ),
        ("lambda p: p2", {"p": ast.arg("a"), "p2": (None, b"", 1.5)}, "lambda a: (None, b'', 1.5)"),
        ("try: body\nfinally: body", {"body": []}, "try: pass\nfinally: pass"),
        (
            "f(items, z=1)",
            {"items": [*(c := snippet("g(a, *b, k=1)")).args, *c.keywords]},
            "f(a, *b, k=1, z=1)",
        ),
        ("o.name(x=x)", {"name": "m", "x": "v"}, "o.m(x=v)"),
        ("a * 2\na", {"a": snippet("p + q")}, "(p + q) * 2\np + q"),
        ("\n# Why.\n    if a:\n        '''s\n  t'''\n    ", {"a": True}, "if True: 's\\n  t'"),
        ("a\nb", {"a": gast.parse("p = 1").body, "b": gast.parse("q").body[0].value}, "p = 1\nq"),
    ],
)
def test_templates(ctx, text, parts, expected):
    statements = ctx.template(text, **parts)
    module = ast.fix_missing_locations(ast.Module(statements, []))
    assert ast.unparse(module) == ast.unparse(ast.parse(expected))
    compile(module, "", "exec")
    nodes = [node for node in ast.walk(module) if node._fields]
    assert len(set(nodes)) == len(nodes)


@pytest.mark.parametrize(
    ("text", "parts", "message"),
    [
        ("a", {"a": 1, "b": 2}, "does not use the part 'b'"),
        ("a", {"a": "os.getcwd()"}, "not an identifier"),
        ("a", {"a": "class"}, "not an identifier"),
        ("a", {"a": object()}, r"use ctx.bind\(\)"),
        ("f(a)", {"a": ast.Pass()}, "is a statement"),
        ("-a", {"a": [1, 2]}, "has 2 nodes"),
        ("def a(): pass", {"a": 1}, "takes a name"),
        (ast.Pass(), {}, "a template is text"),
    ],
)
def test_bad_templates(ctx, text, parts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ctx.template(text, **parts)


def test_a_template_is_parsed_once_and_its_parts_keep_their_origins(monkeypatch):
    node, ctx = errwrap.parse(one)
    part = node.body[0].value
    ctx.expression("[a, a]", a=0)
    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", None)
        made = ctx.expression("[a, a]", a=part)
    assert list(map(errwrap.origin_of, [made, *made.elts])) == [None, *[errwrap.origin_of(part)] * 2]


def test_fresh_and_bound_names_meet_no_other_and_stay_out_of_sight(tmp_path):
    text = """
        _t_1 = 1
        def outer(_t_2):
            def f(_t_3):
                import os as _t_4
                return _t_2, eval("_t_1"), _t_3, sorted(locals())
            return f
    """
    box = []

    def temporaries(node, ctx):
        for _ in range(3):
            node.body[:0] = ctx.template("t = box; t.append(t)", t=ctx.fresh(), box=ctx.bind(box))
        return node

    f = load(tmp_path, text).outer(2)
    assert errwrap.convert(errwrap.convert(f, passes=[temporaries]), passes=[temporaries])(3) == f(3)
    assert list(map(id, box)) == [id(box)] * 6


def test_a_bound_expression_works_in_another_function(ctx):
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError(name)

    value = Hostile()
    kept = ctx.bind(value)

    def use(node, ctx):
        node.body[0].value = ast.Tuple([ctx.bind(5), kept], ast.Load())
        return node

    assert errwrap.convert(one, passes=[use])() == (5, value)


class Negate(errwrap.Converter):
    def visit_Return(self, node):
        return self.ctx.template("return rt(value)", value=node.value)


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize(
    "text", ["def f(x):\n return x", "def f(rt):\n return rt", "rt = 3\ndef f(x):\n return rt"]
)
def test_runtime_names_are_for_generated_nodes_only(tmp_path, text, copier):
    passes = [COPIERS[copier], Negate, COPIERS[copier]]
    once = errwrap.convert(load(tmp_path, text).f, passes=passes, runtime={"rt": lambda n: -n})
    assert (once(3), errwrap.convert(once, passes=passes, runtime={"rt": str})(3)) == (-3, "-3")


def test_a_pass_may_point_the_users_name_at_a_runtime_object(tmp_path):
    def anew(node, ctx):
        node.body[0].value.func = ast.Name("abs", ast.Load())
        return node

    def in_place(node, ctx):
        node.body[0].value.func.id = "other"
        return node

    f = load(tmp_path, "def f(x):\n return abs(x)").f
    for a_pass in (anew, in_place):
        assert errwrap.convert(f, passes=[a_pass], runtime={"abs": str, "other": str})(-1) == "-1"


def test_the_users_variable_stays_theirs_in_generated_code(tmp_path):
    class Spell(errwrap.Converter):
        def visit_AugAssign(self, node):
            return self.ctx.template("x = rt(x, value)", x=node.target.id, value=node.value)

        def visit_If(self, node):
            helper, call = self.ctx.outline(self.generic_visit(node).body)
            node.body = [helper, *call]
            return node

    f = load(tmp_path, "def f():\n if 1:\n  rt = 2\n  rt += 3\n return rt").f
    assert errwrap.convert(f, passes=[Spell], runtime={"rt": pow})() == 8


def prepend(text):
    def prepending(node, ctx):
        node.body[:0] = ast.parse(text).body
        return node

    return prepending


@pytest.mark.parametrize("text", ["rt = 1", "g = lambda rt: rt"])
def test_generated_code_cannot_rebind_a_runtime_name(text):
    with pytest.raises(errwrap.PassError, match="the pass prepending .* name rt"):
        errwrap.convert(one, passes=[prepend(text)], runtime={"rt": 0})


def test_a_pass_may_add_parameters_defaults_and_decorators(tmp_path):
    def extend(node, ctx):
        node.args.args.append(ast.arg("c"))
        node.args.defaults.append(snippet("SIZE + 1"))
        node.args.kwonlyargs.insert(0, ast.arg("d"))
        node.args.kw_defaults.insert(0, ctx.bind(len))
        node.decorator_list += [snippet("tag('outer')"), snippet("tag('inner')")]
        node.name = "g"
        node.body = ctx.template("return a, b, c, d, k")
        return node

    def tag(text):
        return lambda function: vars(function).setdefault("tags", []).append(text) or function

    f = load(tmp_path, "SIZE = 2\ndef f(a, b=[], *, k=[]):\n    'Doc.'").f
    new = errwrap.convert(f, passes=[extend], runtime={"tag": tag})
    for g in (new, errwrap.convert(new, passes=[touch])):
        assert (g(0), g.tags, g.__name__, g.__doc__) == ((0, [], 3, len, []), ["inner", "outer"], "g", "Doc.")
        assert g(0)[1] is f.__defaults__[0] and g(0)[4] is f.__kwdefaults__["k"]


def test_a_renamed_parameter_keeps_its_default(tmp_path):
    def rename(node, ctx):
        for part in ast.walk(node):
            for field in ("id", "arg"):
                if getattr(part, field, None) in ("a", "b", "k"):
                    setattr(part, field, {"a": "b", "b": "a", "k": "z"}[getattr(part, field)])
        return node

    f = load(tmp_path, "class C:\n N = 1\n def f(a=N, b=N + 1, *, k=N + 2):\n  return a, b, k").C.f
    new = errwrap.convert(f, passes=[rename])
    assert (new(), str(inspect.signature(new))) == ((1, 2, 3), "(b=1, a=2, *, z=3)")


def test_an_added_default_cannot_use_a_closure_variable(tmp_path):
    def extend(node, ctx):
        node.args.args.append(ast.arg("c"))
        node.args.defaults.append(snippet("n"))
        return node

    f = load(tmp_path, "n = 'global'\nmake = lambda n: lambda: n").make(1)
    with pytest.raises(errwrap.PassError, match="extend uses the closure variable n"):
        errwrap.convert(f, passes=[extend])


def test_gast_passes_in_a_row_cross_once(monkeypatch):
    trees = []
    look = errwrap.gast_pass(lambda node, ctx: trees.append(node) or node)
    crossings = []
    monkeypatch.setattr(running, "from_gast", lambda node: crossings.append(0) or errwrap.from_gast(node))
    assert errwrap.convert(one, passes=[look, look, errwrap.gast_pass(WithSetting), look])() == 2
    assert trees[0] is trees[1] and len(crossings) == 1
    assert isinstance(trees[2].body[0].value, gast.Constant)


SAMPLE = "def f(x):\n    y = x\n    if y:\n        return x + 1\n"


class Crashes(ast.NodeTransformer):
    def visit_BinOp(self, node):
        return node.nothing


def crashes_in_a_loop(node, ctx):
    for part in ast.walk(node):
        if isinstance(part, ast.BinOp):
            raise KeyError("nothing")


def leaves(make):
    return type("Leaves", (ast.NodeTransformer,), {"visit_BinOp": lambda self, node: make(node)})


def cyclic(node):
    node.left = node.right = node
    return node


@pytest.mark.parametrize("wrap", [lambda p: p, errwrap.gast_pass])
@pytest.mark.parametrize(("a_pass", "cause"), [(Crashes, AttributeError), (crashes_in_a_loop, KeyError)])
def test_a_crash_names_the_pass_and_the_users_line(tmp_path, wrap, a_pass, cause):
    if wrap is errwrap.gast_pass and a_pass is crashes_in_a_loop:
        a_pass = functools.wraps(a_pass)(lambda node, ctx: crashes_in_a_loop(errwrap.from_gast(node), ctx))
    with pytest.raises(errwrap.PassError, match=f"the pass {a_pass.__name__} crashed with") as caught:
        errwrap.convert(load(tmp_path, SAMPLE).f, passes=[touch, wrap(a_pass), touch])
    assert str(caught.value).endswith("line 4, in f\n    return x + 1\n           ^^^^^")
    assert type(caught.value.__cause__) is cause


@pytest.mark.parametrize(
    "make",
    [
        lambda node: "text",
        lambda node: [node, node],
        lambda node: ast.Pass(),
        lambda node: ast.parse("x"),
        lambda node: ast.Constant(object()),
        lambda node: ast.Name("x", ast.Store()),
        lambda node: ast.Name(["x"], ast.Load()),
        lambda node: ast.Call(node.left, (node.right,), []),
        lambda node: ast.Call(node.left, [None], []),
        lambda node: ast.Call.__new__(ast.Call),
        lambda node: ast.Lambda.__new__(ast.Lambda),
        lambda node: ast.Await(node),
    ],
)
def test_an_invalid_tree_names_the_pass_and_the_users_line(tmp_path, make):
    with pytest.raises(errwrap.PassError, match="the pass Leaves left an invalid tree: (?s:.*)line 4, in f"):
        errwrap.convert(load(tmp_path, SAMPLE).f, passes=[touch, leaves(make), touch], runtime={"rt": 0})


@pytest.mark.parametrize("wrap", [lambda p: p, errwrap.gast_pass])
def test_blame_among_passes(tmp_path, wrap):
    f = load(tmp_path, SAMPLE).f
    for make in (cyclic, lambda node: ast.Constant(object())):
        with pytest.raises(errwrap.PassError, match="the pass Leaves left an invalid tree"):
            errwrap.convert(
                f, passes=[wrap(touch), wrap(leaves(make))] if make is not cyclic else [wrap(leaves(make))]
            )
    with pytest.raises(errwrap.PassError, match=r"<lambda> \(number 2 of 2\) returned nothing"):
        errwrap.convert(f, passes=[wrap(lambda node, ctx: node), wrap(lambda node, ctx: None)])


def test_a_pass_that_trips_over_an_invalid_tree_is_not_blamed(tmp_path):
    with pytest.raises(errwrap.PassError, match="the pass Leaves left an invalid tree"):
        errwrap.convert(
            load(tmp_path, SAMPLE).f, passes=[leaves(lambda node: 5), COPIERS["unparse and parse"]]
        )


class NoLists(errwrap.Converter):
    def visit_List(self, node):
        self.ctx.error(node, "lists are not supported", hint="use a tuple")
        return node


def test_one_error_shows_every_refusal(tmp_path):
    module = load(tmp_path, "def f():\n    a = 'é漢', [1]\n    return a, [2,\n        3], a\n")
    with pytest.raises(errwrap.UnsupportedError) as caught:
        errwrap.convert(module.f, passes=[NoLists, NoLists])
    error = caught.value
    assert str(error).replace(module.__file__, "m.py").split("\n") == [
        "lists are not supported",
        '  File "m.py", line 2, in f',
        "    a = 'é漢', [1]",
        "               ^^^",
        "hint: use a tuple",
        "",
        "lists are not supported",
        '  File "m.py", line 3, in f',
        "    return a, [2,",
        "              ^^^",
        "        3], a",
        "        ^^",
        "hint: use a tuple",
    ]
    assert (error.filename, error.lineno) == (module.__file__, 2)
    assert error.text[error.offset - 1 : error.end_offset - 1] == "[1]"
    assert [frame.filename for frame in traceback.extract_tb(error.__traceback__)] == [__file__]
    assert "".join(traceback.format_exception(error)).count("hint: use a tuple") == 2


def test_an_operator_is_refused_at_its_expression(tmp_path):
    class NoAdd(errwrap.Converter):
        def visit_Add(self, node):
            self.ctx.error(node, "no sums")
            return node

    with pytest.raises(errwrap.UnsupportedError, match="line 4"):
        errwrap.convert(load(tmp_path, SAMPLE).f, passes=[NoAdd])


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda node: node.body.clear(), "empty body"),
        (lambda node: node.body.append([ast.Pass()]), "such as a nested list"),
        (lambda node: node.body.append(ast.Break()), "'break' outside loop"),
        (lambda node: node.args.kwonlyargs.append(ast.arg("k")), "kw_defaults"),
        (lambda node: node.args.defaults.append(snippet("1")), "more positional defaults"),
        (lambda node: setattr(node, "name", 3), "identifier must be of type str"),
    ],
)
def test_an_invalid_definition_is_explained(edit, reason):
    with pytest.raises(errwrap.PassError, match=f"<lambda> left an invalid tree: .*{reason}"):
        errwrap.convert(one, passes=[lambda node, ctx: edit(node) or node, two])


def test_a_refusal_comes_before_the_crash_that_follows_from_it(tmp_path):
    with pytest.raises(errwrap.UnsupportedError, match="lists"):
        errwrap.convert(load(tmp_path, "f = lambda: [1 + 2]").f, passes=[NoLists, Crashes])


def test_warnings_are_at_the_users_line(tmp_path):
    def warn(node, ctx):
        ctx.warn(node.body[1], "slow", hint="hoist it")
        return node

    module = load(tmp_path, SAMPLE)
    with pytest.warns(errwrap.ConversionWarning, match="slow\nhint: hoist it") as caught:
        errwrap.convert(module.f, passes=[warn])
    assert [(warning.filename, warning.lineno) for warning in caught] == [(module.__file__, 3)]
    with warnings.catch_warnings(), pytest.raises(errwrap.ConversionWarning):
        warnings.filterwarnings("error", module=module.__name__)
        errwrap.convert(module.f, passes=[warn])


def test_the_listing_is_python_and_maps_to_the_users_lines(tmp_path):
    f = load(tmp_path, SAMPLE).f
    new = errwrap.convert(f, passes=[Negate], runtime={"rt": str})
    text, origins = errwrap.generated_source(new), errwrap.source_map(new)
    starts = {node.lineno for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)}
    assert starts <= origins.keys()
    lines = text.split("\n")
    found = {
        lines[line - 1].strip(): (origin.lineno, origin.generated_by) for line, origin in origins.items()
    }
    assert (found["y = x"], found["if y:"]) == ((2, None), (3, None))
    assert [value for line, value in found.items() if line.startswith("return rt(")] == [(4, "Negate")]
    with pytest.raises(TypeError, match="f is not converted"):
        errwrap.generated_source(f)
