"""Compiles one definition on its own, inside a shell that stands for its real surroundings."""

from __future__ import annotations
import __future__

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from errwrap.trees import Function, copy_node, copy_tree, parameters, plain_arguments

#: Code is compiled under this name, and gets the user's file name afterwards.
FILENAME = "<errwrap>"
FUTURE_FLAGS = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
#: CO_NESTED, CO_ITERABLE_COROUTINE and CO_METHOD say where a function stands, not what it holds.
SETTING_FLAGS = 0x10 | 0x100 | 0x8000000

_IGNORE: Any = ("ignore", None, Warning, re.compile(FILENAME), 0)
_AT_TOP: dict[str, Any] = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}


class Shell(NamedTuple):
    """All that a definition's bytecode depends on, apart from its own text."""

    free_variables: tuple[str, ...]
    #: The class whose name mangles private names.
    class_name: str | None
    first_line: int
    flags: int
    #: `name.f()` compiles otherwise when the module imports `name`.
    imported: tuple[str, ...] = ()
    #: If pytest has rewritten the module: the source, path and config that it did so with.
    pytest_arguments: tuple[bytes, str, object] | None = None

    def compile(self, definition: Function) -> CodeType:
        """The code of `definition`. Nothing runs."""
        statement = self._bare(definition)
        depth = 1
        # No name that the shell binds can be spelled in the definition, so none is captured.
        if self.class_name is not None:
            # Mangling ignores a class name's leading underscores.
            name = "_" * 20 + self.class_name
            statement = ast.ClassDef(name, [], [], [statement], [], **_AT_TOP)
            depth += 1
        if self.free_variables and (self.class_name is None or self.free_variables != ("__class__",)):
            arguments = plain_arguments()
            arguments.args = [ast.arg(name, **_AT_TOP) for name in self.free_variables]
            statement = ast.FunctionDef("<shell>", arguments, [statement], [], **_AT_TOP)
            depth += 1
        module = ast.Module([statement], [])
        if aliases := [ast.alias(name, **_AT_TOP) for name in self.imported]:
            module.body.insert(0, ast.Import(aliases, **_AT_TOP))
        code: CodeType = compile_quietly(self.as_pytest_does(module), self.flags)
        for _ in range(depth):
            code = next(nested_codes(code))
        return code

    def as_pytest_does(self, module: ast.Module) -> ast.Module:
        if self.pytest_arguments is not None:
            module = copy_tree(module)
            sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(module, *self.pytest_arguments)
        return module

    def _bare(self, definition: Function) -> ast.stmt:
        """Without defaults, annotations and type parameters, whose values the function has already."""
        arguments = _bare_arguments(definition.args)
        if isinstance(definition, ast.Lambda):
            return ast.Expr(copy_node(definition, args=arguments), **_AT_TOP)
        decorators = []
        if self.first_line != definition.lineno:  # `co_firstlineno` is the first decorator's line.
            line = self.first_line
            decorators = [ast.Constant(None, lineno=line, col_offset=0, end_lineno=line, end_col_offset=0)]
        return copy_node(
            definition, name="<root>", args=arguments, returns=None, type_params=[], decorator_list=decorators
        )


def class_in(qualname: str) -> str | None:
    """The innermost class that a code object's qualified name shows."""
    parts = qualname.split(".")
    for index in range(len(parts) - 2, -1, -1):
        if parts[index + 1] != "<locals>" and not parts[index].startswith("<"):
            return parts[index]
    return None


def compile_quietly(source: str | ast.Module | ast.Expression, flags: int = 0) -> Any:
    """Python gave its warnings about this text when it was first compiled."""
    # `catch_warnings` is not thread-safe, and would make every once-only warning show again.
    filters: Any = warnings._get_filters() if hasattr(warnings, "_get_filters") else warnings.filters
    filters.insert(0, _IGNORE)
    try:
        mode = "eval" if isinstance(source, ast.Expression) else "exec"
        return compile(source, FILENAME, mode, flags, dont_inherit=True)
    finally:
        if _IGNORE in filters:
            filters.remove(_IGNORE)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    return (constant for constant in code.co_consts if type(constant) is CodeType)


def all_codes(code: CodeType) -> list[CodeType]:
    codes = [code]
    for outer in codes:
        codes += nested_codes(outer)
    return codes


def global_names(code: CodeType) -> frozenset[str]:
    """The names in `code` that are no variable anywhere in it. Those of attributes are among them."""
    codes = all_codes(code)
    variables = {name for each in codes for name in each.co_varnames + each.co_cellvars + each.co_freevars}
    return frozenset(name for each in codes for name in each.co_names) - variables


def _bare_arguments(given: ast.arguments) -> ast.arguments:
    if not (given.defaults or given.kwonlyargs or any([each.annotation for each in parameters(given)])):
        return given
    return ast.arguments(
        list(map(_unannotated, given.posonlyargs)),
        list(map(_unannotated, given.args)),
        given.vararg and _unannotated(given.vararg),
        list(map(_unannotated, given.kwonlyargs)),
        [None] * len(given.kwonlyargs),
        given.kwarg and _unannotated(given.kwarg),
        [],
    )


def _unannotated(parameter: ast.arg) -> ast.arg:
    return parameter if parameter.annotation is None else copy_node(parameter, annotation=None)
