"""A source file with the functions that an operator still needs."""

import re
from collections.abc import Iterable, Sequence

from opsmith.lower.families import family_name
from opsmith.lower.files import File
from opsmith.lower.literals import cpp_string
from opsmith.lower.prototypes import Prototype, prototypes
from opsmith.model import Library, Operator

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")


def implementers(library: Library, operators: Iterable[Operator]) -> list[Operator]:
    """The entries that declare the functions behind these operators."""
    found = {}
    for operator in operators:
        while operator.derivation:
            operator = library.by_name[operator.derivation.source.name]
        found[operator.name] = operator
        if operator.structure:
            found[operator.structure.owner] = library.by_name[operator.structure.owner]
    return list(found.values())


def missing(operators: Sequence[Operator], sources: Iterable[str]) -> list[Prototype]:
    code = "\n".join(_COMMENT_OR_STRING.sub("", source) for source in sources)
    wanted = [p for p in prototypes(operators) if not p.is_generated]
    return [prototype for prototype in wanted if not _is_defined(prototype, code)]


def _is_defined(prototype: Prototype, code: str) -> bool:
    """Goes by the name and the number of parameters: C++ is not parsed here."""
    inner = prototype.namespace.rpartition("::")[2]
    other = "native" if inner == "meta" else "meta"
    name, count = prototype.signature.name, _count(prototype.signature.parameters)
    start = rf"(?<![\w.])(?<!{other}::)(?<!ops::){name}"
    head = start + r"\s*\(([^;{}()]*)\)\s*(->[^;{]*)?\{"
    return any(_count(found[1]) == count for found in re.finditer(head, code))


def _count(parameters: str) -> int:
    while _TEMPLATE_ARGUMENTS.search(parameters):
        parameters = _TEMPLATE_ARGUMENTS.sub("", parameters)
    return len(parameters.split(",")) if parameters.strip() else 0


def lower_skeleton(
    library: Library, operators: Sequence[Operator], functions: Sequence[Prototype]
) -> File:
    families = dict.fromkeys(family_name(library, o.name) for o in operators)
    values: dict[str, object] = {
        "headers": [f"{library.namespace}/native/{name}.h" for name in families],
        "functions": [
            (f, cpp_string(f"{f.name} is not written yet")) for f in functions
        ],
    }
    return File(f"{next(iter(families))}.cpp", "cpp/skeleton.cpp.j2", values)
