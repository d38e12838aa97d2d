"""Walks and copies of `ast` trees. None recurses, so depth is no limit."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, TypeVar

NodeT = TypeVar("NodeT", bound=ast.AST)

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
DEFS = (ast.FunctionDef, ast.AsyncFunctionDef)
FUNCTIONS = (*DEFS, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

#: `ast.parse` shares one object of each of these classes among all trees.
SINGLETONS = (ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop)

# Fields that hold a scalar or a singleton in every class that has them.
_LEAF_FIELDS = frozenset(
    "arg asname attr conversion ctx id is_async is_lazy kind level module op rest simple str tag "
    "type_comment".split()
)


class _BranchFields(dict[type, tuple[str, ...]]):
    def __missing__(self, kind: type[ast.AST]) -> tuple[str, ...]:
        leaves = _LEAF_FIELDS | ({"value"} if issubclass(kind, ast.Constant | ast.MatchSingleton) else set())
        if kind.__name__ != "TypeAlias":
            leaves |= {"name"}
        fields = self[kind] = tuple(field for field in kind._fields if field not in leaves)
        return fields


#: For each node class, the fields that may hold a node or a list.
BRANCH_FIELDS = _BranchFields()


def children(node: ast.AST) -> list[ast.AST]:
    """The nodes directly below `node`, in field order, without the shared singletons."""
    found: list[ast.AST] = []
    state = node.__dict__
    for field in BRANCH_FIELDS[type(node)]:
        value = state.get(field)
        if type(value) is list:
            if field != "ops":
                found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(*roots: ast.AST) -> Iterator[ast.AST]:
    """Every node of the trees, parents first and in field order."""
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(children(node))


def copy_node(node: NodeT, **changes: Any) -> NodeT:
    """A copy with the same origin and children, and lists of its own."""
    copy = type(node).__new__(type(node))
    state = copy.__dict__
    state.update(node.__dict__)
    for field in BRANCH_FIELDS[type(node)]:
        if type(state.get(field)) is list:
            state[field] = state[field][:]
    state.update(changes)
    return copy


def copy_tree(root: NodeT) -> NodeT:
    """Like `copy.deepcopy`, for a tree of any depth."""
    top = copy_node(root)
    stack: list[ast.AST] = [top]
    while stack:
        node = stack.pop()
        state = node.__dict__
        for field in BRANCH_FIELDS[type(node)]:
            value = state.get(field)
            if type(value) is list:
                for index, item in enumerate(value):
                    if isinstance(item, ast.AST) and field != "ops":
                        value[index] = item = copy_node(item)
                        stack.append(item)
            elif isinstance(value, ast.AST):
                state[field] = value = copy_node(value)
                stack.append(value)
    return top


def is_docstring(statement: ast.AST) -> bool:
    return (
        isinstance(statement, ast.Expr)
        and isinstance(value := statement.__dict__.get("value"), ast.Constant)
        and isinstance(value.__dict__.get("value"), str)
    )


def body_start(body: list[ast.stmt]) -> int:
    """The index of the first statement after the docstring."""
    return 1 if body and is_docstring(body[0]) else 0


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    listed = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs]
    return [parameter for parameter in (*listed, arguments.kwarg) if parameter is not None]


def plain_arguments(*names: str) -> ast.arguments:
    """A parameter list with only the given plain parameters."""
    plain = [ast.arg(name) for name in names]
    return ast.arguments(posonlyargs=[], args=plain, kwonlyargs=[], kw_defaults=[], defaults=[])


def name_of(definition: ast.AST) -> str:
    """The name that a definition's code object has."""
    return getattr(definition, "name", "<lambda>")


def first_line(definition: Function | ast.ClassDef) -> int:
    """The `co_firstlineno` of a definition: the line of its first decorator, if it has one."""
    decorators = getattr(definition, "decorator_list", None)
    return int(decorators[0].lineno) if decorators else definition.lineno


def mangled(name: str, class_name: str | None) -> str:
    """`name` as the compiler spells it inside a class."""
    stem = (class_name or "").lstrip("_")
    return f"_{stem}{name}" if stem and name.startswith("__") and not name.endswith("__") else name
