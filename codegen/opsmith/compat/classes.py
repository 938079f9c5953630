"""Compares the TorchBind classes of two libraries."""

from collections.abc import Iterator

from opsmith.compat.calls import CONSUMERS
from opsmith.compat.finding import Finding, change
from opsmith.diagnostics import Rule
from opsmith.model import Library, ScriptClass

CLASS_CHANGED = Rule(
    "class-changed",
    """A class is gone, or has fields that old objects and callers do not fit.

    A stored object holds its fields by position. A class may gain fields at its end, if
    they have defaults, and a field without a default may gain one.""",
    change("- class: Table(Tensor rows)", "- class: Table(Tensor rows, int bits)"),
)


def class_findings(baseline: Library, current: Library) -> Iterator[Finding]:
    by_type = {declared.type: declared for declared in current.classes}
    for old in baseline.classes:
        new, name = by_type.get(old.type), old.type.name
        if problem := class_problem(old, new):
            help = "keep its fields, and add new ones last, with defaults"
            found = CLASS_CHANGED.at(
                (new or old).text.span, f"`{name}` {problem}", help
            )
            yield Finding(found, name, CONSUMERS)


def class_problem(old: ScriptClass, new: ScriptClass | None) -> str:
    """Why an object of `old` does not fit `new`; empty if it does."""
    if new is None:
        return "was removed"
    for position, was in enumerate(old.fields):
        now = new.fields[position] if position < len(new.fields) else None
        is_kept = now and (now.name, now.type) == (was.name, was.type)
        if not now or not is_kept or was.default not in (None, now.default):
            return f"no longer has `{was}` as its field {position + 1}"
    added = (field for field in new.fields[len(old.fields) :] if not field.default)
    return next((f"needs the new field `{field}`" for field in added), "")
