"""Wrappers of kernels that allocate their own results."""

from dataclasses import dataclass

from opsmith.lower import signatures
from opsmith.lower.literals import cpp_string
from opsmith.lower.signatures import Variables, pass_on
from opsmith.lower.wrappers.common import (
    Prologue,
    Wrapper,
    kernel_call,
    prologue_of,
    signature_of,
)
from opsmith.model import Abi, DispatchKey, Kernel, Operator
from opsmith.schema.names import cpp_function


@dataclass(frozen=True)
class Direct(Wrapper):
    """Hands the arguments on as they are, to a kernel or to another operator."""

    template = "direct"
    callee: str
    arguments: str
    checks_result: bool
    rule: str = ""
    """The meta function to run first, for its checks."""
    rule_arguments: str = ""


def direct(
    operator: Operator, name: str, kernel: Kernel, keys: tuple[DispatchKey, ...]
) -> Direct:
    schema = operator.schema
    variables = Variables(schema.arguments)
    prologue = prologue_of(operator, variables, keys)
    # A fake is free to leave the quantizer unknown.
    checks_result = (
        operator.abi is Abi.ATEN
        and any(result.holds_tensors for result in schema.returns)
        and any(key.device != "Meta" for key in keys)
    )
    uses_tensors = prologue.checks_device or prologue.guarded_device is not None
    if not uses_tensors:
        prologue = Prologue(prologue.call, cpp_string(str(schema.name)), False, None)
    symbolic = signatures.is_symbolic(operator, kernel)
    values = pass_on(schema.arguments, variables.of, symbolic=symbolic)
    signature, namespace = signature_of(operator, name), schema.name.namespace
    return Direct(
        signature,
        prologue if uses_tensors or checks_result else None,
        *kernel_call(operator, kernel, namespace, signature.returns, values),
        checks_result,
        f"meta::{cpp_function(schema.name)}" if operator.rule else "",
        ", ".join(pass_on(schema.arguments, variables.of)),
    )
