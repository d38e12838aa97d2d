"""Takes source text along when a function with `recursive=True` is pickled.

Its callees are converted where it runs, and those that cloudpickle sends by value may have no file there.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import CodeType, FunctionType

from errwrap.compiler.functions import Blueprint, rebuild
from errwrap.compiler.source import read
from errwrap.compiler.texts import add_source_provider, candidate_texts
from errwrap.errors import ConversionError
from errwrap.reach import functions_within

# What cloudpickle puts in place of a file's name.
_NO_FILE = "<dynamic-code>"

_received: dict[str, str] = {}


def texts_of_main() -> dict[str, str]:
    """The script, or the notebook's cells, that the functions and classes in `__main__` came from."""
    namespace = getattr(sys.modules.get("__main__"), "__dict__", {})
    values = list(namespace.values())
    values += [member for value in values if issubclass(type(value), type) for member in vars(value).values()]
    functions = functions_within(filter(lambda x: hasattr(type(x), "__get__") or callable(x), values), 2)
    codes = {f.__code__.co_filename: f.__code__ for f in functions if f.__globals__ is namespace}
    return {name: "".join(next(candidate_texts(code, namespace), ())) for name, code in codes.items()}


def with_source(function: FunctionType, texts: Mapping[str, str]) -> FunctionType:
    """`function`, or a copy that names its file again, with that file's text made known."""
    code = function.__code__
    if texts and not _received:
        add_source_provider(lambda code: _received.get(code.co_filename))
    _received.update(texts)
    for filename in texts if code.co_filename == _NO_FILE else ():
        twin = rebuild(function, Blueprint(_in_file(code, filename)))
        try:
            read(twin)
        except ConversionError:
            continue
        return twin
    return function


def _in_file(code: CodeType, filename: str) -> CodeType:
    constants = tuple(_in_file(x, filename) if type(x) is CodeType else x for x in code.co_consts)
    return code.replace(co_filename=filename, co_consts=constants)
