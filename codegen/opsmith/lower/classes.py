"""The C++ of a `class` entry."""

from dataclasses import dataclass

from opsmith.lower import types
from opsmith.lower.literals import cpp_comment, cpp_literal, cpp_string
from opsmith.lower.rules import rule_lines
from opsmith.lower.signatures import Variables
from opsmith.model import ScriptClass
from opsmith.schema import Argument, ClassType


@dataclass(frozen=True)
class Field:
    type: str
    name: str
    description: str
    """The arguments of its `opsmith::Field`, after the member."""


@dataclass(frozen=True)
class Class:
    namespace: str
    name: str
    header: str
    comment: list[str]
    fields: list[Field]
    parameters: str
    parameters_with_defaults: str
    checks: list[str]
    names: str
    """Its namespace and its name, as strings."""
    qualified_name: str


def class_header(type: ClassType) -> str:
    return f"{type.namespace}/classes/{type.name}.h"


def lower_class(declared: ScriptClass) -> Class:
    type, names = declared.type, Variables(declared.fields).of
    fields = [_field(field, names[field.name]) for field in declared.fields]
    parameters = [f"const {field.type}& {field.name}" for field in fields]
    defaults = map(_default, declared.fields)
    return Class(
        type.namespace,
        type.name,
        class_header(type),
        cpp_comment(declared.doc),
        fields,
        ", ".join(parameters),
        ", ".join(
            f"{parameter} = {default}" if default else parameter
            for parameter, default in zip(parameters, defaults, strict=True)
        ),
        rule_lines(declared.rule, declared.fields) if declared.rule else [],
        f"{cpp_string(type.namespace)}, {cpp_string(type.name)}",
        cpp_string(f"{type.namespace}::{type.name}"),
    )


def _field(field: Argument, name: str) -> Field:
    given = [cpp_string(field.name), *filter(None, [_default(field)])]
    return Field(types.cpp_value(field.type), name, ", ".join(given))


def _default(field: Argument) -> str:
    if field.default is None:
        return ""
    literal = cpp_literal(field.default.value)
    is_list = isinstance(field.default.value, tuple)
    return types.cpp_value(field.type) + (literal if is_list else f"{{{literal}}}")
