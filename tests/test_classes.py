import abc
import ast
import ctypes
import dataclasses
import enum
import functools
import typing

import attrs
import pytest
from projects import Mark, NoWhile, failure

import errwrap

marked = errwrap.convert(passes=[Mark])


class Base:
    def inherited(self):
        return "mark"


def outside(self):
    return "mark"


def without_wraps(function):
    return lambda self: ("mark", function(self))


class Descriptor:
    __slots__ = ("function",)

    def __init__(self, function):
        self.function = function

    def __get__(self, instance, owner):
        return self.function(instance)


def test_every_kind_of_member():
    class Box(Base):
        def method(self):
            return self.__private(), super().inherited()

        def __private(self):
            return "mark"

        @staticmethod
        def static():
            return "mark"

        @classmethod
        def of_class(cls):
            return "mark"

        @property
        def value(self):
            return "mark"

        @value.setter
        def value(self, new):
            self.set = "mark"

        @functools.cached_property
        def cached(self):
            return "mark"

        short = lambda self: "mark"  # noqa: E731

        class Inner:
            def method(self):
                return "mark"

    assert marked(Box) is Box
    box = Box()
    box.value = 1
    found = [box.static(), box.of_class(), box.value, box.set, box.cached, box.short(), Box.Inner().method()]
    assert found == ["mark!"] * 7
    assert box.method() == ("mark!", "mark")


def test_members_from_elsewhere_are_left_alone():
    class Neighbour:
        def method(self):
            return "mark"

    @marked
    class Box(Base):
        borrowed, function, near, other = Base.inherited, outside, Neighbour.method, Neighbour

    box = Box()
    assert {box.inherited(), box.borrowed(), box.function(), box.near(), Neighbour().method()} == {"mark"}


def test_aliases_stay_one_object():
    @marked
    class Box:
        def __add__(self, other=None):
            return "mark"

        __radd__ = __add__
        first = second = property(__add__)

    assert Box.__radd__ is Box.__add__ is Box.first.fget
    assert Box.first is Box.second
    assert 1 + Box() == "mark!"


def test_functions_that_other_objects_hold():
    @marked
    class Box:
        @functools.lru_cache(maxsize=3)  # noqa: B019
        def cached(self):
            return "mark"

        @without_wraps
        def wrapped(self):
            return "mark"

        @Descriptor
        def described(self):
            return "mark"

        def listed(self, *, suffix="."):
            return "mark" + suffix

        table = {"key": [listed]}

        @functools.singledispatchmethod
        def kind(self, value):
            return "mark any"

        @kind.register(int)
        def _(self, value):
            return "mark int"

        @kind.register(str)
        def _(self, value):
            return "mark str"

    box = Box()
    assert (box.cached(), box.described, box.wrapped()) == ("mark!", "mark!", ("mark", "mark!"))
    assert Box.cached.cache_info().maxsize == 3
    assert Box.table["key"][0] is Box.listed
    assert box.listed() == "mark!."
    assert [box.kind(x) for x in (1.0, 1, "")] == ["mark any!", "mark int!", "mark str!"]


@pytest.mark.parametrize("slots", [False, True])
def test_dataclass(slots):
    @dataclasses.dataclass(slots=slots, frozen=True)
    class Point:
        x: str = dataclasses.field(default_factory=lambda: "mark")

        def name(self):
            return "mark"

    generated = Point.__init__, Point.__repr__, Point.__eq__
    marked(Point)
    assert (Point.__init__, Point.__repr__, Point.__eq__) == generated
    assert (Point().x, Point().name()) == ("mark!", "mark!")


def test_attrs():
    seen = []

    @marked
    @attrs.define
    class Point:
        x: str = attrs.field()

        @x.default
        def _default(self):
            return "mark default"

        @x.validator
        def _check(self, attribute, value):
            seen.append("mark check")

        @functools.cached_property
        def cached(self):
            return "mark"

    point = Point()
    assert (point.x, point.cached, seen) == ("mark default!", "mark!", ["mark check!"])


def test_named_tuples():
    @marked
    class Pair(typing.NamedTuple):
        x: int

        def name(self):
            return "mark"

    @marked
    class Outer:
        class Inner(typing.NamedTuple):
            def name(self):
                return "mark"

    assert Pair(1)._replace(x=2).name() == Outer.Inner().name() == "mark!"


def test_enum():
    @marked
    class Colour(enum.Enum):
        @staticmethod
        def _generate_next_value_(name, start, count, values):
            return "mark"

        def __new__(cls, value):
            member = object.__new__(cls)
            member._value_ = value
            return member

        RED = enum.auto()

        @enum.property
        def label(self):
            return "mark"

        @classmethod
        def _missing_(cls, value):
            return cls.RED if value == "mark?" else None

    assert Colour("mark") is Colour("mark?!") is Colour.RED
    assert Colour.RED.label == Colour._generate_next_value_("", 0, 0, []) == "mark!"
    assert "object.__new__" in errwrap.generated_source(Colour.__new_member__)


def test_abstract_members_stay_abstract():
    @marked
    class Shape(abc.ABC):
        @abc.abstractmethod
        def area(self):
            return "mark"

        @property
        @abc.abstractmethod
        def name(self): ...

    class Incomplete(Shape):
        pass

    assert Incomplete.__abstractmethods__ == {"area", "name"}
    assert Shape.area(None) == "mark!"


def test_members_named_like_the_types_own_attributes():
    @marked
    class Proxy:
        @property
        def __class__(self):
            return "mark"

        @property
        def __name__(self):
            return "mark"

    assert (Proxy().__class__, Proxy().__name__, Proxy.__name__) == ("mark!", "mark!", "Proxy")


def test_metaclasses_that_guard_their_attributes():
    class Frozen(type):
        def __setattr__(cls, name, value):
            raise AttributeError(name)

    @marked
    class Box(metaclass=Frozen):
        def name(self):
            return "mark"

    @marked
    class Struct(ctypes.Structure):
        def name(self):
            return "mark"

    assert Box().name() == Struct().name() == "mark!"


@pytest.mark.parametrize("changes", [{"__module__": "public"}, {"__name__": "New", "__qualname__": "New"}])
def test_a_relabelled_class(changes):
    class Box:
        def name(self):
            return "mark"

    for name, value in changes.items():
        setattr(Box, name, value)
    assert marked(Box)().name() == "mark!"


def test_all_or_nothing():
    class Box:
        @functools.cache  # noqa: B019
        def good(self):
            return "mark"

        def first(self):
            while self:
                pass

        def second(self):
            while not self:
                pass

    before = dict(vars(Box))
    with pytest.raises(errwrap.UnsupportedError) as caught:
        errwrap.convert(Box, passes=[Mark, NoWhile])
    assert [finding.where.function for finding in caught.value.findings] == ["first", "second"]
    with pytest.warns(errwrap.ConversionWarning, match="while is not supported"):
        assert errwrap.convert(Box, passes=[Mark, NoWhile], fallback=True) is Box
    assert dict(vars(Box)) == before
    assert Box().good() == "mark"


def test_a_held_function_cannot_take_a_decorator_from_a_pass():
    def decorate(node, ctx):
        node.decorator_list.append(ast.Name("without_wraps", ast.Load()))
        return node

    class Box:
        @Descriptor
        def held(self):
            return 1

    with pytest.raises(errwrap.ConversionError, match="Box.held with its class: another object holds it"):
        errwrap.convert(Box, passes=[decorate])
    assert Box().held == 1


def test_opting_out():
    @marked
    class Box:
        @errwrap.do_not_convert
        @staticmethod
        def name():
            return "mark"

    assert Box.name() == "mark"


def test_tracebacks_are_as_before():
    class Box:
        @Descriptor
        def held(self):
            return len("mark") / 0

        def method(self):
            return "mark" + self.held

    before = failure(Box().method)
    assert failure(marked(Box)().method) == before


def test_a_built_in_class_is_refused():
    with pytest.raises(errwrap.SourceUnavailableError, match="dict: it is built in"):
        errwrap.convert(dict)
