"""How a block ended, when the answer may be staged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from errwrap.passes.staging.backend import UNSET, State
from errwrap.passes.staging.own_builtins import BUILTINS
from errwrap.passes.staging.plan import NORMAL, RETURN

__builtins__ = BUILTINS


class Flow(NamedTuple):
    """One of `exits`. Flags and not a number, since all that a backend offers is to branch on a value."""

    exits: tuple[int, ...]
    #: For each exit but the first, a staged value: was it this exit, or a later one?
    flags: State = ()
    value: Any = UNSET
    #: A block whose remaining statements have been dealt with.
    finished: int = -1

    @property
    def exit(self) -> int | None:
        """The exit that was taken, if it is known."""
        return None if self.flags else self.exits[0]

    def at_least(self, exit: int) -> Any:
        return next(
            (flag for own, flag in zip(self.exits, (True, *self.flags), strict=True) if own >= exit), False
        )

    def among(self, exits: Sequence[int]) -> Flow:
        """Each exit counted as the nearest of `exits` that is not later."""
        return from_state(exits, self.as_state(exits, True))

    def as_state(self, exits: Sequence[int], with_value: bool) -> State:
        flags = tuple(self.at_least(exit) for exit in exits[1:])
        return (*flags, self.value) if with_value and RETURN in exits else flags


FELL_THROUGH = Flow((NORMAL,))


def from_state(exits: Sequence[int], values: State) -> Flow:
    possible = [exits[0]]
    flags: list[object] = []
    for exit, flag in zip(exits[1:], values, strict=False):
        if flag is False:
            break
        if flag is True:
            possible, flags = [exit], []
        else:
            possible.append(exit)
            flags.append(flag)
    return Flow(tuple(possible), tuple(flags), values[-1] if len(values) == len(exits) else None)
