"""Functions that fail when called with 0. They are here since pytest rewrites test modules."""

import contextlib

FAILING = []


def failing(function):
    FAILING.append(function)
    return function


def divide(n):
    return 1 / n


def drive(coroutine):
    while True:
        coroutine.send(None)


class Manager:
    def __init__(self, fails=False):
        self.fails = fails

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.fails:
            raise KeyError("exit")

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exception):
        return False


@failing
def in_an_expression(n):
    if n == 0:
        return ("é", 3 + 1 / n)


@failing
def over_lines(n):
    if n == 0:
        return [
            1,
            {"a": 1}[
                n
            ],
        ]  # fmt: skip


@failing
def in_a_method_chain(n):
    return (
        "a b"
        .split()
        .index(n)
    )  # fmt: skip


@failing
def in_a_callee(n):
    for step in range(3):
        if step == 2:
            return 1 + divide(n)


@failing
def in_an_assertion(n):
    if n == 0:
        assert n, "zero"


@failing
def in_nested_functions(n):
    def outer(depth):
        if depth:
            return outer(depth - 1) + 1
        return (lambda: [1 / n for _ in "a"])()

    if n == 0:
        return outer(3)


@failing
def in_a_generator_expression(n):
    return sum(step / n for step in range(2))


@failing
def in_a_class(n):
    if n == 0:

        class Inner:
            def method(self):
                return 1 / n

        return Inner().method()


@failing
def in_a_class_body(n):
    if n == 0:

        class Inner:
            value = 1 / 0


@failing
def bare_raise(n):
    try:
        return 1 / n
    except ZeroDivisionError:
        if n == 0:
            raise


@failing
def bare_raise_in_a_callee(n):
    def again():
        if n == 0:
            raise

    try:
        return divide(n)
    except ZeroDivisionError:
        again()


@failing
def bare_raise_of_nothing(n):
    if n == 0:
        raise


@failing
def raise_by_name(n):
    try:
        return 1 / n
    except ZeroDivisionError as error:
        raise error


@failing
def raise_later(n):
    try:
        divide(n)
    except ZeroDivisionError as error:
        saved = error
    if saved:
        raise saved


@failing
def with_a_cause(n):
    try:
        return divide(n)
    except ZeroDivisionError as error:
        raise ValueError("bad") from error


@failing
def with_a_context(n):
    try:
        try:
            return divide(n)
        except ZeroDivisionError:
            return {}[n]
    finally:
        [][n]


@failing
def through_finally(n):
    try:
        if n == 0:
            return 1 / n
    finally:
        with contextlib.suppress(KeyError):
            {}[n]


@failing
def through_with(n):
    with Manager(), contextlib.ExitStack():
        while True:
            divide(n)


@failing
def in_exit(n):
    with Manager(fails=True):
        divide(n)


@failing
def in_a_group(n):
    errors = []
    for step in range(2):
        try:
            step / n
        except ZeroDivisionError as error:
            errors.append(error)
    raise ExceptionGroup("both", errors)


@failing
def in_except_star(n):
    try:
        raise ExceptionGroup("three", [KeyError(), ValueError(), OSError()])
    except* KeyError:
        divide(n)
    except* ValueError:
        [][n]


@failing
def bare_raise_in_except_star(n):
    try:
        raise ExceptionGroup("three", [KeyError(), ValueError(), OSError()])
    except* KeyError:
        raise
    except* ValueError:
        pass


@failing
def lone_exception_in_except_star(n):
    try:
        divide(n)
    except* ZeroDivisionError:
        [][n]


@failing
def unbound(n):
    if n:
        rate = 1
    if n == 0:
        return rate + 1


@failing
def deleted_twice(n):
    if n == 0:
        del n
        del n


@failing
def unbound_in_a_closure(n):
    def read():
        return rate + 1

    if n == 0:
        return read()
    rate = 1


@failing
def name_error_by_hand(n):
    if n == 0:
        raise NameError(n, name="n")


@failing
def in_a_generator(n):
    def inner():
        yield 1
        if n == 0:
            yield 1 / n

    def outer():
        yield from inner()

    return list(outer())


@failing
def thrown_into_a_generator(n):
    def numbers():
        try:
            yield 1
        finally:
            abs(n)

    generator = numbers()
    next(generator)
    return generator.throw(KeyError(n))


@failing
def stop_iteration_in_a_generator(n):
    def numbers():
        yield next(iter(()))

    return list(numbers())


@failing
def in_a_coroutine(n):
    async def numbers():
        yield 1
        yield 1 / n

    async def total():
        async with Manager():
            return [number async for number in numbers()]

    return drive(total())


@failing
def in_a_pattern(n):
    match [n]:
        case [value] if value == 0:
            return 1 / value


FAILING.append(lambda n: 1 + 1 / n)
