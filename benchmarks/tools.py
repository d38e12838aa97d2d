"""errwrap and its peers, each set up to convert a function with one visitor that changes nothing."""

import ast
import inspect
import textwrap


class Empty(ast.NodeTransformer):
    pass


def errwrap():
    from errwrap import convert

    return convert(passes=[Empty])


def malt():
    import importlib.util  # noqa: F401  malt uses it without importing it.

    from malt.pyct.transpiler import PyToPy

    class Transpiler(PyToPy):
        def get_caching_key(self, ctx):
            return 0

        def get_extra_locals(self):
            return {}

        def transform_ast(self, node, ctx):
            return Empty().visit(node)

    transpiler = Transpiler()
    return lambda function: transpiler.transform_function(function, None)[0]


def typeguard():
    from typeguard import typechecked

    return typechecked


def recipe():
    """The usual hand-made way. It checks nothing, and loses closures, line numbers and columns."""

    def convert(function):
        tree = Empty().visit(ast.parse(textwrap.dedent(inspect.getsource(function))))
        return compile(tree, function.__code__.co_filename, "exec")

    return convert
