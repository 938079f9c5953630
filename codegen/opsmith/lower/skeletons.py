"""A source file with the functions that an operator still needs."""

import re
from collections.abc import Iterable, Sequence

from opsmith.lower.families import family_name
from opsmith.lower.files import File
from opsmith.lower.literals import cpp_string
from opsmith.lower.prototypes import Prototype, prototypes
from opsmith.model import Library, Operator

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_TEMPLATE_ARGUMENTS = re.compile(r"<([^<>]*)>")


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
    return [p for p in prototypes(operators) if not _is_defined(p, code)]


def _is_defined(prototype: Prototype, code: str) -> bool:
    """Goes by the name and by which parameters are tensors: C++ is not parsed here."""
    other = "native" if prototype.namespace.endswith("::meta") else "meta"
    start = rf"(?<![\w.])(?<!{other}::)(?<!ops::){prototype.signature.name}"
    head = start + r"\s*\(([^;{}()]*)\)\s*(->[^;{]*)?\{"
    wanted = _tensor_pattern(prototype.signature.parameters)
    return any(
        _tensor_pattern(found[1]) == wanted and not _is_static(code, found.start())
        for found in re.finditer(head, code)
    )


def _is_static(code: str, name_at: int) -> bool:
    start = max(code.rfind(mark, 0, name_at) for mark in ";{}") + 1
    return "static" in code[start:name_at].split()


def _tensor_pattern(parameters: str) -> list[bool]:
    while _TEMPLATE_ARGUMENTS.search(parameters):
        parameters = _TEMPLATE_ARGUMENTS.sub(
            lambda m: m[1].replace(",", " "), parameters
        )
    return ["Tensor" in part for part in parameters.split(",") if part.strip()]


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
