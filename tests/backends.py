"""Backends for the tests of `control_flow`."""

import operator

from errwrap.passes import UNSET, Backend


class Eager(Backend):
    """Stages every bool and every range, runs them at once, and logs each call's state."""

    def __init__(self):
        self.calls = []

    def is_staged(self, value):
        return type(value) in (bool, range)

    def cond(self, predicate, then, orelse, state):
        self.calls.append(("cond", state))
        return super().cond(predicate, then, orelse, state)

    def while_loop(self, test, body, state):
        self.calls.append(("while", state))
        return super().while_loop(test, body, state)

    def for_loop(self, iterable, body, state):
        self.calls.append(("for", state))
        return super().for_loop(iterable, body, state)


class Symbol:
    """A value that is computed later, from a scope that maps placeholders to values."""

    def __init__(self, compute=None):
        self.compute = compute

    def __bool__(self):
        raise AssertionError("Python tested the truth of a staged value")


def _lift(function):
    def apply(*operands):
        return Symbol(lambda scope: function(*[evaluate(operand, scope, True) for operand in operands]))

    return apply


for _name in ("add", "sub", "mul", "mod"):
    _apply = _lift(getattr(operator, _name))
    setattr(Symbol, f"__{_name}__", _apply)
    setattr(Symbol, f"__r{_name}__", lambda self, other, _apply=_apply: _apply(other, self))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg"):
    setattr(Symbol, f"__{_name}__", _lift(getattr(operator, _name)))


def evaluate(value, scope, is_operand=False):
    if isinstance(value, tuple):
        return tuple(evaluate(item, scope) for item in value)
    if isinstance(value, Symbol):
        if id(value) not in scope:
            scope[id(value)] = value.compute(scope)
        value = scope[id(value)]
    assert not (is_operand and value is UNSET), "a placeholder was read"
    return value


class Tracer(Backend):
    """Runs each branch and body once, on placeholders, as a compiler does."""

    def is_staged(self, value):
        return isinstance(value, Symbol)

    def cond(self, predicate, then, orelse, state):
        yes, no = then(state), orelse(state)
        return self._unpacked(lambda scope: evaluate(yes if evaluate(predicate, scope) else no, scope), state)

    def while_loop(self, test, body, state):
        holes = tuple(Symbol() for _ in state)
        goes_on, after = test(holes), body(holes)

        def run(scope):
            values = evaluate(state, scope)
            while evaluate(goes_on, inner := self._scope(scope, holes, values)):
                values = evaluate(after, inner)
            return values

        return self._unpacked(run, state)

    def for_loop(self, iterable, body, state):
        item, holes = Symbol(), tuple(Symbol() for _ in state)
        after = body(item, holes)

        def run(scope):
            values = evaluate(state, scope)
            for value in evaluate(iterable, scope):
                values = evaluate(after, self._scope(scope, (item, *holes), (value, *values)))
            return values

        return self._unpacked(run, state)

    def _scope(self, outer, holes, values):
        return outer | dict(zip(map(id, holes), values, strict=True))

    def _unpacked(self, compute, state):
        whole = Symbol(compute)
        return tuple(Symbol(lambda scope, i=i: evaluate(whole, scope)[i]) for i in range(len(state)))


def traced(function, arity):
    """Trace `function` once, and return a function that runs the trace."""
    holes = [Symbol() for _ in range(arity)]
    result = function(*holes)
    return lambda *values: evaluate(result, dict(zip(map(id, holes), values, strict=True)))
