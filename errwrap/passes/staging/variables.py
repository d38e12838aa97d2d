"""Moves values between a backend's state and the places where the user's code keeps them."""

from __future__ import annotations

from types import CellType, FunctionType, MemberDescriptorType
from typing import Any

from errwrap.errors import Finding, UnsupportedError
from errwrap.passes.staging.backend import UNSET, State
from errwrap.passes.staging.own_builtins import BUILTINS
from errwrap.passes.staging.plan import Plan, Region, Store, members

__builtins__ = BUILTINS

_PLAIN_KEYS = (str, int, bool, bytes, type(None))


class _Slot:
    """A cell's contents or a `__slots__` attribute; or an item of a dict or a list."""

    def __init__(self, holder: Any, key: Any, is_attribute: bool = False) -> None:
        self.holder, self.key, self.is_attribute = holder, key, is_attribute

    def get(self) -> Any:
        try:
            return (
                object.__getattribute__(self.holder, self.key) if self.is_attribute else self.holder[self.key]
            )
        except (LookupError, ValueError, AttributeError):
            return UNSET

    def set(self, value: Any) -> None:
        if value is not UNSET:
            (object.__setattr__ if self.is_attribute else type(self.holder).__setitem__)(
                self.holder, self.key, value
            )
        elif self.get() is not UNSET:
            (object.__delattr__ if self.is_attribute else type(self.holder).__delitem__)(
                self.holder, self.key
            )


class Variables:
    """What one staged region changes. Refuses the region if it cannot be staged."""

    def __init__(self, plan: Plan, region: Region, helper: FunctionType) -> None:
        if region.obstacles:
            raise UnsupportedError([finding for _, finding in members(region.obstacles, plan.obstacles)])
        self._helper = helper
        self._region = region
        self._carried: list[_Slot] = []
        self._dead: list[tuple[_Slot, Any]] = []
        self._untracked: list[Store] = []
        changed = {name: bit for bit, name in members(region.changed, plan.variables)}
        missing = []
        for name, bit in sorted(changed.items()):
            slot = self._variable(name)
            value = slot.get()
            if value is UNSET and bit & region.needed:
                missing.append(name)
            is_always_set = value is not UNSET or not bit & region.unassigned
            if bit & region.live or (bit & region.maybe_live and is_always_set):
                self._carried.append(slot)
            else:
                self._dead.append((slot, value))
        if missing:
            raise UnsupportedError([_one_sided(name, region) for name in missing])
        for store in {store.text: store for _, store in members(region.stores, plan.stores)}.values():
            if found := self._stored(store, changed):
                self._carried.append(found)
            elif not (store.is_own and store.root in changed):
                self._untracked.append(store)
        self.size = len(self._carried)
        self.initial = self.read()

    def read(self) -> State:
        self._last = tuple([slot.get() for slot in self._carried])
        return self._last

    def write(self, state: State) -> bool:
        """Returns whether anything changed. What a backend only hands back is not assigned again."""
        changed = False
        for slot, last, value in zip(self._carried, self._last, state, strict=False):
            if value is not last:
                slot.set(value)
                changed = True
        self._last = state[: self.size]
        return changed

    def forget_the_dead(self) -> None:
        """One traced branch must not see what another did."""
        for slot, value in self._dead:
            slot.set(value)

    def refuse_lost_stores(self) -> None:
        """For when the backend has shown that it traces, and does not just run the block."""
        if self._untracked:
            hint = f"assign to a variable in the {self._region.what} and store that afterwards"
            message = (
                "`{}` cannot be assigned in a staged {}: it would happen once, whatever the staged value"
            )
            raise UnsupportedError(
                [Finding(message.format(s.text, self._region.what), s.where, hint) for s in self._untracked]
            )

    def _variable(self, name: str) -> _Slot:
        code = self._helper.__code__
        name = self._as_compiled(name)
        if name in code.co_freevars:
            cell: CellType = (self._helper.__closure__ or ())[code.co_freevars.index(name)]
            return _Slot(cell, "cell_contents", True)
        return _Slot(self._helper.__globals__, name)

    def _as_compiled(self, name: str) -> str:
        if not name.startswith("__") or name.endswith("__"):
            return name
        code = self._helper.__code__
        return next((known for known in (*code.co_freevars, *code.co_names) if known.endswith(name)), name)

    def _stored(self, store: Store, changed: dict[str, int]) -> _Slot | None:
        """The slot that a store assigns to, if that can be found without running any of the user's code."""
        if store.root is None or store.root in changed:
            return None
        slot = self._variable(store.root)
        key: Any
        for kind, key in store.path:
            holder = slot.get()
            if kind == "attribute":
                key = self._as_compiled(key)
                member = next((vars(c)[key] for c in type(holder).__mro__ if key in vars(c)), None)
                if type(member) is MemberDescriptorType:
                    slot = _Slot(holder, key, True)
                    continue
                if hasattr(type(member), "__set__"):
                    return None
                holder = _Slot(holder, "__dict__", True).get()
            elif kind == "variable":
                key = UNSET if key in changed else self._variable(key).get()
            if not (
                type(holder) is dict and type(key) in _PLAIN_KEYS or type(holder) is list and type(key) is int
            ):
                return None
            slot = _Slot(holder, key)
        return slot if slot.get() is not UNSET else None


def _one_sided(name: str, region: Region) -> Finding:
    how = "in only one branch of" if region.what == "`if`" else "only inside"
    message = f"`{name}` is set {how} a staged {region.what}, and is used afterwards"
    return Finding(message, region.where, f"give `{name}` a value before the {region.what}")
