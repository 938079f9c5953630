"""Groups operators into families, each of which has its own C++ files.

Editing one operator then recompiles only its family.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from opsmith.lower import types
from opsmith.lower.api import ApiFunction, Declaration, lower_api
from opsmith.lower.classes import class_header
from opsmith.lower.formulas import FormulaStruct, lower_formula
from opsmith.lower.literals import cpp_comment
from opsmith.lower.prototypes import Prototype, prototypes
from opsmith.lower.registration import Registration, register
from opsmith.lower.rules import RuleFunction, lower_rule
from opsmith.lower.target import Target
from opsmith.model import Library, Operator
from opsmith.read.preprocessor import both
from opsmith.schema import ClassType, Name, leaves
from opsmith.schema.names import Namer


@dataclass(frozen=True)
class Family:
    name: str
    namespace: str
    registered_as: str
    config_header: str
    api: list[ApiFunction]
    prototypes: list[Prototype]
    class_headers: list[str]
    classes: list[str]
    includes: list[str]
    kernel_headers: list[tuple[str, str]]
    """Each of the library's own, and the condition that it is included under."""
    rules: list[RuleFunction]
    formulas: list[FormulaStruct]
    registrations: list[Registration]

    @property
    def declarations(self) -> dict[str, list[Declaration]]:
        """The prototypes, by C++ namespace."""
        grouped: dict[str, list[Declaration]] = {}
        for prototype in self.prototypes:
            note = " Generated." * prototype.is_generated
            comment = cpp_comment(f"For {prototype.purpose}.{note}")
            found = grouped.setdefault(prototype.namespace, [])
            found.append(Declaration(comment, prototype.signature))
        return grouped


def family_name(library: Library, name: Name) -> str:
    """In lower case, since file systems may not tell cases apart."""
    stem = name.functional_name.strip("_").lower() or "underscore"
    return stem if name.namespace == library.namespace else f"{name.namespace}.{stem}"


def group(library: Library) -> dict[str, list[Operator]]:
    families: dict[str, list[Operator]] = {}
    for operator in library.operators:
        families.setdefault(family_name(library, operator.name), []).append(operator)
    return dict(sorted(families.items()))


def lower_family(
    library: Library, target: Target, name: str, operators: Sequence[Operator]
) -> Family:
    classes = dict.fromkeys(
        leaf
        for operator in operators
        for argument in operator.schema.arguments + operator.schema.returns
        for leaf in leaves(argument.type)
        if isinstance(leaf, ClassType)
    )
    root = library.namespace
    includes = {f"{root}/native/{name}.h", f"{root}/ops/{name}.h"}
    for operator in operators:
        if operator.structure:
            includes.add(
                f"{root}/native/{family_name(library, operator.structure.owner)}.h"
            )
        if operator.is_adopted:
            includes |= {"opsmith/adapt.h", "opsmith/boxed.h"}
        elif operator.derivation:
            includes.add(
                f"{root}/ops/{family_name(library, operator.derivation.source.name)}.h"
            )
    formulas = [
        lower_formula(operator, structure, structure.formula)
        for operator in operators
        if (structure := operator.owned_structure) and structure.formula
    ]
    if formulas:
        includes |= {"opsmith/pointwise/kernel.h", f"{root}/formulas/{name}.h"}
    namer, namespace = Namer(), operators[0].name.namespace
    return Family(
        name,
        namespace,
        target.registered(namespace),
        target.config_header,
        # An adopted operator has callers of its own, perhaps under the same name.
        [lower_api(o, target) for o in operators if not o.is_adopted],
        prototypes(operators),
        [class_header(type) for type in classes],
        [types.cpp_class(type) for type in classes],
        sorted(includes),
        _kernel_headers(operators),
        [rule for operator in operators if (rule := lower_rule(operator))],
        formulas,
        [
            register(operator, operators, namer, library, target)
            for operator in operators
        ],
    )


def _kernel_headers(operators: Sequence[Operator]) -> list[tuple[str, str]]:
    found = dict.fromkeys(
        (header, both(operator.when, kernel.when))
        for operator in operators
        for kernel in operator.structured_kernels + operator.kernels
        for header in kernel.headers
    )
    return [(h, when) for h, when in found if not when or (h, "") not in found]
