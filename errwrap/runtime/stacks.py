"""Reads a recorded stack by the rules that tracebacks follow: helpers fold, and hidden frames go."""

from __future__ import annotations

import linecache
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

from errwrap.excerpts import Excerpt, excerpt
from errwrap.runtime import hiding
from errwrap.runtime.positions import position_at
from errwrap.runtime.tags import Inlined, Owner, tag_of

_MAX_FRAMES = 10
_IMPORT_SYSTEM = "<frozen importlib."


class _Frame(NamedTuple):
    code: CodeType
    offset: int
    name: str
    #: Set for converted code.
    owner: Owner | None = None


def resolve(stack: Sequence[Any]) -> tuple[list[Excerpt], int]:
    """The innermost frames, outermost first, and the number of frames above them.

    `stack` has each frame's code and then its `f_lasti`, innermost frame first.
    """
    raw = list(zip(stack[-2::-2], stack[::-2], strict=True))
    # If all is hidden, the framework's frames say more than none do.
    frames = (not hiding.full and _visible(raw)) or [_as_it_ran(*entry) for entry in raw]
    places: list[_Frame | Inlined] = []
    for frame in frames:
        places += [frame, *_inlined(frame)]
    shown = places if hiding.full else places[-_MAX_FRAMES:]
    return list(map(_excerpt, shown)), len(places) - len(shown)


def _as_it_ran(code: CodeType, offset: int) -> _Frame:
    tag = tag_of(code)
    return _Frame(code, offset, (tag and tag.helper_name) or code.co_name)


def _visible(raw: list[tuple[CodeType, int]]) -> list[_Frame]:
    files = hiding.hidden_files()
    frames: list[_Frame] = []
    for code, offset in raw:
        filename = code.co_filename
        if filename in files or id(code) in hiding.hidden_codes or filename.startswith(_IMPORT_SYSTEM):
            continue
        tag = tag_of(code)
        if tag is None:
            frames.append(_Frame(code, offset, code.co_name))
            continue
        if tag.generated_by is not None:
            caller = next((i for i in reversed(range(len(frames))) if frames[i].owner is not None), None)
            if caller is not None and frames[caller].owner is tag.owner:
                del frames[caller:]
        frames.append(_Frame(code, offset, tag.owner.name, tag.owner))
    return frames


def _inlined(frame: _Frame) -> Iterator[Inlined]:
    """The calls at this place that a pass replaced with their callees' code."""
    tag = tag_of(frame.code)
    for call in tag.inlined.get(frame.offset, ()) if tag else ():
        if hiding.full or not (hiding.hidden_modules[call.module] or hiding.is_hidden_function(call.owner)):
            yield call


def _excerpt(place: _Frame | Inlined) -> Excerpt:
    if isinstance(place, Inlined):
        filename, name, position = place.owner.filename, place.owner.name, place.position
    else:
        filename, name, position = place.code.co_filename, place.name, position_at(place.code, place.offset)
    linecache.checkcache(filename)
    lines = linecache.getlines(filename)
    # From 3.13, text typed at the prompt is kept by code object.
    if not lines and isinstance(place, _Frame) and hasattr(linecache, "_getlines_from_code"):
        lines = linecache._getlines_from_code(place.code)
    line, end_line, column, end_column = position
    return excerpt(filename, name, lines if line else [], (line or 0, column, end_line, end_column))
