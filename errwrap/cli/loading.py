"""Imports what the command line names."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from errwrap.pipeline import Recipe


class UsageError(Exception):
    """A bad argument. Its message is all that is printed."""


def load(reference: str) -> Any:
    """The object that `module` or `module:dotted.name` names."""
    module, colon, path = reference.partition(":")
    names = path.split(".") if colon else []
    if module.endswith(".py") or not all(name.isidentifier() for name in (*module.split("."), *names)):
        raise UsageError(f"{reference!r} is not of the form module:name, such as app.models:step")
    try:
        __import__(module)  # Unlike `import_module`, it keeps importlib's frames out of tracebacks.
    except ModuleNotFoundError as error:
        if not is_about(error, module):
            raise
        hint = "" if colon or "." not in module else "; put a colon between a module and a name in it"
        raise UsageError(f"there is no module named {module}{hint}") from None
    found = sys.modules[module]
    for name in names:
        if not hasattr(found, name):
            raise UsageError(f"the module {module} has no {path}")
        found = getattr(found, name)
    return found


def load_passes(references: Sequence[str]) -> list[Any]:
    passes = list(map(load, references))
    for reference, a_pass in zip(references, passes, strict=True):
        try:
            Recipe([a_pass])
        except TypeError as error:
            raise UsageError(f"--pass {reference}: {error}") from None
    return passes


def is_about(error: ModuleNotFoundError, module: str) -> bool:
    """Whether `module` itself is missing, and not something that it imports."""
    return f"{module}.".startswith(f"{error.name}.")
