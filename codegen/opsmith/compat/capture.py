"""Searches for a call that one overload ran and another now takes."""

from collections import Counter
from functools import cache, reduce
from operator import and_, or_
from typing import NamedTuple

from opsmith.compat.binding import Fit, fit
from opsmith.compat.calls import Call, Caller, Given
from opsmith.compat.packet import Packet, lowest
from opsmith.compat.samples import ONE_ELEMENT, TENSOR, Sample
from opsmith.model import Form, Operator
from opsmith.schema import Argument, Name, Type


class Capture(NamedTuple):
    call: Call
    by: Operator


class _Standing(NamedTuple):
    """Who is left in the old packet, in the new one, and among the rivals in it."""

    old: int
    new: int
    rivals: int

    def meet(self, other: "_Standing") -> "_Standing":
        return _Standing(
            self.old & other.old, self.new & other.new, self.rivals & other.rivals
        )


class _Slot(NamedTuple):
    """The choices that a call has for one argument; None omits it."""

    choices: tuple[tuple[Sample | None, _Standing], ...]
    outlook: _Standing
    """The old and new overloads that take every choice, and rivals that take any."""


def _implementation(operator: Operator) -> Name:
    derivation = operator.derivation
    is_former = derivation is not None and derivation.form is Form.FORMER_NAME
    return derivation.source.name if derivation and is_former else operator.name


class Resolution:
    """How one caller chooses among the overloads of one name, before and after."""

    def __init__(self, old: Packet, new: Packet) -> None:
        self.old, self.new = old, new
        self._slot = cache(self._make_slot)
        self._same_code: dict[Name, int] = Counter()
        self._same_arguments: dict[tuple[Argument, ...], int] = Counter()
        for operator in new.operators:
            self._same_code[_implementation(operator)] |= new.bits(operator)
            self._same_arguments[operator.schema.arguments] |= new.bits(operator)
        # New overloads whose arguments the old packet had, ahead of each and at all.
        self._known_ahead: dict[Name, int] = {}
        self._known = 0
        for operator in old.operators:
            self._known_ahead[operator.name] = self._known
            self._known |= self._same_arguments[operator.schema.arguments]

    def twin(self, operator: Operator) -> Operator | None:
        """The first new overload that has the very same arguments."""
        twins = self._same_arguments[operator.schema.arguments]
        return self.new.first(twins) if twins else None

    def capture(self, operator: Operator, successor: Operator) -> Capture | None:
        """A call that ran `operator`, and that `successor` would take but loses."""
        rivals = self.new.everyone & ~self._same_code[_implementation(successor)]
        if operator.schema.arguments == successor.schema.arguments:
            # A rival that stood on the same side of it before wins no new calls.
            behind = self._known & ~self.new.ahead_of(successor)
            rivals &= ~(self._known_ahead[operator.name] | behind)
        if not rivals:
            return None
        positional = [a for a in self.old.arguments(operator) if not a.keyword_only]
        required = sum(not argument.default for argument in positional)
        counts = list(range(required, len(positional) + 1))
        if self.old.caller is not Caller.SAVED_SCRIPT:
            counts += reversed(range(required))
        found = (self._search(operator, successor, rivals, n) for n in counts)
        return next(filter(None, found), None)

    def _search(
        self, operator: Operator, successor: Operator, rivals: int, positional: int
    ) -> Capture | None:
        """Tries the calls that pass so many arguments by position."""
        arguments = self.old.arguments(operator)
        if self.old.caller is Caller.SAVED_SCRIPT:
            keywords = tuple(a for a in arguments if a.keyword_only)
            arguments = arguments[:positional] + keywords
        names = {argument.name for argument in arguments[positional:]}
        new = self.new.content_with(positional, names)
        if not new & rivals:
            return None
        start = _Standing(self.old.content_with(positional, names), new, new & rivals)
        slots = [
            (
                self._slot(index, a.type, False, 0)
                if index < positional
                else self._slot(a.name, a.type, a.default is not None, positional)
            )
            for index, a in enumerate(arguments)
        ]
        found = _walk(start, slots, self.old.bits(operator), self.new.bits(successor))
        if found is None:
            return None
        values, winner = found
        call = tuple(
            Given(argument.name, value, index >= positional)
            for index, (argument, value) in enumerate(
                zip(arguments, values, strict=True)
            )
            if value is not None
        )
        return Capture(call, self.new.first(winner))

    def _make_slot(
        self, place: int | str, type: Type, can_omit: bool, positional: int
    ) -> _Slot:
        old, new, caller = self.old, self.new, self.old.caller
        choices: list[tuple[Sample | None, _Standing]] = []
        if can_omit:
            was, now = (p.doing_without(str(place), positional) for p in (old, new))
            choices.append((None, _Standing(was, now, now)))
        values = caller.values(type)
        for value in values:
            was, now = (p.taking(place, value, positional) for p in (old, new))
            choices.append((value, _Standing(was, now, now)))
        # A tensor that stood for a number is lost to an overload that takes tensors.
        rivals = new.taking(place, TENSOR, positional)
        stands_in = Fit.KEEPS_MEANING in fit(caller.binder, type, ONE_ELEMENT)
        is_source = caller is not Caller.SAVED_SCRIPT
        if rivals and stands_in and is_source and ONE_ELEMENT not in values:
            was, now = (p.taking(place, ONE_ELEMENT, positional) for p in (old, new))
            choices.append((ONE_ELEMENT, _Standing(was, now, now & rivals)))
        outlook = _Standing(
            reduce(and_, (standing.old for _, standing in choices), -1),
            reduce(and_, (standing.new for _, standing in choices), -1),
            reduce(or_, (standing.rivals for _, standing in choices), 0),
        )
        return _Slot(tuple(choices), outlook)


def _walk(
    start: _Standing, slots: list[_Slot], own: int, successor: int
) -> tuple[tuple[Sample | None, ...], int] | None:
    """A value for each slot with which `own` won and a rival wins, and that rival.

    Calls that leave the same overloads standing are followed only once.
    """
    outlooks = [_Standing(-1, -1, -1)]
    for slot in reversed(slots):
        outlooks.append(outlooks[-1].meet(slot.outlook))
    seen: set[tuple[int, _Standing]] = set()
    pending: list[tuple[tuple[Sample | None, ...], _Standing]] = [((), start)]
    while pending:
        values, standing = pending.pop()
        # Whoever takes everything that can follow beats all that rank after it.
        sure = standing.meet(outlooks[len(slots) - len(values)])
        old_hope = standing.old & own & (2 * lowest(sure.old) - 1)
        new_hope = sure.rivals & (2 * lowest(sure.new) - 1)
        state = len(values), standing
        if not (old_hope and new_hope and standing.new & successor) or state in seen:
            continue
        if len(values) == len(slots):
            return values, new_hope
        seen.add(state)
        for value, effect in reversed(slots[len(values)].choices):
            pending.append(((*values, value), standing.meet(effect)))
    return None
