"""Compares what two operators return."""

from collections.abc import Iterator, Set

from opsmith.compat.calls import EVERYONE, EXPORTS, Caller, call_of
from opsmith.compat.finding import Difference, change, for_each
from opsmith.diagnostics import Rule
from opsmith.model import Operator
from opsmith.schema import (
    Argument,
    ListType,
    OptionalType,
    Schema,
    TupleType,
    Type,
    required,
)

RETURNS_CHANGED = Rule(
    "returns-changed",
    """An operator returns more, fewer or other values.

    Callers unpack returns by position, so named returns that change places are
    swapped silently. TorchScript can also read them by name. A first return added to
    an operator that had none only breaks `torch.export` programs.""",
    change("- func: f(Tensor x) -> Tensor", "- func: f(Tensor x) -> (Tensor, Tensor)"),
)
ALIASING_CHANGED = Rule(
    "aliasing-changed",
    """A return shares its memory with other arguments than it did.

    A write to the result now reaches an input, or no longer does. The names of alias
    sets do not matter.""",
    change("- func: f(Tensor x) -> Tensor", "- func: f(Tensor(a) x) -> Tensor(a)"),
)

_NOBODY: Set[Caller] = frozenset()
_SYMBOLIC = {"SymInt": "int", "SymBool": "bool"}


def _spelt(schema: Schema) -> str:
    return str(Schema(schema.name, (), schema.returns)).partition(" -> ")[2]


def _upset_by(was: Type, now: Type) -> Set[Caller]:
    """The callers that cannot use a `now` where they had a `was`."""
    if isinstance(was, OptionalType):
        return _upset_by(was.element, required(now))
    if isinstance(was, ListType) and isinstance(now, ListType):
        if was.size and now.size and was.size != now.size:
            return EVERYONE
        return _upset_by(was.element, now.element)
    if isinstance(was, TupleType) and isinstance(now, TupleType):
        if len(was.elements) != len(now.elements):
            return EVERYONE
        return frozenset().union(*map(_upset_by, was.elements, now.elements))
    if str(was) in (str(now), _SYMBOLIC.get(str(now))):
        return _NOBODY
    return {Caller.EXPORT} if _SYMBOLIC.get(str(was)) == str(now) else EVERYONE


def _shared_with(result: Argument, schema: Schema) -> set[str]:
    def sets(argument: Argument) -> set[str]:
        aliases = filter(None, (argument.alias, argument.list_alias))
        return {name for alias in aliases for name in alias.sets}

    return {a.name for a in schema.arguments if sets(a) & sets(result)}


def return_differences(
    old: Operator, new: Operator, pairs: dict[str, Argument]
) -> Iterator[Difference]:
    before, after = old.schema.returns, new.schema.returns
    callers: set[Caller] = set()
    is_swapped = False
    if len(before) != len(after):
        callers |= EVERYONE if before else EXPORTS
    else:
        names = {now.name for now in after} - {""}
        has_fields = len(before) > 1 and all(was.name for was in before)
        for was, now in zip(before, after, strict=True):
            callers |= _upset_by(was.type, now.type)
            is_swapped |= was.name != now.name and was.name in names
            if has_fields and was.name != now.name:
                callers.add(Caller.SCRIPT)
            if was.is_aliased or now.is_aliased:
                yield from _aliasing(old, new, was, now, pairs)
    if callers or is_swapped:
        message = (
            f"`{old.name.local}` returned `{_spelt(old.schema)}`"
            f" and now returns `{_spelt(new.schema)}`"
        )
        help = "keep the returns, and give the new ones to an operator of another name"
        span = new.span_of(after[0]) if after else new.text.span
        call = call_of(old.schema.arguments)
        yield Difference(
            RETURNS_CHANGED.at(span, message, help),
            "its returns",
            for_each(EVERYONE if is_swapped else callers, call),
            silent=is_swapped,
        )


def _aliasing(
    old: Operator,
    new: Operator,
    was: Argument,
    now: Argument,
    pairs: dict[str, Argument],
) -> Iterator[Difference]:
    before, after = _shared_with(was, old.schema), _shared_with(now, new.schema)
    if {pairs[name].name if name in pairs else name for name in before} != after:
        shared = (
            ", ".join(f"`{name}`" for name in sorted(names)) or "no argument"
            for names in (before, after)
        )
        message = "a return of `{}` shared memory with {}, and now does with {}".format(
            old.name.local, *shared
        )
        help = f"keep `{_spelt(old.schema)}`, and give the new behaviour another name"
        yield Difference(
            ALIASING_CHANGED.at(new.span_of(now), message, help),
            "which memory its returns share",
            for_each(EVERYONE, call_of(old.schema.arguments)),
            silent=True,
        )
