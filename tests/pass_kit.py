"""Modules made from text, and passes written as carelessly as third parties write them."""

import ast
import copy
import importlib.util
import itertools
import pickle
import textwrap
import traceback

import pytest

import errwrap

_numbers = itertools.count()


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    # Not through the loader, whose .pyc would hide an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def load(folder, text):
    """A module with this text: bytes as they are, or a string without its margin and first newline."""
    path = folder / f"sample{next(_numbers)}.py"
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
    return import_file(path)


def failure(function, *arguments):
    """The exception's type, and the file, function and span of each frame below the caller's."""
    with pytest.raises(Exception) as caught:
        function(*arguments)
    frames = traceback.extract_tb(caught.value.__traceback__)[1:]
    return caught.type, [(f.filename, f.name, f.lineno, f.end_lineno, f.colno, f.end_colno) for f in frames]


def tree_after(function, *passes, **options):
    trees = []
    errwrap.convert(function, passes=[*passes, lambda node, ctx: trees.append(node) or node], **options)
    return trees[0]


def snippet(text):
    return ast.parse(text, mode="eval").body


def touch(node, ctx):
    """Changes nothing that shows, but makes errwrap compile the tree."""
    if isinstance(node, ast.Lambda):
        node.body = ast.IfExp(ast.Constant(True), node.body, ast.Constant(None))
    else:
        node.body.append(ast.Pass())
    return node


def rebuild(node, ctx=None):
    if isinstance(node, list):
        return [rebuild(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    return type(node)(**{field: rebuild(value) for field, value in ast.iter_fields(node)})


def reparse(node, ctx):
    statement = ast.parse(ast.unparse(node)).body[0]
    return statement.value if isinstance(node, ast.Lambda) else statement


class RebuildEach(ast.NodeTransformer):
    def visit(self, node):
        self.generic_visit(node)
        return type(node)(**dict(ast.iter_fields(node)))


class CopyLocations(RebuildEach):
    def visit(self, node):
        return ast.copy_location(super().visit(node), node)


#: Each makes the whole tree anew, and keeps its meaning.
COPIERS = {
    "constructors": rebuild,
    "fix_missing_locations": lambda node, ctx: ast.fix_missing_locations(rebuild(node)),
    "unparse and parse": reparse,
    "visitor": RebuildEach,
    "copy_location": CopyLocations(),
    "deepcopy": lambda node, ctx: copy.deepcopy(node),
    "pickle": lambda node, ctx: pickle.loads(pickle.dumps(node)),
    "increment_lineno": lambda node, ctx: ast.increment_lineno(node, 40),
    "gast": errwrap.gast_pass(ast.NodeTransformer),
}


class Replace(ast.NodeTransformer):
    """Replaces one constant with another."""

    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit_Constant(self, node):
        return ast.Constant(self.new) if node.value == self.old else node
