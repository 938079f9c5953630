"""Overloads at which `torch.ops` raises, instead of going on to the next.

That happens when text that names no device meets a `Device`, and when an argument
with a default is given both by position and by keyword.
"""

from functools import reduce
from operator import or_

from opsmith.compat.binding import Binder, fit
from opsmith.compat.calls import Call, Caller, Given
from opsmith.compat.packet import Packet
from opsmith.compat.samples import DEVICE, TEXT
from opsmith.compat.search import Capture
from opsmith.model import Operator
from opsmith.schema import Argument, BaseType, required


def obstacle(
    old: Packet, new: Packet, operator: Operator, successor: Operator, rivals: int
) -> Capture | None:
    """A call that ran `operator`, and now raises before it gets to `successor`."""
    rivals &= new.ahead_of(successor)
    arguments = operator.schema.arguments
    for count in (
        range(sum(not a.keyword_only for a in arguments) + 1) if rivals else ()
    ):
        for index in range(max(count - 1, 0), len(arguments)):
            argument = arguments[index]
            is_text = TEXT in Caller.PACKET.values(argument.type)
            if suspects := rivals & _hazards(new, index, argument.name, count, is_text):
                call, suspects = _call_for(new, suspects, arguments, count, argument)
                if old.resolve(call) is not operator or is_obstructed(
                    old, operator, call
                ):
                    continue
                for rival in new.each(suspects):
                    if _raises(rival, call):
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


def _call_for(
    packet: Packet,
    suspects: int,
    arguments: tuple[Argument, ...],
    count: int,
    passing: Argument,
) -> tuple[Call, int]:
    """The shortest call with `passing`, and the suspects that take its values."""
    call = []
    for index, argument in enumerate(arguments):
        if index >= count and argument.default and argument is not passing:
            continue
        values = Caller.PACKET.values(argument.type)
        place, chosen = index if index < count else argument.name, values[0]
        for value in () if argument is passing else values:
            if left := suspects & packet.taking(place, value, count):
                chosen, suspects = value, left
                break
        call.append(Given(argument.name, chosen, index >= count))
    return tuple(call), suspects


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
