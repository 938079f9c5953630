"""Notices what registers operators outside any block that could be read."""

import re
from collections.abc import Iterator, Sequence

from opsmith.importing.conditions import NEVER
from opsmith.importing.cpp.scopes import Statement
from opsmith.importing.cpp.units import Unit
from opsmith.importing.found import Found, Problem, operator_in

_NAME = r'"\s*(?P<name>(\w+::)?\w+(\.\w+)?)\s*'
_SCHEMA = _NAME + r'\((?:[^"]|" ")*->'
# In tokens that are joined by spaces.
_REGISTRATIONS = [
    re.compile(rf"(\.|->) (def|op|schema) \( (\w+ \( )?{_SCHEMA}"),
    re.compile(rf'(\.|->) impl \( (\w+ \( )?{_NAME}"'),
    re.compile(rf'\. op \( (?="\w+::){_NAME}"'),
    re.compile(rf'TORCH_LIBRARY\w* \(.* \. def \( {_NAME}"'),
    re.compile(rf'RegisterOperators (\w+ )?\( (?="\w+::){_NAME}"'),
]
_MACRO_CALL = re.compile(
    rf'\b(?P<macro>[A-Z][A-Z0-9_]+) \( [^"()]*{_NAME}(?P<end>[("])'
)


def report_strays(units: Sequence[Unit], found: Found) -> None:
    defined = {operator_in(each.schema, "")[1] for each in found.definitions}
    for unit in units:
        for statement in unit.elsewhere:
            if statement.when != NEVER:
                found.problems += _strays(statement, defined)


def _strays(statement: Statement, defined: set[str]) -> Iterator[Problem]:
    text = " ".join(token.text for token in statement.tokens)
    first = statement.tokens[0]
    matches = (match for each in _REGISTRATIONS for match in each.finditer(text))
    for name in dict.fromkeys(match["name"] for match in matches):
        message = "this is outside any `TORCH_LIBRARY` that could be read"
        help = "pass -I for the headers of its macros, or import the built library"
        yield Problem(first.span, message, help, *operator_in(name, ""))
    for call in _MACRO_CALL.finditer(
        text if statement.scope.holds_declarations else ""
    ):
        namespace, name = operator_in(call["name"], "")
        if name in defined or (call["end"] == "(" and "->" in text):
            message = f"the macro `{call['macro']}` is unknown"
            help = "pass -I with the folder of the header that defines it"
            yield Problem(first.span, message, help, namespace, name)
