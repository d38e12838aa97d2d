"""The errors and the warning that errwrap raises. All of them pickle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from errwrap.excerpts import Excerpt


class Finding(NamedTuple):
    """What is wrong, where, and what to do about it."""

    message: str
    where: Excerpt | None = None
    hint: str | None = None

    def __str__(self) -> str:
        parts = (self.message, self.where, self.hint and f"hint: {self.hint}")
        return "\n".join(str(part) for part in parts if part)


class ConversionError(Exception):
    """A function could not be converted."""

    __module__ = "errwrap"

    def __init__(self, *args: object) -> None:
        super().__init__(*(str(arg) if isinstance(arg, Finding) else arg for arg in args))


class SourceUnavailableError(ConversionError, OSError):
    """The function's source text could not be found."""

    __module__ = "errwrap"


class SourceMismatchError(ConversionError):
    """The source text is not what the running function was compiled from."""

    __module__ = "errwrap"


class PassError(ConversionError):
    """A pass crashed, returned nothing or left an invalid tree."""

    __module__ = "errwrap"


class UnsupportedError(ConversionError, SyntaxError):
    """Code that a pass refuses. `findings` holds every refusal; the first fills the usual fields."""

    __module__ = "errwrap"

    def __init__(self, findings: Sequence[Finding] | str) -> None:
        self.findings = (Finding(findings),) if isinstance(findings, str) else tuple(findings)
        first, *others = self.findings
        # Python prints a SyntaxError's own location and then `msg`, never `str(error)`.
        text = "\n\n".join(map(str, [first._replace(where=None), *others]))
        where = first.where
        if where is None or not where.lines:
            SyntaxError.__init__(self, text)
            return
        line = where.lines[0]
        end = where.end if len(where.lines) == 1 and where.end else len(line)
        details = (where.filename, where.lineno, (where.start or 0) + 1, line + "\n", where.lineno, end + 1)
        SyntaxError.__init__(self, text, details)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.findings))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.findings,), self.__dict__


class UnsupportedValueError(TypeError):
    """A value that a `check_values` rule rejects."""

    __module__ = "errwrap"


class ConversionWarning(UserWarning):
    """A pass's warning, or word that a function was left unconverted on request."""

    __module__ = "errwrap"


def a_or_an(value: object) -> str:
    """The type of `value` as a message names it: "a str", "an int"."""
    name = type(value).__name__
    return "None" if value is None else f"{'an' if name[:1].lower() in 'aeio' else 'a'} {name}"
