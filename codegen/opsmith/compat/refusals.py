"""Compares which tensors two wrappers refuse, in calls that still bind."""

from collections.abc import Iterator

from opsmith.compat.backends import served_keys
from opsmith.compat.calls import EVERYONE, call_of
from opsmith.compat.finding import Difference, change, for_each
from opsmith.diagnostics import Rule
from opsmith.model import Library, Operator, Role
from opsmith.schema import TENSOR, required

_F = "- func: f(Tensor x, Tensor y) -> Tensor\n  "
_ON_CUDA = _F + "dispatch: {CUDA: f_cuda}"
_QUANTIZED = _F + "structured: True\n  dispatch: {QuantizedCPU: f_cpu}\n  quantized: "

DEVICE_CHECK_ADDED = Rule(
    "device-check-added",
    """An operator has lost `device_check: NoCheck`, and refuses mixed devices.

    Calls that pass a CPU tensor beside one on an accelerator used to reach the kernel.
    Waive this if the kernel never worked with them.""",
    change(_ON_CUDA + "\n  device_check: NoCheck", _ON_CUDA),
)
QUANTIZED_ADDED = Rule(
    "quantized-added",
    """An argument is new in `quantized`, so it must now be quantized per tensor.

    Plain tensors, and those quantized per channel, used to reach the kernel. The first
    `quantized` of an operator that is only for quantized tensors is not reported: it
    usually takes over the checks of the kernel.""",
    change(_QUANTIZED + "[x]", _QUANTIZED + "[x, y]"),
)


def refusal_differences(
    old: Operator, new: Operator, before: Library, after: Library
) -> Iterator[Difference]:
    was, now = _wrapped(old, before), _wrapped(new, after)
    name, arguments = old.name.local, old.schema.arguments
    if _refuses_mixed_devices(was, now):
        message = f"`{name}` now refuses tensors that are on different devices"
        help = "keep `device_check: NoCheck`"
        last = next((a for a in reversed(arguments) if a.holds_tensors), None)
        yield Difference(
            DEVICE_CHECK_ADDED.at(new.text.span, message, help),
            "refusing tensors on different devices",
            for_each(EVERYONE, call_of(arguments, last)),
        )
    for added in _newly_quantized(was, now):
        if argument := old.schema.argument(added):
            message = f"`{added}` of `{name}` must now be quantized per tensor"
            help = "keep it out of `quantized`, or add an overload that has it there"
            yield Difference(
                QUANTIZED_ADDED.at(new.text.span, message, help),
                f"needing `{added}` quantized per tensor",
                for_each(EVERYONE, call_of(arguments, argument)),
            )


def _wrapped(operator: Operator, library: Library) -> Operator:
    """The one whose wrapper makes the checks, which a derived form leaves to it."""
    while operator.derivation:
        operator = library.by_name[operator.derivation.source.name]
    return operator


def _refuses_mixed_devices(was: Operator, now: Operator) -> bool:
    if was.device_check or not now.device_check:
        return False
    # A structured output is held to the device that the rule chose in any case.
    inputs = was.structure.inputs if was.structure else was.schema.arguments
    tensors = [required(argument.type) for argument in inputs if argument.holds_tensors]
    if tensors in ([], [TENSOR]):
        return False
    # An unstructured composite leaves the check to the operators that it calls.
    checked = served_keys(now) if now.structure else frozenset(now.dispatch_keys)
    return any(k.device not in ("", "CPU", "Meta") for k in checked & served_keys(was))


def _newly_quantized(was: Operator, now: Operator) -> list[str]:
    added = [name for name in now.quantized if name not in was.quantized]
    if not added or now.is_plain:
        return []
    # Plain tensors that have no kernel left are a matter of dispatch keys.
    shared = served_keys(was) & served_keys(now)
    gets_plain = any(key.role is Role.DENSE and key.device != "Meta" for key in shared)
    return added if was.quantized or gets_plain else []
