"""Moves values between a backend's state and the places where the user's code keeps them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from errwrap.errors import Finding, UnsupportedError
from errwrap.passes.staging.backend import UNSET, State
from errwrap.passes.staging.own_builtins import BUILTINS
from errwrap.passes.staging.places import Place, assigned_by_calling, stored, variable
from errwrap.passes.staging.plan import Plan, Region, Store, members
from errwrap.runtime.refusals import as_refusal

__builtins__ = BUILTINS


def refusal(*findings: Finding) -> UnsupportedError:
    return as_refusal(UnsupportedError(findings))


class Carried:
    """The places whose values make up a state."""

    def __init__(self, places: list[Place]) -> None:
        self._places = places
        self.size = len(places)
        self.initial = self.read()

    def read(self) -> State:
        self._last = tuple([place.get() for place in self._places])
        return self._last

    def write(self, state: State) -> bool:
        """Returns whether anything changed. What a backend only hands back is not assigned again."""
        changed = False
        for place, last, value in zip(self._places, self._last, state, strict=False):
            if value is not last:
                place.set(value)
                changed = True
        self._last = state[: self.size]
        return changed

    def forget_the_dead(self) -> None:
        """One traced branch must not see what another did to variables that are not carried."""

    def refuse_lost_stores(self) -> None:
        """For when the backend has shown that it traces, and does not just run the block."""


class _Counter(Place):
    """A loop that only runs hands the last count back. One that traces gives a value of its own."""

    def get(self) -> int:
        self.holder += 1
        return self.holder  # type: ignore[no-any-return]

    def set(self, value: Any) -> None:
        return None


class Variables(Carried):
    """What one staged region changes. Refuses the region if it cannot be staged."""

    def __init__(self, plan: Plan, region: Region, helper: FunctionType, is_loop: bool = False) -> None:
        if region.obstacles:
            raise refusal(*[finding for _, finding in members(region.obstacles, plan.obstacles)])
        self._region = region
        #: With each one's value, and whether nothing at all can read it.
        self._dead: list[tuple[Place, Any, bool]] = []
        self._untracked: list[Store] = []
        changed = {name: bit for bit, name in members(region.changed, plan.variables)}
        named = self._variables(helper, changed)
        callees = [variable(helper, name).get() for _, name in members(region.reads, plan.variables)]
        own = {id(variable(helper, name).holder) for name in changed}
        named += [x for x in assigned_by_calling(callees, helper.__globals__) if id(x[1].holder) not in own]
        places = [place for _, place in sorted(named, key=lambda pair: pair[0])]
        for store in {store.text: store for _, store in members(region.stores, plan.stores)}.values():
            if found := stored(helper, store, changed):
                places.append(found)
            elif not (store.is_own and store.root in changed):
                self._untracked.append(store)
        super().__init__([*places, _Counter(0, None)] if is_loop and self._untracked else places)

    def forget_the_dead(self) -> None:
        for place, value, _ in self._dead:
            place.set(value)

    def drop_leftovers(self, is_staged: Callable[[object], bool]) -> None:
        """A traced loop's own values must not reach an enclosing block that carries the variable."""
        for place, value, is_unread in self._dead:
            if is_unread and is_staged(place.get()):
                place.set(value)

    def refuse_lost_stores(self) -> None:
        if self._untracked:
            raise refusal(*[_lost(store, self._region.what) for store in self._untracked])

    def _variables(self, helper: FunctionType, changed: dict[str, int]) -> list[tuple[str, Place]]:
        region, carried, missing = self._region, [], []
        for name, bit in changed.items():
            value = (place := variable(helper, name)).get()
            if value is UNSET and bit & region.needed:
                missing.append(name)
            is_always_set = value is not UNSET or not bit & region.unassigned
            if bit & region.live or (bit & region.maybe_live and is_always_set):
                carried.append((name, place))
            else:
                self._dead.append((place, value, not bit & region.maybe_live))
        if missing:
            raise refusal(*_one_sided(sorted(missing), region))
        return carried


def _one_sided(names: Iterable[str], region: Region) -> Iterable[Finding]:
    how = "in only one branch of" if region.what == "`if`" else "only inside"
    for name in names:
        message = f"`{name}` is set {how} a staged {region.what}, and is used afterwards"
        yield Finding(message, region.where, f"give `{name}` a value before the {region.what}")


def _lost(store: Store, what: str) -> Finding:
    message = (
        f"`{store.text}` cannot be changed in a staged {what}: only what exists already, "
        "at a fixed place in a plain object, dict or list, can be handed to the backend"
    )
    hint = f"give it a value before the {what}, or assign to a variable and store that afterwards"
    return Finding(message, store.where, hint)
