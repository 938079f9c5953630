"""Overloads at which `torch.ops` raises, instead of going on to the next.

That happens when text that names no device meets a `Device`, and when an argument
with a default is given both by position and by keyword.
"""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from opsmith.compat.binding import Binder, fit
from opsmith.compat.calls import Call, Caller, Given
from opsmith.compat.packet import Packet
from opsmith.compat.samples import DEVICE, TEXT, Sample
from opsmith.compat.search import Capture
from opsmith.model import Operator
from opsmith.schema import Argument, BaseType, required


def obstacle(
    old: Packet, new: Packet, operator: Operator, successor: Operator, rivals: int
) -> Capture | None:
    """A call that ran `operator`, and now raises before it gets to `successor`."""
    rivals &= new.ahead_of(successor)
    for call, rival in _suspects(new, operator, rivals):
        is_lost = _raises(rival, call) and old.resolve(call) is operator
        if is_lost and not is_obstructed(old, operator, call):
            return Capture(call, rival, raises=True)
    return None


def is_obstructed(packet: Packet, operator: Operator, call: Call) -> bool:
    """Whether the call raises at an overload ahead of `operator`."""
    if packet.caller is not Caller.PACKET:
        return False
    count = sum(not given.by_keyword for given in call)
    hazards = (
        _hazards(packet, index, given.name, count, given.value == TEXT)
        for index, given in enumerate(call)
    )
    suspects = reduce(or_, hazards, 0) & packet.ahead_of(operator)
    return any(_raises(each, call) for each in packet.each(suspects))


def _hazards(packet: Packet, index: int, name: str, count: int, is_text: bool) -> int:
    """Who might raise over one value of a call that has `count` positional ones."""
    place = index if index < count else name
    devices = packet.taking(place, DEVICE, count) if is_text else 0
    return devices if index < count else devices | packet.defaulting_early(name, count)


def _suspects(
    new: Packet, operator: Operator, rivals: int
) -> Iterator[tuple[Call, Operator]]:
    arguments = operator.schema.arguments
    for count in range(sum(not a.keyword_only for a in arguments) + 1):
        if not rivals:
            return
        for index in range(max(count - 1, 0), len(arguments)):
            argument = arguments[index]
            is_text = TEXT in Caller.PACKET.values(argument.type)
            suspects = _hazards(new, index, argument.name, count, is_text)
            for rival in new.each(suspects & rivals):
                yield _call_for(rival, arguments, count, argument), rival
        if count < len(arguments):
            values = Caller.PACKET.values(arguments[count].type)
            # The text that raises is the last positional value of the next round.
            values += (DEVICE,) * (TEXT in values)
            rivals &= reduce(or_, (new.taking(count, v, count) for v in values), 0)


def _call_for(
    rival: Operator, arguments: tuple[Argument, ...], count: int, passing: Argument
) -> Call:
    """The shortest call with `passing`, in values that the rival takes if it can."""

    def value(index: int, argument: Argument) -> Sample:
        values = Caller.PACKET.values(argument.type)
        theirs = rival.schema.argument(argument.name)
        if index < count:
            theirs = rival.schema.arguments[index]
        if theirs is None or (argument is passing and TEXT in values):
            return values[0]
        taken = (v for v in values if fit(Binder.TORCH_OPS, theirs.type, v))
        return next(taken, values[0])

    return tuple(
        Given(argument.name, value(index, argument), index >= count)
        for index, argument in enumerate(arguments)
        if index < count or argument is passing or not argument.default
    )


def _raises(operator: Operator, call: Call) -> bool:
    """Follows the order in which torch binds, since the first objection decides."""
    arguments = operator.schema.arguments
    keywords = {given.name: given.value for given in call if given.by_keyword}
    count = len(call) - len(keywords)
    if len(call) > len(arguments) or any(a.keyword_only for a in arguments[:count]):
        return False
    for index, argument in enumerate(arguments):
        value = call[index].value if index < count else keywords.get(argument.name)
        if value == TEXT and required(argument.type) == BaseType("Device"):
            return True
        if not (
            fit(Binder.TORCH_OPS, argument.type, value) if value else argument.default
        ):
            return False
    named = [argument for argument in arguments if argument.name in keywords]
    is_given_twice = bool(named) and named[0] in arguments[:count]
    return is_given_twice and len(named) == len(keywords) and bool(named[0].default)
