"""Sites: where an operation was created, for an error that comes only when it runs."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any, Self, TypeVar

from errwrap.errors import a_or_an
from errwrap.runtime.site_notes import Entry, describe, frames_text, label_text

E = TypeVar("E", bound=BaseException)

_SITES = "_errwrap_sites"
_MAX_SITES = 5
# Of a longer chain, only these nearest ancestors and the first of all are shown.
_NEAR_ANCESTORS = 2
_new = object.__new__

#: A site and the ancestors that it shows, in builtin types: each one's identity and `Entry`.
_Record = list[tuple[bytes, tuple[Any, ...]]]


class Site:
    """Where an operation was created. `capture_site` makes one. It is equal to its pickled copies."""

    __module__ = "errwrap"
    __slots__ = ("derived_from", "reason", "label", "_stack", "_depth", "_first", "_token", "__weakref__")

    derived_from: Site | None
    reason: str | None
    label: object
    #: Each frame's code and offset; after pickling, their text.
    _stack: list[object] | str
    #: The number of ancestors, and the first of them.
    _depth: int
    _first: Site | None
    _token: bytes | None

    def __init__(self) -> None:
        raise TypeError("a Site is made by errwrap.capture_site()")

    def blame(self) -> AbstractContextManager[None, None]:
        """A context manager that attaches this site to an `Exception` which has none yet.

        So of nested operations, the one that failed is shown.
        """
        return _Blame(self)

    def attach(self, error: E) -> E:
        """Add a note with this site to `error`, once, unless it refuses notes. Returns `error`."""
        if not isinstance(error, BaseException):
            raise TypeError(f"attach() takes an exception object, not {a_or_an(error)}")
        try:
            sites = sites_of(error)
            if len(sites) < _MAX_SITES and self not in sites:
                subject = "a related operation" if sites else "the failed operation"
                error.add_note(f"errwrap: {describe(self._entries(), subject)}")
                vars(error)[_SITES] = _Attached([*sites, self])
        except Exception:
            pass  # The error is frozen, or no stack is left. It matters more than the note does.
        return error

    def __str__(self) -> str:
        return describe(self._entries(), "the operation")

    def __repr__(self) -> str:
        lines = map(str.strip, self._entries()[0][0].splitlines())
        places = [line for line in lines if line.startswith('File "')]
        return f"<Site: {places[-1] if places else 'no visible frame'}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Site) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self._record(),)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _identity(self) -> bytes:
        # Made on demand, since most sites are never looked at.
        if self._token is None:
            self._token = os.urandom(16)
        return self._token

    def _shown(self) -> list[Site]:
        sites = [self]
        while len(sites) <= _NEAR_ANCESTORS and (parent := sites[-1].derived_from) is not None:
            sites.append(parent)
        first = sites[-1]._first
        return sites if first is None else [*sites, first]

    def _entries(self) -> list[Entry]:
        return [
            Entry(
                site._stack if isinstance(site._stack, str) else frames_text(site._stack),
                label_text(site.label),
                site.reason,
                site._depth,
            )
            for site in self._shown()
        ]

    def _record(self) -> _Record:
        pairs = zip(self._shown(), self._entries(), strict=True)
        return [(site._identity(), tuple(entry)) for site, entry in pairs]


def capture_site(
    *, derived_from: Site | None = None, reason: str | None = None, label: object = None
) -> Site:
    """Record the caller's stack. No frame or variable is kept alive, and no file is read.

    `derived_from` is the site of the operation that this one is made from, and `reason` says how, as in
    "gradient of". `label` is any object, and is printed with `str` when the site is shown.
    """
    site: Site = _new(Site)
    if derived_from is None:
        site._depth, site._first = 0, None
    elif isinstance(derived_from, Site):
        site._depth, site._first = derived_from._depth + 1, derived_from._first or derived_from
    else:
        raise TypeError(f"derived_from must be a Site, not {a_or_an(derived_from)}")
    if reason is not None and not isinstance(reason, str):
        raise TypeError(f'reason must be a string such as "gradient of", not {a_or_an(reason)}')
    site.derived_from = derived_from
    site.reason = reason
    site.label = label
    site._token = None
    stack: list[object] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        stack.append(frame.f_code)
        stack.append(frame.f_lasti)
        frame = frame.f_back
    site._stack = stack
    return site


def sites_of(error: BaseException) -> list[Site]:
    """The sites that were attached to `error`, in that order."""
    if not isinstance(error, BaseException):
        raise TypeError(f"sites_of() takes an exception object, not {a_or_an(error)}")
    return [site if isinstance(site, Site) else _restore(site) for site in vars(error).get(_SITES, ())]


class _Blame:
    __slots__ = ("site",)

    def __init__(self, site: Site) -> None:
        self.site = site

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, Exception) and _SITES not in vars(error):
                self.site.attach(error)
        except RecursionError:
            pass  # An operation further out has the stack to do it.


class _Attached(list[Site]):
    """Pickles as builtin types, so that the exception loads in a process without errwrap."""

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([site._record() for site in self],)


def _restore(record: _Record) -> Site:
    sites: list[Site] = []
    for token, entry in reversed(record):
        site = _new(Site)
        site._token = token
        site._stack, site.label, site.reason, site._depth = entry
        site.derived_from, site._first = (sites[-1], sites[0]) if sites else (None, None)
        sites.append(site)
    return sites[-1]
