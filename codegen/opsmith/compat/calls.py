"""Who calls an operator, and concrete calls."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

from opsmith.compat.binding import Binder, usual_values
from opsmith.compat.samples import Sample, samples
from opsmith.model import Operator
from opsmith.schema import Argument, Type
from opsmith.schema.names import python_name

CONSUMERS = ("python", "overload", "export", "torchscript")


class Caller(enum.Enum):
    """Finer than a consumer. A finding quotes the call of the first that breaks."""

    OVERLOAD = enum.auto()
    EXPORT = enum.auto()
    SAVED_EXPORT = enum.auto()
    PACKET = enum.auto()
    """`torch.ops.ns.op`, which chooses among the overloads."""
    FUNCTION = enum.auto()
    METHOD = enum.auto()
    SCRIPT = enum.auto()
    SAVED_SCRIPT = enum.auto()

    @property
    def consumer(self) -> str:
        return _TRAITS[self][0]

    @property
    def binder(self) -> Binder:
        return _TRAITS[self][1]

    def values(self, type: Type) -> tuple[Sample, ...]:
        """What this caller passes for an argument of the type."""
        values = usual_values(self.binder, type)
        if self is not Caller.EXPORT:
            values = tuple(value for value in values if not value.is_symbolic)
        if self in SAVED and any(value.items for value in values):
            # A lone number has become its list by the time that it is saved.
            values = tuple(v for v in values if v.items or v.kind == "None")
        return values


_TRAITS = {
    Caller.OVERLOAD: ("overload", Binder.TORCH_OPS),
    Caller.EXPORT: ("export", Binder.TORCH_OPS),
    Caller.SAVED_EXPORT: ("export", Binder.TORCH_OPS),
    Caller.PACKET: ("python", Binder.TORCH_OPS),
    Caller.FUNCTION: ("python", Binder.GENERATED),
    Caller.METHOD: ("python", Binder.GENERATED),
    Caller.SCRIPT: ("torchscript", Binder.SCRIPT),
    Caller.SAVED_SCRIPT: ("torchscript", Binder.SCRIPT),
}
EVERYONE = frozenset(Caller)
SAVED = frozenset({Caller.SAVED_EXPORT, Caller.SAVED_SCRIPT})
EXPORTS = frozenset({Caller.EXPORT, Caller.SAVED_EXPORT})
NAMING_THE_OVERLOAD = EXPORTS | {Caller.OVERLOAD}


class Given(NamedTuple):
    name: str
    value: Sample
    by_keyword: bool


Call = tuple[Given, ...]


def call_of(
    arguments: Iterable[Argument],
    passing: Argument | None = None,
    value: Sample | None = None,
    by_keyword: bool = False,
) -> Call:
    """A call with the required arguments, and with `passing`."""
    arguments = tuple(arguments)
    reach = arguments.index(passing) if passing else -1
    in_position = passing is not None and not by_keyword and not passing.keyword_only
    return tuple(
        Given(
            argument.name,
            value if value and index == reach else samples(argument.type)[0],
            argument.keyword_only or (by_keyword and index >= reach),
        )
        for index, argument in enumerate(arguments)
        if not argument.default or index == reach or (in_position and index < reach)
    )


def entry_point(caller: Caller, operator: Operator) -> str | None:
    """What the caller writes before the arguments; None if it has no way in."""
    name = operator.name
    if caller is Caller.METHOD:
        return f"x.{python_name(name.name)}" if operator.is_method else None
    if caller is Caller.FUNCTION:
        parts = name.namespace, operator.python_module, python_name(name.name)
        return ".".join(filter(None, parts)) if operator.is_function else None
    packet = f"torch.ops.{name.namespace}.{name.name}"
    if caller in NAMING_THE_OVERLOAD:
        return f"{packet}.{name.overload or 'default'}"
    return packet


def spell(call: Call, caller: Caller, operator: Operator) -> str:
    parts = (
        f"{given.name}={given.value.text}" if given.by_keyword else given.value.text
        for given in call
        if caller is not Caller.METHOD or given.name != "self"
    )
    return f"{entry_point(caller, operator)}({', '.join(parts)})"
