"""Fetches source text. No other module reads any."""

from __future__ import annotations

import io
import linecache
import sys
import tokenize
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import CodeType
from typing import Any, TypeVar

from errwrap.errors import a_or_an

Provider = Callable[[CodeType], str | None]
ProviderT = TypeVar("ProviderT", bound=Provider)

_providers: list[Provider] = []
#: For each file, the spec or loader of the last load that we have seen. A reload makes a new one.
_loads: dict[str, object] = {}


def add_source_provider(provider: ProviderT) -> ProviderT:
    """Add a last resort: `provider(code)` gives the whole text of `code.co_filename`, or None."""
    if not callable(provider):
        raise TypeError(f"a source provider must be callable, not {a_or_an(provider)}")
    _providers.append(provider)
    return provider


def split_lines(text: str) -> list[str]:
    # `str.splitlines` would also split at form feeds and U+2028.
    return io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()


def candidate_texts(code: CodeType, namespace: dict[str, Any]) -> Iterator[Sequence[str]]:
    """Each text that `code` may have been compiled from, as lines, the cheapest first."""
    seen: list[Sequence[str]] = [[]]
    for lines in _texts(code, namespace):
        if lines not in seen:
            seen.append(lines)
            yield lines


def _texts(code: CodeType, namespace: dict[str, Any]) -> Iterator[Sequence[str]]:
    filename = code.co_filename
    if filename.startswith("<frozen "):
        filename = namespace.get("__file__") or filename
    # An unreadable file is only a text that we do not have.
    unreadable = suppress(OSError, ImportError, SyntaxError, ValueError)
    with unreadable:
        # Old text passes the check if an edit only changed what leaves no bytecode, such as annotations.
        load = namespace.get("__spec__") or namespace.get("__loader__")
        if not filename.startswith("<") and (load is None or _loads.get(filename) is not load):
            _loads[filename] = load
            linecache.checkcache(filename)
        yield linecache.getlines(filename, namespace)
    if not filename.startswith("<"):
        # linecache may hold the text from before a reload, and splits a loader's text at form feeds.
        with unreadable, tokenize.open(filename) as file:
            lines = file.readlines()
            file.close()
            yield lines
        loader = getattr(namespace.get("__spec__"), "loader", None)
        if namespace.get("__file__") == filename and loader is not None and hasattr(loader, "get_source"):
            with unreadable:
                yield split_lines(loader.get_source(namespace["__spec__"].name) or "")
    if hasattr(linecache, "_getlines_from_code"):  # `-c` and the prompt, on newer versions.
        yield linecache._getlines_from_code(code)
    if filename == "<string>" and sys.argv[:1] == ["-c"] and len(sys.argv) < len(sys.orig_argv):
        yield split_lines(sys.orig_argv[-len(sys.argv)])
    for provider in tuple(_providers):
        text = provider(code)
        if not isinstance(text, str | None):
            raise TypeError(f"the source provider {provider!r} returned {a_or_an(text)}, not a str")
        yield split_lines(text or "")
