"""Groups operators into families, each of which has its own C++ files.

Editing one operator then recompiles only its family.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from opsmith.lower import signatures, types
from opsmith.lower.formulas import FormulaStruct, lower_formula
from opsmith.lower.literals import cpp_comment, cpp_literal, cpp_string
from opsmith.lower.prototypes import Prototype, prototypes
from opsmith.lower.registration import Registration, register
from opsmith.lower.rules import RuleFunction, lower_rule
from opsmith.lower.signatures import Signature, Variables
from opsmith.model import Library, Operator
from opsmith.schema import Argument, ClassType, Name, leaves, required
from opsmith.schema.names import Namer


@dataclass(frozen=True)
class Declaration:
    comment: list[str]
    signature: Signature


@dataclass(frozen=True)
class ApiFunction:
    declaration: Declaration
    """With the defaults that C++ can express."""
    signature: Signature
    handle: str
    lookup: str
    arguments: str


@dataclass(frozen=True)
class Family:
    name: str
    namespace: str
    api: list[ApiFunction]
    prototypes: list[Prototype]
    class_headers: list[str]
    classes: list[str]
    includes: list[str]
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


def lower_family(library: Library, name: str, operators: Sequence[Operator]) -> Family:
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
        if operator.derivation:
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
    namer = Namer()
    return Family(
        name,
        operators[0].name.namespace,
        [_api(operator) for operator in operators],
        prototypes(operators),
        [f"{type.namespace}/classes/{type.name}.h" for type in classes],
        [types.cpp_class(type) for type in classes],
        sorted(includes),
        [rule for operator in operators if (rule := lower_rule(operator))],
        formulas,
        [register(operator, operators, namer) for operator in operators],
    )


def _api(operator: Operator) -> ApiFunction:
    schema = operator.schema
    signature = signatures.of_operator(schema)
    variables = Variables(schema.arguments)
    parameters, has_default = [], True
    for argument in reversed(schema.arguments):
        default = _cpp_default(argument) if has_default else None
        has_default = default is not None
        declared = f"{types.cpp_parameter(argument.type)} {variables.of[argument.name]}"
        parameters.append(f"{declared} = {default}" if has_default else declared)
    prose = operator.description
    name = schema.name
    return ApiFunction(
        Declaration(
            cpp_comment(str(schema)) + cpp_comment(prose and f"\n{prose}"),
            Signature(
                signature.returns, signature.name, ", ".join(reversed(parameters))
            ),
        ),
        signature,
        variables.fresh("op"),
        f"{cpp_string(f'{name.namespace}::{name.name}')}, {cpp_string(name.overload)}",
        ", ".join(variables.of.values()),
    )


def _cpp_default(argument: Argument) -> str | None:
    if argument.default is None:
        return None
    value, inner = argument.default.value, required(argument.type)
    if isinstance(value, tuple):
        # Named types keep `{}` from meaning no list, and `{0}` from being ambiguous.
        item = types.cpp_value(leaves(inner)[0])
        return (
            f"c10::ArrayRef<{item}>(std::initializer_list<{item}>{cpp_literal(value)})"
            if value
            else f"c10::ArrayRef<{item}>()"
        )
    if isinstance(value, str) and str(inner) == "Device":
        return f"at::Device({cpp_string(value)})"
    if isinstance(value, int) and not isinstance(value, bool) and abs(value) >= 2**31:
        return f"int64_t{{{cpp_literal(value)}}}"
    return cpp_literal(value)
