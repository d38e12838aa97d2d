"""Ordinary `if`, `while` and `for` on traced arrays, under `jax.jit`. Needs the `jax` extra."""

import traceback

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import errwrap
from errwrap.passes import UNSET, Backend, control_flow

errwrap.hide(jax)


def without_unset(state):
    """To JAX, None is a value with no arrays in it."""
    return tuple(None if value is UNSET else value for value in state)


def with_unset(state, before):
    """`before` tells the None that stands for UNSET from one of the user's."""
    return tuple(
        UNSET if new is None and old is UNSET else new for new, old in zip(state, before, strict=True)
    )


def fit(state, other):
    """`state` with zeros for what only `other` has, and with the dtypes that the two promote to."""

    def promoted(ours, theirs):
        return jnp.asarray(ours, jnp.result_type(ours, theirs))

    def fitted(ours, theirs):
        if ours is UNSET:
            return jax.tree.map(jnp.zeros_like, theirs)
        return ours if theirs is None else jax.tree.map(promoted, ours, theirs)

    return tuple(map(fitted, state, other))


class Arm:
    """One branch, traced once however often JAX asks for it."""

    def __init__(self, branch, state):
        def run():
            self.result = branch(state)
            return without_unset(self.result)

        self.traced = jax.jit(run)
        self.shapes = jax.eval_shape(self.traced)

    def like(self, other):
        return lambda: fit(with_unset(self.traced(), self.result), other.shapes)


@errwrap.hide
class Jax(Backend):
    def is_staged(self, value):
        return isinstance(value, jax.core.Tracer)

    def cond(self, predicate, then, orelse, state):
        # In one arm, `x *= 2` would change a NumPy array for the other too.
        state = tuple(jnp.asarray(value) if isinstance(value, np.ndarray) else value for value in state)
        yes, no = Arm(then, state), Arm(orelse, state)
        return with_unset(lax.cond(jnp.bool_(predicate), yes.like(no), no.like(yes)), yes.result)

    def while_loop(self, test, body, state):
        start, step = self.carry(lambda _, values: body(values), None, state)
        end = lax.while_loop(lambda c: jnp.bool_(test(with_unset(c, state))), lambda c: step(None, c), start)
        return with_unset(end, state)

    def for_loop(self, iterable, body, state):
        item = jax.ShapeDtypeStruct(iterable.shape[1:], iterable.dtype)
        start, step = self.carry(body, item, state)
        return with_unset(lax.scan(lambda c, x: (step(x, c), None), start, iterable)[0], state)

    def carry(self, body, item, state):
        """A loop's state must keep its types, so the first round is traced ahead to learn them."""
        after = jax.eval_shape(
            lambda x, c: without_unset(body(x, with_unset(c, state))), item, without_unset(state)
        )
        start = fit(state, after)
        return start, lambda x, c: fit(body(x, with_unset(c, state)), start)


staged = errwrap.convert(passes=[control_flow(Jax())])


@staged
def huber(x):
    if -1 < x < 1:
        return x * x / 2
    return abs(x) - 0.5


@staged
def collatz_steps(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@staged
def capped_sum(rows, cap):
    total = jnp.zeros(rows.shape[1])
    for row in rows:
        if row[0] < 0:
            continue
        if total.sum() > cap:
            break
        total = total + row * row
    return total.sum()


@staged
def first_over(rows, limit):
    for row in rows:
        if row.sum() > limit and not row[0] < 0:
            return row
    return -rows[0]


@staged
def mismatched(rows):
    total = jnp.zeros(3)
    for row in rows:
        if row[0] > 0:
            total = total + row
    return total


if __name__ == "__main__":
    rows = jnp.array([[1.0, 2.0], [-1.0, 9.0], [3.0, 4.0], [5.0, 6.0]])
    print(
        "jit:  ", jax.jit(collatz_steps)(27), jax.jit(capped_sum)(rows, 10.0), jax.jit(first_over)(rows, 5.0)
    )
    print("grad: ", jax.grad(huber)(0.5), jax.grad(huber)(-3.0))
    print("vmap: ", jax.vmap(collatz_steps)(jnp.arange(1, 8)))
    try:
        jax.jit(mismatched)(rows)
    except TypeError:
        print(traceback.format_exc())
