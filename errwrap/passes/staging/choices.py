"""Conditional expressions, `and`, `or`, `not` and chained comparisons, at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from errwrap.errors import Finding
from errwrap.passes.staging.arms import cond
from errwrap.passes.staging.backend import UNSET, Backend
from errwrap.passes.staging.own_builtins import BUILTINS
from errwrap.passes.staging.places import assigned_by_calling
from errwrap.passes.staging.variables import Carried, refusal

__builtins__ = BUILTINS

Thunk = Callable[[], Any]


class Chooser:
    """Each method takes plain values too. `keeps` asks for the deciding value, not just its truth."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def choose(self, test: object, then: Thunk, orelse: Thunk) -> Any:
        if not self.backend.is_staged(test):
            return then() if test else orelse()
        return self._cond(test, then, orelse, (then, orelse))

    def truth(self, value: object) -> Any:
        return value if self.backend.is_staged(value) else bool(value)

    def negate(self, value: object) -> Any:
        return self.choose(value, lambda: False, lambda: True)

    def short_circuit(
        self, stops_on: bool, keeps: bool, value: object, *operands: Thunk, users: Sequence[Thunk] = ()
    ) -> Any:
        """`users` are the lambdas that hold the user's operands, if `operands` only call those."""
        for index, operand in enumerate(operands):
            if self.backend.is_staged(value):
                return self._staged_link(stops_on, keeps, value, operands[index:], users or operands)
            if bool(value) is stops_on:
                return value if keeps else stops_on
            value = operand()
        return value

    def chain(self, keeps: bool, outcome: object, left: object, *links: Callable[..., Any]) -> Any:
        """Go on from a comparison's `outcome`. The links alternate: a comparison, then its right operand."""
        operands = [left]

        def link(index: int) -> Thunk:
            def compare() -> Any:
                operands[index + 1 :] = [links[2 * index + 1]()]
                return links[2 * index](*operands[index:])

            return compare

        return self.short_circuit(
            False, keeps, outcome, *map(link, range(len(links) // 2)), users=links[1::2]
        )

    def compare(
        self, keeps: bool, first: Callable[..., Any], left: object, right: object, *links: Any
    ) -> Any:
        return self.chain(keeps, first(left, right), right, *links)

    def plain(self, value: object, finding: Finding) -> Any:
        """For a value that decides something which cannot be staged."""
        if self.backend.is_staged(value):
            raise refusal(finding)
        return value

    def _staged_link(
        self, stops_on: bool, keeps: bool, value: object, operands: Sequence[Thunk], users: Sequence[Thunk]
    ) -> Any:
        def stop() -> object:
            return value if keeps else stops_on

        def go_on() -> object:
            return self.short_circuit(stops_on, keeps, operands[0](), *operands[1:], users=users)

        return self._cond(value, stop, go_on, users) if stops_on else self._cond(value, go_on, stop, users)

    def _cond(self, test: object, then: Thunk, orelse: Thunk, users: Sequence[Thunk]) -> Any:
        carried = Carried([place for _, place in assigned_by_calling(users, users[0].__globals__)])
        return cond(self.backend, test, lambda: (then(),), lambda: (orelse(),), carried, (UNSET,), False)[0]
