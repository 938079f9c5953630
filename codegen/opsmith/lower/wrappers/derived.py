"""Wrappers of operators that have no kernel, and call another operator."""

from dataclasses import dataclass

from opsmith.lower.signatures import Variables, of_operator, pass_on
from opsmith.lower.target import Target
from opsmith.lower.wrappers.common import (
    Step,
    Wrapper,
    as_binding,
    as_result,
    destination,
    distinct,
    prologue_of,
    reference,
    signature_of,
)
from opsmith.lower.wrappers.direct import Direct
from opsmith.model import Derivation, Form, Operator
from opsmith.schema import TENSOR, Argument, Kind, Schema
from opsmith.schema.names import cpp_function


@dataclass(frozen=True)
class Derived(Wrapper):
    """An `autogen` form of an unstructured operator: calls it, and copies."""

    template = "derived"
    copies: list[tuple[str, str]]
    """Each local, and the argument that it is a copy of."""
    results: str
    callee: str
    arguments: str
    deliveries: list[Step]
    result: str


def derived(
    operator: Operator, name: str, derivation: Derivation, target: Target
) -> Direct | Derived:
    schema, source, form = operator.schema, derivation.source, derivation.form
    variables = Variables(schema.arguments)
    callee = _callee(operator, source, target)
    values = dict(variables.of)
    if form is Form.FORMER_NAME:
        arguments = ", ".join(pass_on(source.arguments, values))
        return Direct(signature_of(operator, name), None, callee, arguments, False)

    copied = source.mutable_arguments
    if form is not Form.FUNCTIONAL:
        copied = copied[:1] if source.kind is Kind.INPLACE else ()
    copies = [(variables.fresh(f"{a.name}_copy"), values[a.name]) for a in copied]
    values |= {a.name: local for a, (local, _) in zip(copied, copies, strict=True)}
    if form is Form.OUT:
        values |= _options_of_out(source, schema.out_arguments[0], variables)
    results = [
        variables.fresh(
            result.name or ("result" if len(source.returns) == 1 else f"result{index}")
        )
        for index, result in enumerate(source.returns)
    ]

    deliveries: list[Step] = []
    if form is Form.FUNCTIONAL:
        returned = [source.aliased_argument(result) for result in source.returns]
        result = results + [values[a.name] for a in copied if a not in returned]
    else:
        written = schema.arguments[:1] if form is Form.INPLACE else schema.out_arguments
        computed = [local for local, _ in copies] or results
        deliveries = distinct(written) + [
            Step("", "deliver", f"{destination(schema, each, variables)}, {value}")
            for each, value in zip(written, computed, strict=True)
        ]
        result = [variables.of[each.name] for each in written if schema.returns]
        results = [] if copies else results
    return Derived(
        signature_of(operator, name),
        prologue_of(operator, variables, ()) if deliveries else None,
        copies,
        as_binding(results),
        callee,
        ", ".join(pass_on(source.arguments, values)),
        deliveries,
        as_result(result),
    )


def _callee(operator: Operator, source: Schema, target: Target) -> str:
    name = source.name
    if not operator.is_adopted:
        return reference(operator, name.namespace, "ops", cpp_function(name))
    type = of_operator(source, operator.abi).type
    return f"opsmith::find_boxed<{type}>({target.lookup(name)}).call"


def _options_of_out(
    source: Schema, out: Argument, variables: Variables
) -> dict[str, str]:
    """The tensor options that an out= form has dropped, taken from its output."""
    tensor = variables.of[out.name] + ("" if out.type == TENSOR else ".at(0)")
    getters = (
        f"{tensor}.scalar_type()",
        f"{tensor}.layout()",
        f"{tensor}.device()",
        "{}",
    )
    return {a.name: get for a, get in zip(source.tensor_options, getters, strict=False)}
