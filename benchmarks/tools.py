"""errwrap and its peers, each set up to convert a function with one visitor."""

import ast
import inspect
import textwrap


class Empty(ast.NodeTransformer):
    pass


class LogReturns(ast.NodeTransformer):
    def visit_Return(self, node):
        return ast.Return(ast.Call(ast.Name("log", ast.Load()), [node.value or ast.Constant(None)], []))


def errwrap(visitor=Empty):
    from errwrap import convert

    return convert(passes=[visitor])


def malt(visitor=Empty):
    import importlib.util  # noqa: F401  malt uses it without importing it.

    from malt.pyct.transpiler import PyToPy

    class Transpiler(PyToPy):
        def get_caching_key(self, ctx):
            return 0

        def get_extra_locals(self):
            return {}

        def transform_ast(self, node, ctx):
            return visitor().visit(node)

    transpiler = Transpiler()
    return lambda function: transpiler.transform_function(function, None)[0]


def errwrap_changing():
    return errwrap(LogReturns)


def malt_changing():
    return malt(LogReturns)


def typeguard():
    from typeguard import typechecked

    return typechecked


def recipe():
    """The usual hand-made way. It checks nothing, and loses closures, line numbers and columns."""

    def convert(function):
        tree = Empty().visit(ast.parse(textwrap.dedent(inspect.getsource(function))))
        return compile(tree, function.__code__.co_filename, "exec")

    return convert
