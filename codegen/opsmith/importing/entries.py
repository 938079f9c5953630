"""Joins each definition with its kernels, into an entry that behaves as they did."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from opsmith.diagnostics import Report, Severity, Source, Span, Text
from opsmith.importing.conditions import ALWAYS, NEVER, Condition, both, either, given
from opsmith.importing.found import (
    LEAVE_IT,
    Declaration,
    Definition,
    Found,
    Implementation,
    Place,
    Problem,
    line_of,
    operator_in,
)
from opsmith.model import DISPATCH_KEYS
from opsmith.schema import Schema, parse_schema

_Name = tuple[str, str]


@dataclass(frozen=True)
class Entry:
    namespace: str
    operator: str
    keys: dict[str, object]
    places: list[Place]
    """The registrations that it replaces; the first defines the operator."""
    kept_keys: tuple[str, ...] = ()
    """Those whose kernels stay registered by hand."""
    declarations: tuple[Declaration, ...] = ()


def make_entries(found: Found, own: str) -> tuple[list[Entry], list[Problem]]:
    """Schemas in the namespace `own` are written without it."""
    problems = [*found.problems]
    kernels: dict[_Name, list[Implementation]] = defaultdict(list)
    for kernel in found.implementations:
        kernels[kernel.namespace, kernel.operator].append(kernel)
    entries = []
    served: set[Place] = set()
    for (name, func), same in _by_schema(found.definitions, own, problems).items():
        when = either(*(definition.when for definition in same))
        usable = [k for k in kernels[name] if both(k.when, when) != NEVER]
        chosen = [*_one_for_each_key(usable, when, problems)]
        places = [each.place for each in same]
        moved = {kernel.key for kernel in chosen}
        places += [k.place for k in usable if k.key in moved]
        keys = {"func": func, **_keys(same, when, chosen)}
        kept = dict.fromkeys(k.key for k in usable if k.key not in moved)
        declarations = tuple(k.declaration for k in chosen if k.declaration)
        entries.append(
            Entry(*name, keys, places, (*same[0].live_keys, *kept), declarations)
        )
        served |= {k.place for k in usable}
    explained = {
        (p.namespace, p.operator) for p in problems if p.severity is Severity.ERROR
    }
    defined = {(entry.namespace, entry.operator) for entry in entries}
    for name, own_kernels in kernels.items():
        for kernel in own_kernels:
            if kernel.place not in served and name not in explained:
                reason = (
                    "under this condition" if name in defined else "in these sources"
                )
                message = f"it has a {kernel.key} kernel, but no definition {reason}"
                help = "also name the file, or the `torch.ops` namespace, that has it"
                problems.append(Problem(kernel.place, message, help, *name))
    return entries, problems


def _by_schema(
    definitions: list[Definition], own: str, problems: list[Problem]
) -> dict[tuple[_Name, str], list[Definition]]:
    def name_of(definition: Definition) -> _Name:
        return operator_in(definition.schema, definition.namespace)

    # A live namespace only adds what the files lack.
    in_files = {name_of(each) for each in definitions if isinstance(each.place, Span)}
    groups: dict[tuple[_Name, str], list[Definition]] = defaultdict(list)
    for definition in definitions:
        name = name_of(definition)
        if isinstance(definition.place, str) and name in in_files:
            continue
        if schema := _parse(definition, name, problems):
            prefix = "" if name[0] == own else name[0]
            func = str(replace(schema, name=replace(schema.name, namespace=prefix)))
            groups[name, func].append(definition)
    return groups


def _parse(
    definition: Definition, name: _Name, problems: list[Problem]
) -> Schema | None:
    report, text = Report(), " ".join(definition.schema.splitlines()).strip()
    span = Span(Source("", text), 1, 1, 1, len(text) + 1)
    schema = parse_schema(Text(text, span), report)
    problems += (
        Problem(definition.place, each.message, each.help, *name, each.rule.severity)
        for each in report.diagnostics
    )
    return schema


def _one_for_each_key(
    kernels: list[Implementation], when: Condition, problems: list[Problem]
) -> Iterator[Implementation]:
    by_key: dict[str, list[Implementation]] = defaultdict(list)
    for kernel in kernels:
        by_key[kernel.key].append(kernel)
    for key, rivals in by_key.items():
        first = rivals[0]
        if not any(each.function for each in rivals):
            continue
        if len({each.function for each in rivals}) == 1:
            yield replace(first, when=given(either(*(k.when for k in rivals)), when))
            continue
        places = ", ".join(line_of(each.place) for each in rivals)
        message = f"it has several {key} kernels, at {places}"
        name = first.namespace, first.operator
        problems.append(Problem(first.place, message, LEAVE_IT, *name))


def _keys(
    definitions: list[Definition], when: Condition, kernels: list[Implementation]
) -> dict[str, object]:
    keys: dict[str, object] = {}
    if when != ALWAYS:
        keys["when"] = str(when)
    if definitions[0].is_declared:
        shared = (k.header for k in kernels if k.header and k.when == ALWAYS)
        headers = [*dict.fromkeys(shared)]
        keys["include"] = headers[0] if len(headers) == 1 else headers
    if definitions[0].variants not in ("", "function"):
        keys["variants"] = definitions[0].variants
    if tags := dict.fromkeys(tag for each in definitions for tag in each.tags):
        keys["tags"] = ", ".join(tags)
    # Handwritten registration does none of this for its kernels.
    keys["autograd"] = "none"
    known = (DISPATCH_KEYS[k.key] for k in kernels if k.key in DISPATCH_KEYS)
    if {key.device for key in known} - {"", "CPU"}:
        keys |= {"device_guard": False, "device_check": "NoCheck"}
    return keys | {"dispatch": _dispatch(kernels)}


def _dispatch(kernels: list[Implementation]) -> dict[str, object]:
    lines: dict[tuple[str, Condition, str], list[str]] = defaultdict(list)
    for kernel in kernels:
        lines[kernel.function, kernel.when, kernel.header].append(kernel.key)
    table: dict[str, object] = {}
    for (function, when, header), keys in lines.items():
        parts = {"kernel": function, "when": str(when), "include": header}
        parts = {name: value for name, value in parts.items() if value}
        table[", ".join(keys)] = function if when == ALWAYS else parts
    return table
