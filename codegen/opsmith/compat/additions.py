"""What a library has gained, for the notes of a release."""

from collections.abc import Iterator
from dataclasses import dataclass

from opsmith.compat.arguments import counterparts
from opsmith.compat.backends import listed, reach
from opsmith.compat.finding import label
from opsmith.model import Library, Operator


@dataclass(frozen=True)
class Addition:
    operator: str
    description: str


def additions(baseline: Library, current: Library) -> Iterator[Addition]:
    old_names = {(name.namespace, name.name) for name in baseline.by_name}
    for new in current.operators:
        name = label(new.name, current)
        if old := baseline.by_name.get(new.name):
            for gain in _gains(old, new, baseline, current):
                yield Addition(name, f"`{name}` {gain}")
        else:
            is_overload = (new.name.namespace, new.name.name) in old_names
            kind = "overload" if is_overload else "operator"
            yield Addition(name, f"new {kind} `{name}`")
    old_classes = {declared.type for declared in baseline.classes}
    for declared in current.classes:
        if declared.type not in old_classes:
            yield Addition(declared.type.name, f"new class `{declared.type.name}`")


def _gains(
    old: Operator, new: Operator, baseline: Library, current: Library
) -> Iterator[str]:
    kept = {argument.name for argument in counterparts(old, new).values()}
    for argument in new.schema.arguments:
        if argument.name not in kept and argument.default:
            yield f"takes `{argument}`"
    was, now = reach(old, baseline), reach(new, current)
    if keys := frozenset(key for key in now.keys - was.keys if key.device != "Meta"):
        yield f"has a kernel for {listed(keys)}"
    if now.has_fake and not was.has_fake:
        yield "has a fake"
    if new.deprecated and not old.deprecated:
        yield "is deprecated"
