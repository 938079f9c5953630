"""The fake of an operator whose rule only checks, and whose kernel allocates."""

from dataclasses import dataclass

from opsmith.lower.signatures import Variables, pass_on
from opsmith.lower.wrappers.common import (
    Wrapper,
    as_binding,
    as_result,
    prologue_of,
    signature_of,
)
from opsmith.model import Operator
from opsmith.schema.names import cpp_function


@dataclass(frozen=True)
class Faked(Wrapper):
    template = "faked"
    specs: str
    meta: str
    meta_arguments: str
    result: str


def faked(operator: Operator, name: str) -> Faked:
    schema = operator.schema
    variables = Variables(schema.arguments)
    prologue = prologue_of(operator, variables, operator.fake_keys)
    specs, results = [], []
    for result in schema.returns:
        if aliased := schema.aliased_argument(result):
            results.append(variables.of[aliased.name])
        else:
            specs.append(variables.fresh(f"{result.name or 'result'}_spec"))
            results.append(f"opsmith::allocate({prologue.call}, {specs[-1]})")
    return Faked(
        signature_of(operator, name),
        prologue,
        as_binding(specs),
        f"meta::{cpp_function(schema.name)}",
        ", ".join(pass_on(schema.arguments, variables.of)),
        as_result(results),
    )
