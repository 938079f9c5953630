"""Searches for a call that one overload ran and another now takes."""

from collections import Counter
from functools import cache

from opsmith.compat.binding import Binder, Fit, fit
from opsmith.compat.calls import Caller, Given
from opsmith.compat.nodes import node_capture
from opsmith.compat.obstacles import is_obstructed, obstacle
from opsmith.compat.packet import Packet
from opsmith.compat.samples import ONE_ELEMENT, TENSOR
from opsmith.compat.search import Capture, Choice, Slot, Standing, slot_of, walk
from opsmith.model import Operator
from opsmith.schema import Argument, Name, Type

_Question = tuple[Standing, tuple[Slot, ...]]


class Resolution:
    """How one caller chooses among the overloads of one name, before and after."""

    def __init__(self, old: Packet, new: Packet) -> None:
        self.old, self.new = old, new
        self._slot = cache(self._make_slot)
        self._same_code: dict[Name, int] = Counter()
        self._same_arguments: dict[tuple[Argument, ...], int] = Counter()
        for operator in new.operators:
            self._same_code[operator.current_name] |= new.bits(operator)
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
        rivals = self.new.everyone & ~self._same_code[successor.current_name]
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
        tried: set[_Question] = set()
        found = (self._search(operator, successor, rivals, n, tried) for n in counts)
        capture = next(filter(None, found), None)
        if capture is None and self.old.caller.binder is Binder.SCRIPT:
            return node_capture(self.old, self.new, operator, successor, rivals)
        if capture is None and self.old.caller is Caller.PACKET:
            return obstacle(self.old, self.new, operator, successor, rivals)
        return capture

    def _search(
        self,
        operator: Operator,
        successor: Operator,
        rivals: int,
        positional: int,
        tried: set[_Question],
    ) -> Capture | None:
        """Tries the calls that pass so many arguments by position."""
        arguments = self.old.arguments(operator)
        if self.old.caller is Caller.SAVED_SCRIPT:
            keywords = tuple(a for a in arguments if a.keyword_only)
            arguments = arguments[:positional] + keywords
        names = {argument.name for argument in arguments[positional:]}
        new = self.new.content_with(positional, names)
        rivals &= new
        slots = []
        for index, argument in enumerate(arguments):
            if not rivals:
                return None
            if index < positional:
                slot = self._slot(index, argument.type, False, 0)
            else:
                can_omit = argument.default is not None
                slot = self._slot(argument.name, argument.type, can_omit, positional)
            slots.append(slot)
            rivals &= slot.outlook.rivals
        start = Standing(self.old.content_with(positional, names), new, rivals)
        # Among overloads that name their arguments alike, keywords change nothing.
        if (question := (start, tuple(slots))) in tried:
            return None
        tried.add(question)
        own, heir = self.old.bits(operator), self.new.bits(successor)
        for values, winner in walk(start, slots, own, heir):
            call = tuple(
                Given(argument.name, value, index >= positional)
                for index, argument in enumerate(arguments)
                if (value := values[index])
            )
            if not is_obstructed(self.old, operator, call):
                return Capture(call, self.new.first(winner))
        return None

    def _make_slot(
        self, place: int | str, type: Type, can_omit: bool, positional: int
    ) -> Slot:
        old, new, caller = self.old, self.new, self.old.caller
        choices: list[Choice] = []
        if can_omit:
            was, now = (p.doing_without(str(place), positional) for p in (old, new))
            choices.append((None, Standing(was, now, now)))
        values = caller.values(type)
        for value in values:
            was, now = (p.taking(place, value, positional) for p in (old, new))
            choices.append((value, Standing(was, now, now)))
        # A tensor that stood for a number is lost to an overload that takes tensors.
        rivals = new.taking(place, TENSOR, positional)
        stands_in = Fit.KEEPS_MEANING in fit(caller.binder, type, ONE_ELEMENT)
        is_source = caller is not Caller.SAVED_SCRIPT
        if rivals and stands_in and is_source and ONE_ELEMENT not in values:
            was, now = (p.taking(place, ONE_ELEMENT, positional) for p in (old, new))
            choices.append((ONE_ELEMENT, Standing(was, now, now & rivals)))
        return slot_of(choices)
