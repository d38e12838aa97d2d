"""The names that passes add to a tree: temporaries, and those that stand for live objects."""

from __future__ import annotations

import builtins
from collections.abc import Container, Mapping
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType

from errwrap.compiler.snapshots import Snapshot
from errwrap.origin import Shared

#: The node attribute that holds a `Binding`.
BOUND = "_errwrap_bound"
# Other objects may run any code when asked for a name.
_NAMED = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type)


class Binding(Shared):
    """What a name stands for, so that it means the same when it is used in another function."""

    __slots__ = ("name", "value")

    def __init__(self, name: str, value: object) -> None:
        self.name = name
        self.value = value

    def _arguments(self) -> list[object]:
        return ["", None]  # The object stays in this process.


class Names:
    def __init__(self, visible: Container[str]) -> None:
        #: What the function can see without its text saying so.
        self._visible = visible
        self.fresh: set[str] = set()
        self.bound: dict[str, object] = {}
        self._name_of_bound: dict[int, str] = {}
        self._counts: dict[str, int] = {}
        self._in_tree: set[str] = set()
        #: Trees whose words are gathered only once some pass asks for a name.
        self._unread: list[Snapshot] = []

    def avoid(self, snapshot: Snapshot) -> None:
        self._unread.append(snapshot)

    def leave_function(self) -> None:
        """In a module, the next function need not avoid this one's names, so its trees can be freed."""
        self._unread.clear()

    def inherit(self, fresh: frozenset[str], bound: Mapping[str, object]) -> None:
        self.fresh |= fresh
        self.bound.update(bound)

    def new(self, stem: str) -> str:
        if not isinstance(stem, str) or not f"_{stem}".isidentifier():
            raise ValueError(f"a name cannot be made from {stem!r}; give letters, digits and underscores")
        # One leading underscore only, since a class would mangle two.
        stem = stem.lstrip("_") or "t"
        while True:
            count = self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"_{stem}_{count}"
            if not self._is_taken(name) and name not in self._visible and name not in vars(builtins):
                self.fresh.add(name)
                return name

    def bind(self, value: object, stem: str | None = None) -> str:
        name = self._name_of_bound.get(id(value))
        if name is None:
            if stem is None and type(value) in _NAMED:
                stem = getattr(value, "__name__", None)
            name = self.new(stem if type(stem) is str and stem.isidentifier() else "bound")
            self._name_of_bound[id(value)] = name
            self.bound[name] = value
        return name

    def bind_as(self, name: str, value: object) -> str:
        """Bind `value` to `name`, or to a new name if the tree has another use for that one."""
        is_free = not self._is_taken(name) or (
            self.bound.get(name, self) is value and name not in self._in_tree
        )
        if not is_free or name in self._visible:
            return self.bind(value, name)
        self.bound[name] = value
        return name

    def _is_taken(self, name: str) -> bool:
        while self._unread:
            for state in self._unread.pop().states:
                for value in state.values():
                    if type(value) is str:
                        self._in_tree.add(value.partition(".")[0])
                    elif type(value) is list and value and type(value[0]) is str:
                        self._in_tree.update(value)
        return name in self._in_tree or name in self.fresh or name in self.bound
