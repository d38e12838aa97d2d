"""Makes the function object: the new code, with everything else that the original has."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from errwrap.compiler.shell import compile_quietly, nested_codes
from errwrap.runtime.hiding import hidden_codes, hide_code

# `types.coroutine` sets the second flag on code that has the first.
_GENERATOR, _AWAITABLE = 0x20, 0x100


class Blueprint(NamedTuple):
    """All of a conversion that does not depend on the function object."""

    code: CodeType
    #: None if the passes left the parameters alone. Otherwise, for each that has a default, the code of
    #: one that a pass added, None for the original's value, or the name that it had in the original.
    defaults: Mapping[str, CodeType | str | None] | None = None
    keeps_doc: bool = True
    #: The code of each decorator that a pass added.
    decorators: tuple[CodeType, ...] = ()


def rebuild(
    original: FunctionType, blueprint: Blueprint, closure: tuple[CellType, ...] | None = None
) -> FunctionType:
    code, old_code = blueprint.code, original.__code__
    defaults, keyword_defaults = original.__defaults__ or (), original.__kwdefaults__ or {}
    if blueprint.defaults is not None:
        defaults, keyword_defaults = _defaults_by_name(original, code, blueprint.defaults)
    if old_code.co_flags & _AWAITABLE and code.co_flags & (_GENERATOR | _AWAITABLE) == _GENERATOR:
        code = code.replace(co_flags=code.co_flags | _AWAITABLE)
    closure = closure or original.__closure__ or ()
    if code.co_freevars != old_code.co_freevars:
        closure = tuple(closure[old_code.co_freevars.index(name)] for name in code.co_freevars)

    # From 3.13, calls are specialised only for a function that a `def` made, with its defaults.
    maker, slot = _maker(len(defaults), bool(keyword_defaults), len(closure))
    maker = maker.replace(co_consts=(*maker.co_consts[:slot], code, *maker.co_consts[slot + 1 :]))
    function: FunctionType = FunctionType(maker, original.__globals__, closure=closure)(*defaults)
    if function.__kwdefaults__:
        function.__kwdefaults__.clear()
        function.__kwdefaults__.update(keyword_defaults)

    function.__module__ = original.__module__
    if code.co_name == old_code.co_name:
        function.__name__, function.__qualname__ = original.__name__, original.__qualname__
    if blueprint.keeps_doc:
        function.__doc__ = original.__doc__
    function.__dict__.update(original.__dict__)
    if sys.version_info >= (3, 12):
        function.__type_params__ = original.__type_params__
    if sys.version_info >= (3, 14) and original.__annotate__ is not None:
        function.__annotate__ = _annotations_of(original)
    else:
        function.__annotations__.update(original.__annotations__)
    if hidden_codes and id(old_code) in hidden_codes:
        hide_code(code)
    for decorator in blueprint.decorators[::-1]:
        function = eval(decorator, original.__globals__)(function)
    return function


def _defaults_by_name(
    original: FunctionType, code: CodeType, wanted: Mapping[str, CodeType | str | None]
) -> tuple[tuple[object, ...], dict[str, object]]:
    old_code = original.__code__
    positional = reversed(old_code.co_varnames[: old_code.co_argcount])
    given = dict(zip(positional, reversed(original.__defaults__ or ()), strict=False))
    given.update(original.__kwdefaults__ or {})
    values = {}
    for name, default in wanted.items():
        if isinstance(default, CodeType):
            values[name] = eval(default, original.__globals__)
        elif (default or name) in given:
            values[name] = given[default or name]
    by_position = code.co_varnames[: code.co_argcount]
    return (
        tuple(values[name] for name in values if name in by_position),
        {name: values[name] for name in values if name not in by_position},
    )


@lru_cache(maxsize=256)
def _maker(defaults: int, has_keywords: bool, cells: int) -> tuple[CodeType, int]:
    """Code that runs a `def` of this shape, and the index of that `def`'s code among its constants."""
    values = [f"d{index}" for index in range(defaults)]
    free = ", ".join(f"c{index:09}" for index in range(cells))
    parameters = ", ".join([f"{value}={value}" for value in values] + ["*, k=None"] * has_keywords)
    text = (
        f"def outer({free}):\n"
        f" def maker({', '.join(values)}):\n"
        f"  def made({parameters}): return ({free})\n"
        "  return made\n"
    )
    maker = next(nested_codes(next(nested_codes(compile_quietly(text)))))
    return maker, maker.co_consts.index(next(nested_codes(maker)))


if sys.version_info >= (3, 14):

    def _annotations_of(original: FunctionType) -> Any:
        """Lazy annotations stay lazy, and are still evaluated only once."""

        def __annotate__(format: int, /) -> dict[str, Any]:
            import annotationlib

            return annotationlib.get_annotations(original, format=annotationlib.Format(format))

        return __annotate__
