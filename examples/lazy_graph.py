"""A lazy array graph with reverse-mode gradients, whose errors show the line that built the operation."""

import math
import sys
import traceback

import errwrap


@errwrap.hide
class Array:
    """A list of numbers that is computed only when it is asked for."""

    def __init__(self, name, compute, inputs=(), partials=(), forward=None):
        self.compute, self.inputs = compute, inputs
        #: For each input, the derivative by it, as a function of the inputs' elements.
        self.partials = partials
        if forward is None:
            self.site = errwrap.capture_site(label=name)
        else:
            self.site = errwrap.capture_site(label=name, derived_from=forward.site, reason="gradient of")

    @classmethod
    def of(cls, *numbers):
        return cls("constant", lambda: list(numbers))

    @classmethod
    def each(cls, name, function, inputs, partials=(), forward=None):
        def compute(*columns):
            return [function(*row) for row in zip(*columns, strict=True)]

        return cls(name, compute, inputs, partials, forward)

    def __add__(self, other):
        return Array.each("add", lambda a, b: a + b, [self, other], [lambda a, b: 1, lambda a, b: 1])

    def __mul__(self, other):
        return Array.each("mul", lambda a, b: a * b, [self, other], [lambda a, b: b, lambda a, b: a])

    def sqrt(self):
        return Array.each("sqrt", math.sqrt, [self], [lambda a: 0.5 / math.sqrt(a)])

    def gradient(self, by):
        """The graph for the derivative of the sum of this array's elements by the array `by`."""
        totals = {self: Array.each("ones", lambda _: 1.0, [self])}
        for array in reversed(self.in_order()):
            for source, partial in zip(array.inputs, array.partials, strict=True):
                slope = Array.each("slope", partial, array.inputs, forward=array)
                term = Array.each("chain", lambda a, b: a * b, [totals[array], slope], forward=array)
                totals[source] = totals[source] + term if source in totals else term
        return totals[by]

    def in_order(self, done=None):
        """This array and all that it needs, each after its inputs."""
        done = {} if done is None else done
        if self not in done:
            for source in self.inputs:
                source.in_order(done)
            done[self] = None
        return done

    def run(self):
        values = {}
        for array in self.in_order():
            with array.site.blame():
                values[array] = array.compute(*[values[source] for source in array.inputs])
        return values[self]


# The rest is what the framework's user writes.


def length(x, y):
    return (x * x + y * y).sqrt()


@errwrap.convert
def show(title, array):
    print(f"--- {title}")
    try:
        print(array.run())
    except (ValueError, ZeroDivisionError):
        traceback.print_exc(file=sys.stdout)


if __name__ == "__main__":
    x = Array.of(3.0, 0.0)
    show("A gradient", length(x, Array.of(4.0, 1.0)).gradient(x))
    show("Arrays of different sizes", length(x, Array.of(4.0)))
    at_origin = length(x, Array.of(4.0, 0.0))
    show("A length of zero", at_origin)
    show("Its gradient", at_origin.gradient(x))
