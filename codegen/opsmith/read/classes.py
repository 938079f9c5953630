"""Reads a `class` entry."""

from opsmith.diagnostics import Report, Rule, Span, Text, did_you_mean
from opsmith.meta import Definitions, compile_rule
from opsmith.model import ScriptClass
from opsmith.read import values
from opsmith.read.keys import KEYS
from opsmith.read.tree import Pairs
from opsmith.schema import Argument, ClassType, Schema, parse_schema, required
from opsmith.schema.names import is_cpp_identifier, python_name

BAD_CLASS = Rule(
    "bad-class",
    """A `class` entry cannot be a TorchBind class.

    It reads `Name(Type field, ...)`, and may have `doc` and a `meta` rule of
    assertions. A field is a `Tensor`, `int`, `float`, `bool` or `str`, or a list of one
    of these other than `bool`. Any field may be optional or have a default.""",
    "- class: Table(Tensor rows, Device device)",
)

CLASS_KEYS = ("class", "meta", "doc")
_ITEMS = ("Tensor", "int", "float", "str")
_FIELD_TYPES = (*_ITEMS, "bool", *(f"{item}[]" for item in _ITEMS))
# What the generated code has beside a class, or in it.
_TAKEN = (
    *("ops", "native", "meta", "formulas", "rule", "define", "opsmith"),
    *("torch", "builtins", "property", "Tensor", "Sequence"),
)


def read_class(
    node: Pairs, namespace: str, definitions: Definitions, report: Report
) -> ScriptClass | None:
    """None if mistakes were added to the report."""
    errors = report.error_count
    for name, (key, _) in node.by_key.items():
        if name not in CLASS_KEYS:
            message = f"a `class` entry has no `{name}`"
            report.add(BAD_CLASS.at(key.span, message, did_you_mean(name, CLASS_KEYS)))
    given = {name: value for name, (_, value) in node.by_key.items()}
    with report:
        text = values.text(given["class"])
        schema = parse_schema(text, report, has_returns=False)
        if schema is None:
            return None
        _check(schema, text, report)
        fields, rule = schema.arguments, None
        if "meta" in given:
            source = values.text(given["meta"])
            rule = compile_rule(source, fields, (), definitions, report)
        doc = KEYS["doc"].read(given["doc"], report) if "doc" in given else ""
        if report.error_count == errors:
            type = ClassType(schema.name.namespace or namespace, schema.name.name)
            return ScriptClass(type, fields, text, rule, doc)
    return None


def _check(schema: Schema, text: Text, report: Report) -> None:
    if schema.name.overload:
        message = "a class has no overloads"
        report.add(BAD_CLASS.at(text.span, message, "give it a name without `.`"))
    with report:
        _check_name(schema.name.name, text.span, ())
    for field in schema.arguments:
        span = field.span_in(text)
        with report:
            _check_name(field.name, span, ("self", schema.name.name))
            _check_field(field, span)


def _check_name(name: str, span: Span, taken: tuple[str, ...]) -> None:
    is_free = is_cpp_identifier(name) and python_name(name) == name
    if not is_free or name.startswith("_") or name in _TAKEN + taken:
        message = f"`{name}` cannot name a class or a field"
        raise BAD_CLASS.mistake(span, message, "choose another name")


def _check_field(field: Argument, span: Span) -> None:
    if str(required(field.type)) not in _FIELD_TYPES:
        help = f"use one of {', '.join(f'`{type}`' for type in _FIELD_TYPES)}"
        raise BAD_CLASS.mistake(span, f"a field cannot be `{field.type}`", help)
    if field.is_aliased or field.keyword_only:
        message = "a field is neither an alias nor keyword-only"
        raise BAD_CLASS.mistake(span, message, "write only `Type name`")
