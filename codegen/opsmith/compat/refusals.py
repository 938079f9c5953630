"""Compares what two wrappers refuse or send elsewhere, in calls that still bind."""

from collections.abc import Iterator

from opsmith.compat.backends import served_keys
from opsmith.compat.calls import EVERYONE, call_of
from opsmith.compat.finding import Difference, change, for_each
from opsmith.diagnostics import Rule
from opsmith.model import Library, Operator, Role
from opsmith.schema import TENSOR, Argument, required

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
_FACTORY = """\
- func: f(Tensor x, *, Device? device=None) -> Tensor
  dispatch: {CPU: f_cpu, CUDA: f_cuda}"""
BACKEND_CHOICE_CHANGED = Rule(
    "backend-choice-changed",
    """An operator has gained or lost `category_override: factory`.

    With it, `dtype`, `layout` and `device` choose the kernel, and without it the tensor
    arguments do. A call in which the two disagree now runs another kernel.""",
    change(_FACTORY, _FACTORY + "\n  category_override: factory"),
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
    if was.is_factory != now.is_factory and (option := _choosing_option(was, now)):
        chooser = f"`{option.name}`" if now.is_factory else "its tensors"
        message = f"`{name}` now chooses its kernel by {chooser}"
        help = "keep `category_override` as it was"
        yield Difference(
            BACKEND_CHOICE_CHANGED.at(new.text.span, message, help),
            "how it chooses its kernel",
            for_each(EVERYONE, call_of(arguments, old.schema.argument(option.name))),
            silent=True,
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


def _choosing_option(was: Operator, now: Operator) -> Argument | None:
    """An option that can name another backend than the tensors do, if that matters."""
    has_tensors = any(argument.holds_tensors for argument in was.schema.arguments)
    keys = was.dispatch_keys + now.dispatch_keys
    options = filter(None, map(was.schema.argument, ("device", "layout", "dtype")))
    return next(options, None) if has_tensors and any(k.device for k in keys) else None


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
