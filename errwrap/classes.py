"""Converts, in place, the functions that were written in a class's body."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from types import FunctionType
from typing import Any

from errwrap.errors import ConversionError, Finding, SourceUnavailableError, UnsupportedError
from errwrap.ownership import OPTED_OUT
from errwrap.reach import class_attribute, functions_within, held_by
from errwrap.targets import Convert, heading_of, replace_function

_IMMUTABLE_TYPE = 1 << 8


def convert_class(cls: type, convert: Convert) -> type:
    """Nothing is changed until every member has been converted.

    A plain member is replaced. A function that something else holds too, such as a cache, a dispatch
    table or a validator, must stay the same object, and is given the new code.
    """
    if cls.__flags__ & _IMMUTABLE_TYPE:
        message = f"cannot find the source of {cls.__qualname__}: it is built in, and has no Python file"
        raise SourceUnavailableError(Finding(message, hint="convert a Python subclass of it"))
    plain: list[tuple[type, str, object, list[FunctionType]]] = []
    holders: list[object] = []
    for owner in _with_nested_classes(cls):
        for name, member in vars(owner).items():
            # To assign to a name such as `__class__` or `__name__` would run the metaclass's descriptor.
            is_assignable = not hasattr(type(class_attribute(type(owner), name)), "__set__")
            if is_assignable and (parts := _plain_parts(member)):
                plain.append((owner, name, member, parts))
                holders += [value for part in parts for value in held_by(part)]
            else:
                holders.append(member)
    held = {function for function in functions_within(holders) if _is_written_in(function, cls)}
    own = {part for *_, parts in plain for part in parts if _is_written_in(part, cls)}

    new = _convert_all(sorted(own | held, key=lambda function: function.__code__.co_firstlineno), convert)
    for function in held:
        _check_fits(function, new[function])
    replaced = {function: new[function] for function in own - held}
    # By identity, so that two names for one member still name one object.
    members = {
        id(member): replace_function(member, lambda function: replaced.get(function, function))
        for *_, member, parts in plain
        if not replaced.keys().isdisjoint(parts)
    }

    for owner, name, member, _ in plain:
        if id(member) in members:
            _set_member(owner, name, members[id(member)])
    for function in held:
        function.__code__ = new[function].__code__
        function.__defaults__ = new[function].__defaults__
        function.__kwdefaults__ = new[function].__kwdefaults__
    return cls


def _with_nested_classes(cls: type) -> Iterator[type]:
    classes = [cls]
    for owner in classes:
        yield owner
        for member in vars(owner).values():
            if issubclass(type(member), type) and not any(member is known for known in classes):
                # A named tuple forgets where it was defined.
                is_bare = issubclass(member, tuple) and member.__module__ == owner.__module__
                if is_bare or member.__qualname__.startswith(f"{owner.__qualname__}."):
                    classes.append(member)


def _plain_parts(member: Any) -> list[FunctionType]:
    """The functions of a member that can be made anew from them; none for any other member."""
    kind, parts = type(member), [member]
    if kind is staticmethod or kind is classmethod:
        parts = [member.__func__]
    elif kind is property:
        parts = [part for part in (member.fget, member.fset, member.fdel) if part is not None]
    elif kind is cached_property:
        parts = [member.func]
    is_plain = all(type(part) is FunctionType and "__wrapped__" not in part.__dict__ for part in parts)
    return parts if is_plain else []


def _is_written_in(function: FunctionType, cls: type) -> bool:
    code, namespace = function.__code__, function.__globals__
    if OPTED_OUT in function.__dict__ or code.co_name == "__annotate__":
        return False
    names = code.co_qualname.split(".")
    is_same_module = namespace.get("__name__") == cls.__module__
    # Each class that the code is in, by its qualified name.
    for end in (end for end in range(1, len(names)) if "<locals>" not in names[end - 1 : end + 1]):
        path = names[:end]
        found = _look_up(path, namespace)
        if found is cls:
            return True
        if ".".join(path) == cls.__qualname__:
            # The module's name may have been changed, or the class may not be bound to its own name yet.
            is_ours = is_same_module or found is None
        elif cls.__qualname__ == cls.__name__ and is_same_module and found is None:
            # A named tuple, or a class that its factory renamed, has lost its path.
            is_ours = path[-1] == cls.__name__ or ("<locals>" in path and code.co_name in vars(cls))
        else:
            is_ours = False
        if is_ours:
            return not any(function in _plain_parts(x) for b in cls.__mro__[1:] for x in vars(b).values())
    return False


def _look_up(path: list[str], namespace: dict[str, Any]) -> type | None:
    found = namespace.get(path[0])
    for name in path[1:]:
        found = vars(found).get(name) if isinstance(found, type) else None
    return found if isinstance(found, type) else None


def _convert_all(functions: list[FunctionType], convert: Convert) -> dict[FunctionType, FunctionType]:
    new = {}
    findings: list[Finding] = []
    for function in functions:
        try:
            new[function] = convert(function)
        except UnsupportedError as error:
            findings += error.findings
    if findings:
        raise UnsupportedError(findings)
    return new


def _check_fits(function: FunctionType, new: object) -> None:
    old = function.__code__
    if isinstance(new, FunctionType) and new.__code__.co_firstlineno == old.co_firstlineno:
        if new.__code__.co_freevars == old.co_freevars and new.__globals__ is function.__globals__:
            return
    message = (
        f"cannot convert {old.co_qualname} with its class: another object holds it, "
        "and a pass added a decorator or changed its closure"
    )
    hint = "put convert directly above this def, and errwrap.do_not_convert above that"
    raise ConversionError(Finding(message, heading_of(function), hint))


def _set_member(owner: type, name: str, member: object) -> None:
    """As the class statement did, without asking the metaclass."""
    try:
        type.__setattr__(owner, name, member)
    except TypeError:  # A metaclass that is written in C insists.
        setattr(owner, name, member)
