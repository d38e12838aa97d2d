"""Runs a function's statements once a staged value decides them, by calling pieces of its helper."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from operator import is_
from typing import Any
from weakref import ref

from errwrap.errors import Finding
from errwrap.passes.staging.arms import cond
from errwrap.passes.staging.backend import UNSET, Backend, State, checked
from errwrap.passes.staging.flows import FELL_THROUGH, Flow, from_state
from errwrap.passes.staging.own_builtins import BUILTINS
from errwrap.passes.staging.plan import BREAK, NORMAL, RETURN, Loop, Plan, Region
from errwrap.passes.staging.variables import Variables, refusal

__builtins__ = BUILTINS

#: After a staged `break`, a Python iterator is unrolled to its end. One with no length may have none.
MOST_UNROLLED_ROUNDS = 1000


class _Cursor(islice):  # type: ignore[type-arg]
    __slots__ = ("__weakref__", "is_sized", "is_iterator")
    is_sized: bool
    is_iterator: bool


def cursor(holder: list[Any], iterable: Iterable[Any]) -> Iterable[Any]:
    """An iterator that `holder` can reach. It does so weakly, so that `break` still closes a generator."""
    iterator = _Cursor(iterable, None)
    iterator.is_sized = hasattr(type(iterable), "__len__")
    iterator.is_iterator = hasattr(type(iterable), "__next__")
    holder.append(ref(iterator))
    return iterator


class Stager:
    """What a converted function holds: it starts a `Run` on an activation's helper."""

    def __init__(self, backend: Backend, plan: Plan) -> None:
        self.backend = backend
        self.plan = plan

    def __call__(self, helper: Any) -> Run:
        return Run(self.backend, self.plan, helper)


class Run:
    """Methods that run statements return a `Flow`, or None if they simply reached their end."""

    def __init__(self, backend: Backend, plan: Plan, helper: Any) -> None:
        self.backend = backend
        self.plan = plan
        self.helper = helper

    def jump(self, exit: int, value: object = UNSET) -> Flow:
        return Flow((exit,), (), value)

    def block(self, index: int, start: int = 0, flow: Flow | None = None) -> Flow | None:
        """Run a block from `start`, as far as `flow`, the outcome of what came before, lets it."""
        pieces = self.plan.blocks[index].pieces
        while flow is None or (flow := self.resume(flow, index, start)) is None:
            if start == len(pieces):
                return None
            flow = self.helper(pieces[start], self)
            start += 1
        return None if flow.exit == NORMAL else flow

    def resume(self, flow: Flow, index: int, start: int) -> Flow | None:
        """Deal with the rest of a block after `flow`; or return None if that is simply to be run."""
        if flow.finished == index:
            return flow
        if flow.exit == NORMAL:
            return None
        block = self.plan.blocks[index]
        if NORMAL in flow.exits and start < len(block.pieces):
            rest, jumps = block.rests[start], flow.exits[1:]
            needed = 0
            for exit in jumps:
                needed |= block.live_at[exit]
            jumped = flow.among(jumps)
            flow = self._branch(
                flow.flags[0],
                lambda: jumped,
                lambda: self.block(index, start),
                rest._replace(live=rest.live | needed, needed=rest.needed | needed, unassigned=-1),
                sorted({*jumps, *rest.exits}),
            )
        return flow._replace(finished=index)

    def stage_if(self, index: int, predicate: object) -> Flow | None:
        region, then, orelse, fused = self.plan.branches[index]

        def arm(block: int) -> Flow | None:
            flow = self.block(block)
            return self.block(*fused, flow) if fused else flow

        flow = self._branch(predicate, lambda: arm(then), lambda: arm(orelse), region, region.exits)
        if fused:
            return flow._replace(finished=fused[0])
        return self._handed_on(flow, region)

    def stage_while(self, index: int, first_test: object) -> Flow | None:
        loop = self.plan.loops[index]
        if len(loop.endings) > 1 or loop.head_region.changed:
            return self._while_with_flags(loop, first_test, FELL_THROUGH)
        variables = Variables(self.plan, loop.region, self.helper, is_loop=True)
        unused = [first_test]

        def test(state: State) -> object:
            # The test has been evaluated for this state already, and Python would not do it twice.
            if unused and all(map(is_, state, variables.initial)):
                return unused.pop()
            variables.write(state)
            return self.helper(loop.head, self)

        def body(state: State) -> State:
            unused.clear()
            variables.write(state)
            self.block(loop.body)
            return variables.read()

        self._end_loop(self.backend.while_loop(test, body, variables.initial), variables, (), "while_loop")
        return self._leave(loop, FELL_THROUGH)

    def stage_for(self, index: int, iterable: object) -> Flow | None:
        loop = self.plan.loops[index]
        variables = Variables(self.plan, loop.region, self.helper, is_loop=True)

        def body(item: object, state: State) -> State:
            variables.write(state)
            flow = self._round(loop, from_state(loop.endings, state[variables.size :]), item)
            return variables.read() + self._as_state(flow, loop.endings)

        flags = self._as_state(FELL_THROUGH, loop.endings)
        result = self.backend.for_loop(iterable, body, variables.initial + flags)
        return self._leave(
            loop, from_state(loop.endings, self._end_loop(result, variables, flags, "for_loop"))
        )

    def end_round(
        self, index: int, flow: Flow | None, holder: Sequence[Any] = ()
    ) -> tuple[bool, Flow | None]:
        """After a round of a Python loop: whether the loop is over, and if so how it ended."""
        loop = self.plan.loops[index]
        if flow is None or (flow := flow.among(loop.endings)).exit == NORMAL:
            return False, None
        if flow.exit is None:  # Only the backend knows if there are more rounds, so they are staged.
            Variables(self.plan, loop.region, self.helper)
            if loop.is_while:
                return True, self._while_with_flags(loop, self._goes_on(loop, flow), flow)
            iterator = holder[0]()
            if iterator.is_iterator and loop.iterable_is_read_later:
                message = "a staged jump would use up this iterator, which is read again after the loop"
                raise refusal(Finding(message, loop.region.where, "loop over a list or a staged value"))
            for count, item in enumerate(iterator):
                if count == MOST_UNROLLED_ROUNDS and not iterator.is_sized:
                    message = f"a staged jump out of a loop over an iterator with more than {count} items"
                    hint = "write it as a `while` loop, or loop over a list or a staged value"
                    raise refusal(Finding(f"cannot stage {message}", loop.region.where, hint))
                if NORMAL not in (flow := self._round(loop, flow, item)).exits:
                    break
        return True, self._leave(loop, flow)

    def result(self, flow: Flow) -> object:
        if flow.exit is None and self.plan.returns_values:
            message = "a staged value decides whether this function returns a value or reaches its end"
            raise refusal(Finding(message, self.plan.where, "end the function with a `return`"))
        return flow.value if flow.exit == RETURN else None

    def _while_with_flags(self, loop: Loop, goes_on: object, flow: Flow) -> Flow | None:
        """The test runs at the end of each round and is carried, since only a round can change the state."""
        variables = Variables(self.plan, loop.region, self.helper, is_loop=True)
        has_else = bool(self.plan.blocks[loop.orelse].pieces)
        endings = [ending for ending in loop.endings if ending != BREAK or has_else]

        def body(state: State) -> State:
            variables.write(state)
            ended = (self.block(loop.body) or FELL_THROUGH).among(loop.endings)
            again = self._goes_on(loop, ended)
            return (*variables.read(), again, *self._as_state(ended, endings))

        flags = (goes_on, *self._as_state(flow, endings))
        result = self.backend.while_loop(lambda state: state[variables.size], body, variables.initial + flags)
        return self._leave(
            loop, from_state(endings, self._end_loop(result, variables, flags, "while_loop")[1:])
        )

    def _goes_on(self, loop: Loop, flow: Flow) -> object:
        if flow.exit == NORMAL:
            return self.helper(loop.head, self)
        if NORMAL not in flow.exits:
            return False
        stop, test = (lambda: (False,)), (lambda: (self.helper(loop.head, self),))
        variables = Variables(self.plan, loop.head_region, self.helper)
        return cond(self.backend, flow.flags[0], stop, test, variables, (False,), loop.region.is_handled)[0]

    def _round(self, loop: Loop, before: Flow, item: object) -> Flow:
        def run() -> Flow:
            self.helper(loop.head, self, item)
            return (self.block(loop.body) or FELL_THROUGH).among(loop.endings)

        if before.exit == NORMAL:
            return run()
        if NORMAL not in before.exits:
            return before
        return self._branch(
            before.flags[0], lambda: before.among(before.exits[1:]), run, loop.region, loop.endings
        )

    def _end_loop(self, result: object, variables: Variables, flags: State, operation: str) -> State:
        state = checked(result, variables.initial + flags, operation)
        if variables.write(state):
            variables.refuse_lost_stores()
        variables.drop_leftovers(self.backend.is_staged)
        return state[variables.size :]

    def _leave(self, loop: Loop, flow: Flow) -> Flow | None:
        region, orelse = loop.region, self.plan.blocks[loop.orelse]
        outside = flow.among((NORMAL, RETURN))
        if flow.exit == NORMAL:
            return self.block(loop.orelse)
        if NORMAL in flow.exits and orelse.pieces:
            rest = orelse.rests[0]
            rest = rest._replace(live=rest.live | region.live, needed=rest.needed | loop.needed_without_else)
            jumped = flow.among(flow.exits[1:]).among((NORMAL, RETURN))
            outside = self._branch(
                flow.flags[0], lambda: jumped, lambda: self.block(loop.orelse), rest, region.exits
            )
        return self._handed_on(outside.among(region.exits), region)

    def _handed_on(self, flow: Flow, region: Region) -> Flow | None:
        if flow.exit is None and region.in_jumping_finally:
            message = f"a jump under a staged {region.what} cannot pass a `finally` that itself jumps"
            hint = "move the `return`, `break` or `continue` out of the `finally`"
            raise refusal(Finding(message, region.where, hint))
        return None if flow.exit == NORMAL else flow

    def _branch(
        self,
        predicate: object,
        then: Callable[[], Flow | None],
        orelse: Callable[[], Flow | None],
        region: Region,
        exits: Sequence[int],
    ) -> Flow:
        values = cond(
            self.backend,
            predicate,
            lambda: self._as_state(then() or FELL_THROUGH, exits),
            lambda: self._as_state(orelse() or FELL_THROUGH, exits),
            Variables(self.plan, region, self.helper),
            self._as_state(FELL_THROUGH, exits),
            region.is_handled,
        )
        return from_state(exits, values)

    def _as_state(self, flow: Flow, exits: Sequence[int]) -> State:
        return flow.as_state(exits, self.plan.returns_values)
