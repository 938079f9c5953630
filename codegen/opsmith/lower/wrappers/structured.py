"""Wrappers that run a meta function, prepare the outputs, and call a kernel."""

from dataclasses import dataclass, replace

from opsmith.lower import types
from opsmith.lower.literals import cpp_string
from opsmith.lower.signatures import Variables, pass_on
from opsmith.lower.wrappers.common import (
    Step,
    Wrapper,
    as_binding,
    as_result,
    destination,
    distinct,
    kernel_call,
    prologue_of,
    reference,
    signature_of,
)
from opsmith.model import Abi, DispatchKey, Kernel, Operator, Structure
from opsmith.schema import Argument, Kind, ListType, Schema, required
from opsmith.schema.names import cpp_function


@dataclass(frozen=True)
class Output:
    local: str
    arguments: str


@dataclass(frozen=True)
class Structured(Wrapper):
    template = "structured"
    before_meta: list[Step]
    specs: str
    """What the meta function's result is bound to, if it has one."""
    meta: str
    meta_arguments: str
    after_meta: list[Step]
    outputs: list[Output]
    kernel: str
    """Empty for the fake."""
    kernel_arguments: str
    finished_first: list[str]
    """The outputs that `result` does not finish itself."""
    result: str


def structured(
    operator: Operator,
    name: str,
    structure: Structure,
    kernel: Kernel | None,
    keys: tuple[DispatchKey, ...],
) -> Structured:
    schema = operator.schema
    variables = Variables(schema.arguments)
    prologue = prologue_of(operator, variables, keys)
    values = dict(variables.of)
    before_meta = _full_lengths(schema, variables, values)
    kernel_arguments = []
    for argument in structure.inputs:
        if argument.name in structure.quantized:
            step, passed = _codes(operator, argument.name, variables)
            before_meta.append(step if kernel else replace(step, local=""))
            kernel_arguments += passed
        else:
            kernel_arguments += pass_on([argument], values, symbolic=False)

    specs = [variables.fresh(f"{name}_spec") for name in structure.output_names]
    written = destinations(schema, structure)
    outputs = []
    quantization = _quantization(structure, values)
    access = ", opsmith::Access::kPointwise" * ("pointwise" in operator.tags)
    for index, spec in enumerate(specs):
        arguments = f"{spec}, {quantization}" if operator.abi is Abi.ATEN else spec
        if written:
            arguments += (
                f", {{{destination(schema, written[index], variables)}{access}}}"
            )
        wanted = (
            "output" if len(specs) == 1 else f"{structure.output_names[index]}_output"
        )
        outputs.append(Output(variables.fresh(wanted), arguments))
    after_meta = distinct(written)
    if structure.quantizer and structure.quantizer.scheme == "per_tensor":
        after_meta.append(Step("", "check_plain_output", f"{specs[0]}, {quantization}"))

    fresh = iter([] if written else outputs)
    results = [
        (
            variables.of[aliased.name]
            if (aliased := schema.aliased_argument(result))
            else f"{next(fresh).local}.finish()"
        )
        for result in schema.returns
    ]
    kernel_arguments += [f"{output.local}.for_kernel()" for output in outputs]
    namespace, call = structure.owner.namespace, ("", "")
    if kernel:
        call = kernel_call(operator, kernel, namespace, "void", kernel_arguments)
    return Structured(
        signature_of(operator, name),
        prologue,
        before_meta,
        as_binding(specs),
        reference(operator, namespace, "meta", cpp_function(structure.owner)),
        ", ".join(pass_on(structure.inputs, values)),
        after_meta,
        outputs,
        *call,
        [output.local for output in outputs] if written else [],
        as_result(results),
    )


def fixed_lists(schema: Schema) -> dict[Argument, int]:
    """Those such as `int[2]`. PyTorch writes `int[1]` for a list of any length."""
    return {
        argument: type.size
        for argument in schema.arguments
        if isinstance(type := required(argument.type), ListType)
        and types.takes_one_for_all(type)
        and type.size is not None
        and type.size > 1
    }


def _full_lengths(
    schema: Schema, variables: Variables, values: dict[str, str]
) -> list[Step]:
    """Expands each fixed list, and puts the result in `values`."""
    steps = []
    for argument, size in fixed_lists(schema).items():
        name = argument.name
        is_empty = argument.default is not None and argument.default.value == ()
        empty = f"opsmith::Empty::{'kAllowed' if is_empty else 'kRefused'}"
        local = variables.fresh(f"{name}_items")
        arguments = f"{cpp_string(name)}, {values[name]}, {size}, {empty}"
        steps.append(Step(local, "full_length", arguments))
        values[name] = f"opsmith::view({local})"
    return steps


def _codes(
    operator: Operator, name: str, variables: Variables
) -> tuple[Step, list[str]]:
    """The check on a `quantized:` argument, and what the kernel gets for it."""
    if operator.is_plain:
        passed = [variables.of[name + part] for part in ("", "_scale", "_zero_point")]
        return Step("", "check_plain", ", ".join((cpp_string(name), *passed))), passed
    local = variables.fresh(f"{name}_codes")
    step = Step(local, "split_quantized", f"{cpp_string(name)}, {variables.of[name]}")
    return step, [f"{local}.{part}" for part in ("integers", "scale", "zero_point")]


def _quantization(structure: Structure, values: dict[str, str]) -> str:
    if structure.quantizer is None:
        return "opsmith::SetByKernel{}"
    scheme = structure.quantizer.scheme.title().replace("_", "")
    arguments = ", ".join(values[name] for name in structure.quantizer.arguments)
    return f"opsmith::{scheme}{{{arguments}}}"


def destinations(schema: Schema, structure: Structure) -> tuple[Argument, ...]:
    if not structure.output_names:
        return ()
    return schema.arguments[:1] if schema.kind is Kind.INPLACE else schema.out_arguments
