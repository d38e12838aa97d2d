"""The pipeline for a whole module: one parse and one compilation for all its functions."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import cached_property
from types import CodeType
from typing import Any, NamedTuple

from errwrap import history
from errwrap.compiler import blame
from errwrap.compiler.builder import defaults_of
from errwrap.compiler.context import Context
from errwrap.compiler.finishing import Finisher
from errwrap.compiler.lowering import Lowering
from errwrap.compiler.names import Names
from errwrap.compiler.record import Record
from errwrap.compiler.running import raise_findings, run_passes
from errwrap.compiler.shell import Shell, nested_codes
from errwrap.compiler.snapshots import annotate
from errwrap.compiler.texts import split_lines
from errwrap.errors import ConversionError, Finding
from errwrap.origin import Source
from errwrap.pipeline import Recipe
from errwrap.trees import BRANCH_FIELDS, FUNCTIONS, Function, first_line, parameters

#: Compiles the module's tree. It must leave the tree as it is.
Compile = Callable[[ast.Module], CodeType]
#: A list or a node's attributes, and a key in it.
_Slot = tuple[Any, Any]

# The text of an annotation may be read, so it stays as it was written.
_ANNOTATIONS = ("annotation", "returns")


def convert_module(
    text: str,
    filename: str,
    name: str | None,
    recipe: Recipe,
    on_error: Callable[[ConversionError], None] | None = None,
    compile_tree: Compile | None = None,
) -> CodeType:
    """The code of a module, with each function and lambda in it converted.

    With `on_error`, a function that cannot be converted is reported there and left as it was written.
    """
    try:
        module: Any = compile(text, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        conversion = _Conversion(Source(filename, split_lines(text), name), _Words(text), recipe, on_error)
        conversion.run_passes(module)
        code = conversion.build(
            module, compile_tree or (lambda tree: compile(tree, filename, "exec", 0, True))
        )
    except (RecursionError, MemoryError):
        raise blame.too_deep(filename) from None
    for nested in nested_codes(code):
        history.remember(nested, recipe.steps)
    return code


class _Words:
    """The module has not run, so its text must say which globals it will have."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))

    def __contains__(self, word: object) -> bool:
        return word in self.words


class _Changed(NamedTuple):
    ctx: Context
    class_name: str | None
    #: Puts a tree in the function's place in the module.
    put: Callable[[Function], object]
    decorators: list[ast.expr]

    def undo(self) -> None:
        self.put(_decorated(self.ctx._history[0][1].restored(), self.decorators))


class _Conversion:
    def __init__(
        self,
        source: Source,
        words: _Words,
        recipe: Recipe,
        on_error: Callable[[ConversionError], None] | None,
    ) -> None:
        self.source = source
        self.names = Names(words)
        self.recipe = recipe
        self.on_error = on_error
        self.changed: list[_Changed] = []
        self.findings: list[Finding] = []

    def run_passes(self, module: ast.Module) -> None:
        # Each slot with the class that it is in, in the order of the text.
        stack: list[tuple[Any, Any, str | None]] = [([module], 0, None)]
        while stack:
            holder, key, class_name = stack.pop()
            node = holder[key]
            if isinstance(node, FUNCTIONS) and _is_opted_out(node):
                annotate(node, self.source, 0, first_line(node))  # It may yet be converted by name.
            elif isinstance(node, FUNCTIONS):
                outside = self.convert(node, holder, key, class_name)
                self.names.leave_function()
                stack += [(*slot, class_name) for slot in reversed(outside)]
            elif isinstance(node, ast.AST):
                state = node.__dict__
                for field in reversed(BRANCH_FIELDS[type(node)]):
                    inside = node.name if isinstance(node, ast.ClassDef) and field == "body" else class_name
                    if type(value := state.get(field)) is list:
                        stack += [(value, index, inside) for index in reversed(range(len(value)))]
                    elif value is not None and field not in _ANNOTATIONS:
                        stack.append((state, field, inside))
        raise_findings(self.findings)

    def convert(self, node: Function, holder: Any, key: Any, class_name: str | None) -> list[_Slot]:
        """Returns the expressions that are evaluated outside the function, and may hold lambdas."""
        line, decorators = first_line(node), getattr(node, "decorator_list", [])
        if not isinstance(node, ast.Lambda):
            node.decorator_list = []
        ctx = Context(annotate(node, self.source, 0, line), self.names, None, None)
        change = _Changed(ctx, class_name, lambda tree: holder.__setitem__(key, tree), decorators)
        try:
            node = run_passes(node, ctx, self.recipe.steps, self.recipe.runtime)
            if self.on_error is not None:
                raise_findings(ctx._findings)
        except ConversionError as error:
            if self.on_error is None:
                raise
            self.on_error(error)
            change.undo()
            return []
        self.findings += ctx._findings
        outside: list[_Slot] = []
        if len(ctx._history) > 1:
            self.changed.append(change)
            outside = _restore_signature(node, ctx._history[0][1].restored())
        every = decorators + getattr(node, "decorator_list", [])
        change.put(_decorated(node, every))
        return [(every, index) for index in range(len(decorators))] + outside

    def build(self, module: ast.Module, compile_tree: Compile) -> CodeType:
        names = self.names
        if not self.changed:
            record = Record(self.source, None, None, frozenset(), {}, True)
            return Finisher(record, None).module(compile_tree(module))
        record = Record(self.source, module, None, frozenset(names.fresh), names.bound, True)
        try:
            with Lowering([change.ctx._snapshot for change in self.changed], names) as lowering:
                code = compile_tree(module)
        except blame.COMPILE_ERRORS as error:
            self.undo_invalid(error)
            return self.build(module, compile_tree)
        return Finisher(record, lowering).module(code)

    def undo_invalid(self, cause: Exception) -> None:
        sound = []
        for change in self.changed:
            shell = Shell((), change.class_name, change.ctx._home[1], 0)
            try:
                shell.compile(change.ctx._history[0][1].restored())
            except SyntaxError:  # The text itself is at fault.
                raise cause from None
            try:
                shell.compile(change.ctx._snapshot.restored())
                sound.append(change)
            except blame.COMPILE_ERRORS:
                error = blame.invalid(change.ctx, shell.compile)
                if self.on_error is None:
                    raise error from cause
                self.on_error(error)
                change.undo()
        if len(sound) == len(self.changed):
            raise cause
        self.changed = sound


def _is_opted_out(node: Function) -> bool:
    """The module has not run, so only the decorator's name can tell."""
    decorators = getattr(node, "decorator_list", ())
    return any(getattr(x, "attr", getattr(x, "id", None)) == "do_not_convert" for x in decorators)


def _decorated(node: Function, decorators: list[ast.expr]) -> Function:
    if not isinstance(node, ast.Lambda):
        node.decorator_list = decorators
    return node


def _restore_signature(node: Function, before: Function) -> list[_Slot]:
    """As for a single function, passes do not change the name that is bound, defaults or annotations."""
    annotations = {parameter.arg: parameter.annotation for parameter in parameters(before.args)}
    for parameter in parameters(node.args):
        parameter.annotation = annotations.get(parameter.arg)
    for field in ("name", "returns", "type_params"):
        if field in before.__dict__:
            setattr(node, field, getattr(before, field))
    old = defaults_of(before)
    restored = {id(new): old[name] for name, new in defaults_of(node).items() if name in old}
    arguments = node.args
    lists: list[list[Any]] = [arguments.defaults, arguments.kw_defaults]
    for defaults in lists:
        defaults[:] = [restored.get(id(default), default) for default in defaults]
    kept = set(map(id, old.values()))
    return [(nodes, index) for nodes in lists for index, default in enumerate(nodes) if id(default) in kept]
