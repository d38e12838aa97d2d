"""What generated code needs in order to reach live objects and to keep its own names out of sight."""

from __future__ import annotations

import sys
from typing import Any

from errwrap.runtime.frames import CO_OPTIMIZED
from errwrap.runtime.tags import tag_of


class Bound:
    """Holds an object from `ctx.bind` among a code object's constants, which must be hashable."""

    def __init__(self, value: object) -> None:
        self.value = value


def without_temporaries(names: Any) -> Any:
    """Filter what `locals()`, `vars()` or `dir()` just returned to the caller."""
    code = sys._getframe(1).f_code
    tag = tag_of(code)
    # In a class body `locals()` is the namespace itself, and generated code still needs its names.
    if tag is not None and code.co_flags & CO_OPTIMIZED:
        if type(names) is dict:
            for name in tag.temporaries.intersection(names):
                del names[name]
        elif type(names) is list:
            names[:] = [name for name in names if type(name) is not str or name not in tag.temporaries]
    return names
