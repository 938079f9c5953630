"""PyTorch's schema language: its model, its parser, and derived forms."""

from opsmith.schema.defaults import Constant, Default, Value
from opsmith.schema.parser import parse_name, parse_schema
from opsmith.schema.signature import Argument, Kind, Name, Schema
from opsmith.schema.types import (
    TENSOR,
    Alias,
    BaseType,
    ClassType,
    ListType,
    OptionalType,
    TupleType,
    Type,
    leaves,
    required,
)

__all__ = [
    "TENSOR",
    "Alias",
    "Argument",
    "BaseType",
    "ClassType",
    "Constant",
    "Default",
    "Kind",
    "ListType",
    "Name",
    "OptionalType",
    "Schema",
    "TupleType",
    "Type",
    "Value",
    "leaves",
    "parse_name",
    "parse_schema",
    "required",
]
