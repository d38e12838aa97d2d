"""The `%%errwrap` cell magic, which `%load_ext errwrap` adds."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from types import CodeType
from typing import Any

from errwrap.compiler.steps import Pass
from errwrap.errors import ConversionError
from errwrap.fallback import warn_unconverted
from errwrap.modules import convert_module
from errwrap.pipeline import Recipe
from errwrap.runtime.tracebacks import drop_own_frames

_USAGE = "%%errwrap FirstPass, SecondPass(), runtime={...}, fallback=True"
# No code can spell this name.
_VALUE = "<the cell's value>"


def load_ipython_extension(shell: Any) -> None:
    def errwrap(line: str, cell: str) -> object:
        """Run the cell with its functions converted.

        Usage: %%errwrap FirstPass, SecondPass(), runtime={...}, fallback=True
        """
        __tracebackhide__ = True
        try:
            code = _compile_cell(shell, line, cell)
        except (ConversionError, SyntaxError) as error:
            drop_own_frames(error)
            raise
        exec(code, shell.user_global_ns, shell.user_ns)
        return shell.user_ns.pop(_VALUE, None)

    # What `IPython.core.magic` has decorators for: `{x}` and `$x` stay, and a last `;` hides the value.
    vars(errwrap).update(_ipython_magic_no_var_expand=True, _ipython_magic_output_can_be_silenced=True)
    shell.register_magic_function(errwrap, "cell")


def _compile_cell(shell: Any, line: str, cell: str) -> CodeType:
    recipe, fallback = _settings(shell, line)
    heading = f"%%errwrap {line}".rstrip()
    # Lines keep their numbers in the cell, though IPython drops the magic's line and blank ones after it.
    blank = cell[: len(cell) - len(cell.lstrip())].count("\n")
    text = f"# {heading}\n" + "\n" * blank + shell.transform_cell(cell)
    number = shell.execution_count if shell.history_manager is None else _current_number(shell)
    filename = shell.compile.cache(text, number, raw_code=text)

    def compile_tree(tree: ast.Module) -> CodeType:
        body = tree.body[:]
        if body and isinstance(last := body[-1], ast.Expr):
            target = ast.copy_location(ast.Name(_VALUE, ast.Store()), last)
            body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
        # The shell's compiler remembers `__future__` imports from cell to cell.
        code: CodeType = shell.compile(ast.Module(body, []), filename, "exec")
        return code

    on_error = warn_unconverted if fallback else None
    return convert_module(text, filename, shell.user_ns.get("__name__"), recipe, on_error, compile_tree)


def _current_number(shell: Any) -> int:
    """Versions differ in when they advance `execution_count`; the history has the running cell last."""
    return len(shell.history_manager.input_hist_raw) - 1


def _settings(shell: Any, line: str) -> tuple[Recipe, bool]:
    """The magic's line is read as the arguments of a call."""
    from IPython.core.error import UsageError

    def errwrap(
        *listed: Pass, passes: Iterable[Pass] = (), runtime: Any = None, fallback: bool = False
    ) -> tuple[Recipe, bool]:
        return Recipe([*listed, *passes], runtime), fallback

    errwrap.__qualname__ = "%%errwrap"
    try:
        found: tuple[Recipe, bool] = eval(f"_errwrap({line}\n)", shell.user_ns | {"_errwrap": errwrap})
    except (SyntaxError, NameError, AttributeError, TypeError, ValueError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise UsageError(f"{reason}\nusage: {_USAGE}") from None
    return found
