"""Three values that a tracing compiler must refuse, and what its user is told about each."""

import sys
import traceback
from dataclasses import dataclass
from typing import NamedTuple

import errwrap
from errwrap.passes import Reject, check_values


@dataclass
class Tensor:
    value: float
    requires_grad: bool = False

    def __mul__(self, other):
        return Tensor(self.value * other.value, self.requires_grad or other.requires_grad)

    def detach(self):
        return Tensor(self.value)


def traceable(value):
    # A rule is given each container too, and a dict's keys.
    if not isinstance(value, Tensor | int | float | str | tuple | list | dict):
        return Reject("this type cannot be traced", hint="pass tensors and numbers, or containers of them")


def constant(value):
    if isinstance(value, Tensor) and value.requires_grad:
        return Reject(
            "a tensor that requires a gradient cannot be a constant",
            hint="make it a parameter of the function, or detach it beforehand",
        )


def returnable(value):
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return Reject("a named tuple is not supported", hint="return a plain tuple or a dict")


jit = errwrap.convert(passes=[check_values(arguments=traceable, captures=constant, returns=returnable)])

# The rest is what the compiler's user writes.

weight = Tensor(3.0, requires_grad=True)


class Stats(NamedTuple):
    mean: float
    peak: float


@jit
def first_input(scale, batch):
    return scale * batch["inputs"][0]


@jit
def predict(x):
    return x * weight


@jit
def step(x):
    loss = x * x
    return loss, Stats(0.5, 2.0)


def show_failure(title, function, *arguments):
    print(f"--- {title}")
    try:
        function(*arguments)
    except errwrap.UnsupportedValueError:
        traceback.print_exc(file=sys.stdout)


if __name__ == "__main__":
    show_failure("An argument", first_input, Tensor(2.0), {"inputs": [range(3)]})
    show_failure("A captured tensor", predict, Tensor(2.0))
    show_failure("A result", step, Tensor(2.0))
    weight = weight.detach()
    print("--- With the weight detached:", predict(Tensor(2.0)))
