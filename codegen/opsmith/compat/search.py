"""Finds one value for each argument such that one overload won and a rival wins."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from opsmith.compat.calls import Call
from opsmith.compat.packet import lowest
from opsmith.compat.samples import Sample
from opsmith.model import Operator

ANYONE = -1


class Capture(NamedTuple):
    call: Call
    by: Operator
    raises: bool = False


class Standing(NamedTuple):
    """Who is left in the old packet, in the new one, and among the rivals in it."""

    old: int
    new: int
    rivals: int

    def meet(self, other: "Standing") -> "Standing":
        return Standing(
            self.old & other.old, self.new & other.new, self.rivals & other.rivals
        )


Choice = tuple[Sample | None, Standing]


class Slot(NamedTuple):
    """The choices that a call has for one argument; None omits it."""

    choices: tuple[Choice, ...]
    outlook: Standing
    """The old and new overloads that take every choice, and rivals that take any."""


def slot_of(choices: Sequence[Choice]) -> Slot:
    outlook = Standing(
        reduce(and_, (standing.old for _, standing in choices), ANYONE),
        reduce(and_, (standing.new for _, standing in choices), ANYONE),
        reduce(or_, (standing.rivals for _, standing in choices), 0),
    )
    return Slot(tuple(choices), outlook)


def walk(
    start: Standing, slots: list[Slot], own: int, successor: int
) -> Iterator[tuple[tuple[Sample | None, ...], int]]:
    """Values for the slots with which `own` won and a rival wins, and that rival.

    Calls that leave the same overloads standing are followed only once.
    """
    outlooks = [Standing(ANYONE, ANYONE, ANYONE)]
    for slot in reversed(slots):
        outlooks.append(outlooks[-1].meet(slot.outlook))
    seen: set[tuple[int, Standing]] = set()
    pending: list[tuple[tuple[Sample | None, ...], Standing]] = [((), start)]
    while pending:
        values, standing = pending.pop()
        # Whoever takes everything that can follow beats all that rank after it.
        sure = standing.meet(outlooks[len(slots) - len(values)])
        old_hope = standing.old & own & (2 * lowest(sure.old) - 1)
        new_hope = sure.rivals & (2 * lowest(sure.new) - 1)
        state = len(values), standing
        if not (old_hope and new_hope and standing.new & successor) or state in seen:
            continue
        seen.add(state)
        if len(values) == len(slots):
            yield values, new_hope
            continue
        for value, effect in reversed(slots[len(values)].choices):
            pending.append(((*values, value), standing.meet(effect)))
