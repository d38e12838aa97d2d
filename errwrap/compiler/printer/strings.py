"""Spells constants, and quotes the text of f-strings and t-strings."""

from __future__ import annotations

import ast
import math
import re
import sys
from collections.abc import Callable
from typing import Any

_QUOTES = ("'", '"', "'''", '"""')
# Before 3.12, the code in an f-string can hold neither a backslash nor the string's own quotes.
FIELDS_ARE_LIMITED = sys.version_info < (3, 12)
_NEEDS_BACKSLASH = re.compile("[\\\\\0\r\ud800-\udfff]")


class NeedsBackslash(Exception):
    """A string cannot be written inside an f-string on this version of Python."""


def is_prose(value: object) -> bool:
    """Whether `value` is text that reads well, and needs no escapes, between triple quotes."""
    return (
        isinstance(value, str)
        and value.replace("\n", "").isprintable()
        and _fits(value, '"""')
        and not re.search(r"\\|\n *\n *\n", value)
    )


def literal(value: object) -> str:
    """An expression for a constant. Passes can make some that the parser never does."""
    if value is ...:
        return "..."
    if value is None or type(value) in (bool, str, bytes):
        return repr(value)
    if type(value) is int:
        # Python refuses to convert very long integers to and from decimal.
        return repr(value) if value.bit_length() < 2000 else hex(value)
    if type(value) is float:
        return "(1e309 - 1e309)" if math.isnan(value) else repr(value).replace("inf", "1e309")
    if type(value) is complex:
        if "nan" in repr(value):
            return f"complex({literal(value.real)}, {literal(value.imag)})"
        return repr(value).replace("inf", "1e309")
    if type(value) is tuple:
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if type(value) is frozenset:
        return f"frozenset([{', '.join(sorted(map(literal, value)))}])"
    return repr(f"<{type(value).__name__} object>")


def without_backslashes(value: object) -> str:
    """A string or bytes literal in which every character stands for itself."""
    if isinstance(value, str):
        return _quoted_verbatim(value)
    if isinstance(value, bytes) and value.isascii():
        return "b" + _quoted_verbatim(value.decode())
    raise NeedsBackslash


def interpolated(node: ast.expr, code_for: Callable[[Any], str], in_limited_field: bool) -> str:
    """An f-string or t-string without its prefix. `code_for` gives the code of one field."""
    pieces = _pieces(node, code_for)
    if in_limited_field:
        return _quoted_verbatim("".join(text for text, _ in pieces))
    code = " ".join(text for text, is_code in pieces if is_code)
    usable = [quote for quote in _QUOTES if _fits(code + " ", quote)]
    if FIELDS_ARE_LIMITED and not usable:
        raise NeedsBackslash
    words = "".join(text for text, is_code in pieces if not is_code)
    quote = min(usable or _QUOTES, key=lambda quote: (len(quote), quote in words))
    return quote + "".join(text if is_code else _escaped(text, quote) for text, is_code in pieces) + quote


def as_format_call(node: ast.JoinedStr) -> ast.Call:
    """A `str.format` call that means the same as an f-string."""
    values: list[ast.expr] = []

    def collect(field: ast.FormattedValue) -> str:
        values.append(field.value)
        return ""

    template = "".join(text for text, _ in _pieces(node, collect))
    return ast.Call(ast.Attribute(ast.Constant(template), "format"), values, [])


def _pieces(node: Any, code_for: Callable[[Any], str], in_spec: bool = False) -> list[tuple[str, bool]]:
    """The inside of an f-string or t-string, as pieces of text and whether each one is code."""
    kind = type(node).__name__
    if kind in ("JoinedStr", "TemplateStr"):
        return [piece for part in getattr(node, "values", ()) for piece in _pieces(part, code_for, in_spec)]
    if kind == "Constant" and isinstance(node.value, str):
        if not in_spec:
            return [(node.value.replace("{", "{{").replace("}", "}}"), False)]
        if "{" not in node.value and "}" not in node.value:  # A format spec cannot double its braces.
            return [(node.value, False)]
    if kind not in ("FormattedValue", "Interpolation"):
        node = ast.FormattedValue(node, -1, None)
    conversion = getattr(node, "conversion", -1)
    pieces = [("{" + code_for(node) + (f"!{chr(conversion)}" if conversion > 0 else ""), True)]
    if node.format_spec is not None:
        pieces += [(":", True), *_pieces(node.format_spec, code_for, in_spec=True)]
    return [*pieces, ("}", True)]


def _fits(text: str, quote: str) -> bool:
    return quote not in text and not text.endswith(quote[0]) and (len(quote) == 3 or "\n" not in text)


def _quoted_verbatim(text: str) -> str:
    for quote in _QUOTES:
        if _fits(text, quote) and not _NEEDS_BACKSLASH.search(text):
            return quote + text + quote
    raise NeedsBackslash


def _escaped(text: str, quote: str) -> str:
    return "".join("\\" + c if c == quote[0] else repr(c)[1:-1] for c in text)
