"""Calls a backend's `cond`, which may run one arm or trace both."""

from __future__ import annotations

from collections.abc import Callable

from errwrap.passes.staging.backend import UNSET, Backend, State, checked
from errwrap.passes.staging.own_builtins import BUILTINS
from errwrap.passes.staging.variables import Carried
from errwrap.runtime.refusals import as_refusal, is_refusing

__builtins__ = BUILTINS

Arm = Callable[[], State]

_UNDECIDED = (
    "errwrap: this was raised while a branch was traced, whatever the staged value is, so `except` cannot "
    "handle it; set a variable in the branch instead"
)


def cond(
    backend: Backend,
    predicate: object,
    then: Arm,
    orelse: Arm,
    carried: Carried,
    extra: State,
    is_handled: bool,
) -> State:
    """Each arm returns values like `extra`, which follow the carried ones in the state.

    `is_handled` says that the function has a handler for what the arms raise.
    """
    outcomes: dict[object, State] = {}
    errors: list[Exception] = []

    def staged(arm: Arm) -> Callable[[State], State]:
        def run(state: State) -> State:
            if outcomes:
                carried.forget_the_dead()
            carried.write(state)
            try:
                outcomes[arm] = arm()
            except Exception as error:
                if not is_handled or is_refusing():
                    raise
                # The handler may run only if this arm was chosen, and the backend has yet to show that.
                errors.append(error)
                outcomes[arm] = extra
            return carried.read() + outcomes[arm]

        return run

    given = carried.initial + extra
    try:
        state = checked(backend.cond(predicate, staged(then), staged(orelse), given), given, "cond")
    except Exception:
        if not errors:
            raise
    if errors:
        del errors[1:]
        if len(outcomes) > 1:
            vars(as_refusal(errors[0])).setdefault("__notes__", []).append(_UNDECIDED)
        raise errors.pop()
    carried.write(state)
    if len(outcomes) < 2:
        return state[carried.size :]
    carried.refuse_lost_stores()
    carried.forget_the_dead()
    # A flag on which both arms agree is known, whatever the backend has made of it.
    merged = zip(*outcomes.values(), state[carried.size :], extra, strict=True)
    return tuple(
        one if one is other and type(one) is bool and blank is not UNSET else value
        for one, other, value, blank in merged
    )
