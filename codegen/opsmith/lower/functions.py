"""The public Python functions: which overloads stand behind each name."""

from dataclasses import dataclass

from opsmith.model import Library, Operator
from opsmith.schema.names import Namer, python_name


@dataclass(frozen=True)
class Function:
    module: str
    name: str
    binding: str
    """Its name in the extension module, which is flat."""
    overloads: list[Operator]


def functions(library: Library) -> list[Function]:
    groups: dict[tuple[str, str], list[Operator]] = {}
    for operator in library.operators:
        if operator.is_function:
            key = operator.python_module, python_name(operator.name.name)
            groups.setdefault(key, []).append(operator)
    namer = Namer()
    return [
        Function(
            module,
            name,
            namer.fresh(f"_op_{module}_{name}" if module else f"_op_{name}"),
            group,
        )
        for (module, name), group in sorted(groups.items())
    ]


def methods(library: Library) -> list[Function]:
    groups: dict[str, list[Operator]] = {}
    for operator in library.operators:
        if operator.is_method:
            groups.setdefault(python_name(operator.name.name), []).append(operator)
    return [Function("", name, "", group) for name, group in sorted(groups.items())]
