"""TorchScript's second choice of overload.

Having bound a call, it keeps only the values, defaults included, in a graph node. The
node runs the first overload that has as many arguments and whose types fit the values,
whatever their names and whether or not they are keyword-only.
"""

from collections.abc import Iterator, Sequence

from opsmith.compat.arguments import counterparts
from opsmith.compat.binding import Binder, Fit, fit
from opsmith.compat.calls import Call, Caller, Given
from opsmith.compat.packet import Packet
from opsmith.compat.samples import NONE, Sample, samples
from opsmith.compat.search import ANYONE, Capture, Choice, Standing, slot_of, walk
from opsmith.model import Operator
from opsmith.schema import Argument, ListType, required


def node_capture(
    old: Packet, new: Packet, operator: Operator, successor: Operator, rivals: int
) -> Capture | None:
    """A call whose node ran `operator`, and now runs a rival of `successor`."""
    before, after = operator.schema.arguments, successor.schema.arguments
    pairs = counterparts(operator, successor)
    rivals &= new.ahead_of(successor)
    if not rivals or not after or len(pairs) < len(before):
        return None
    source = {pairs[was.name].name: index for index, was in enumerate(before)}
    slots = []
    for index, now in enumerate(after):
        at = source.get(now.name)
        choices: list[Choice] = []
        for value in _default_of(now) if at is None else _values_of(before[at]):
            was = ANYONE if at is None else old.matching_node(at, len(before), value)
            left = new.matching_node(index, len(after), _as_bound(value, now))
            choices.append((value, Standing(was, left, left)))
        slots.append(slot_of(choices))
    start = Standing(ANYONE, ANYONE, rivals)
    for values, winner in walk(start, slots, old.bits(operator), new.bits(successor)):
        chosen = {now.name: value for now, value in zip(after, values, strict=True)}
        in_old_order = [chosen[pairs[was.name].name] for was in before]
        for call in _calls_with(before, in_old_order):
            if old.resolve(call) is operator:
                return Capture(call, new.first(winner))
    return None


def _calls_with(
    arguments: Sequence[Argument], values: Sequence[Sample | None]
) -> Iterator[Call]:
    """Ways to write one node, since an earlier overload may bind some of them."""
    pairs = [(a, value) for a, value in zip(arguments, values, strict=True) if value]
    yield tuple(Given(a.name, value, a.keyword_only) for a, value in pairs)
    yield tuple(Given(a.name, value, True) for a, value in pairs)
    needed = [(a, value) for a, value in pairs if value not in _default_of(a)]
    yield tuple(Given(a.name, value, True) for a, value in needed)


def _values_of(argument: Argument) -> tuple[Sample, ...]:
    return Caller.SAVED_SCRIPT.values(argument.type)


def _default_of(argument: Argument) -> tuple[Sample, ...]:
    if argument.default is None:
        return ()
    value = argument.default.value
    if value is None:
        return (NONE,)
    usual = _values_of(argument)
    return tuple(v for v in usual if v.kind == type(value).__name__) or usual[:1]


def _as_bound(value: Sample, argument: Argument) -> Sample:
    """The value after the conversion, or the repetition, that binding gives it."""
    how = fit(Binder.SCRIPT, argument.type, value)
    is_list = isinstance(required(argument.type), ListType)
    is_repeated = is_list and not value.items and value != NONE
    if how and (is_repeated or Fit.AT_ONCE not in how):
        return samples(argument.type)[0]
    return value
