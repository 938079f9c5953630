"""What all wrappers have in common."""

from dataclasses import dataclass

from opsmith.lower import signatures
from opsmith.lower.literals import cpp_string
from opsmith.lower.signatures import Signature, Variables
from opsmith.model import DispatchKey, Kernel, Operator
from opsmith.schema import Argument, Kind, Schema, required


@dataclass(frozen=True)
class Prologue:
    """Sets up the `opsmith::Call` that every later step reports its errors through."""

    call: str
    arguments: str
    checks_device: bool
    guarded_device: str | None
    """None for no guard; empty for the tensors' device."""


@dataclass(frozen=True)
class Wrapper:
    signature: Signature
    prologue: Prologue | None


@dataclass(frozen=True)
class Step:
    """`local = function(call, arguments)`; without a local, only the call."""

    local: str
    function: str
    arguments: str


def prologue_of(
    operator: Operator, variables: Variables, keys: tuple[DispatchKey, ...]
) -> Prologue:
    schema = operator.schema
    tensors = [a.name for a in schema.arguments if a.holds_tensors]
    named = (f"{cpp_string(name)}, {variables.of[name]}" for name in tensors)
    # A call reaches a CPU key only if every tensor is there. Unstructured composites
    # leave both to the operators that they call.
    devices = {key.device for key in keys} - {"CPU"}
    if operator.structure is None:
        devices -= {""}
    device = schema.argument("device") if operator.is_factory else None
    guarded = None
    if operator.device_guard and devices - {"Meta"}:
        is_given = device is not None and str(required(device.type)) == "Device"
        guarded = variables.of["device"] if is_given else ""
    return Prologue(
        variables.fresh("call"),
        ", ".join((cpp_string(str(schema.name)), *named)),
        operator.device_check and bool(devices) and bool(tensors),
        guarded,
    )


def signature_of(operator: Operator, name: str) -> Signature:
    return signatures.of_operator(operator.schema, operator.abi, name)


def as_result(values: list[str]) -> str:
    return "{" + ", ".join(values) + "}" if len(values) > 1 else "".join(values)


def as_binding(names: list[str]) -> str:
    return f"[{', '.join(names)}]" if len(names) > 1 else "".join(names)


def reference(operator: Operator, namespace: str, inner: str, name: str) -> str:
    outer = "" if namespace == operator.name.namespace else f"::{namespace}::"
    return f"{outer}{inner}::{name}"


def kernel_call(
    operator: Operator, kernel: Kernel, namespace: str, result: str, values: list[str]
) -> tuple[str, str]:
    """The function to call and its arguments. `namespace` is that of its entry."""
    if kernel.headers:
        address = f"&::{kernel.name.removeprefix('::')}"
        return f"opsmith::adapt<{result}>", ", ".join([address, *values])
    outer, _, name = kernel.name.rpartition("::")
    return reference(operator, outer or namespace, "native", name), ", ".join(values)


def destination(schema: Schema, argument: Argument, variables: Variables) -> str:
    write = "kInPlace" if schema.kind is Kind.INPLACE else "kOut"
    name = argument.name
    return f"{cpp_string(name)}, {variables.of[name]}, opsmith::Write::{write}"


def distinct(destinations: tuple[Argument, ...]) -> list[Step]:
    names = ", ".join(cpp_string(argument.name) for argument in destinations)
    return [Step("", "check_distinct", f"{{{names}}}")] * (len(destinations) > 1)
