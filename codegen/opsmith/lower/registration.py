"""What is registered with the dispatcher for one operator."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opsmith.lower.literals import cpp_string
from opsmith.lower.wrappers.common import Wrapper
from opsmith.lower.wrappers.derived import derived
from opsmith.lower.wrappers.direct import direct
from opsmith.lower.wrappers.faked import faked
from opsmith.lower.wrappers.structured import structured
from opsmith.model import DispatchKey, Kernel, Operator, Role
from opsmith.schema import Kind, Name, Schema
from opsmith.schema.names import Namer, cpp_function

_BACKEND_ROLES = (Role.DENSE, Role.QUANTIZED, Role.OTHER_BACKEND)


@dataclass(frozen=True)
class Refusal:
    keys: list[str]
    arguments: str


@dataclass(frozen=True)
class Registration:
    name: str
    schema: str
    tags: list[str]
    wrappers: list[Wrapper]
    implementations: list[tuple[str, str]]
    """Each dispatch key, and the name of its wrapper."""
    shared_kernels: list[str]
    """The support functions that register a kernel common to all operators."""
    refusal: Refusal | None


def _by_function(
    kernels: Iterable[Kernel],
) -> list[tuple[Kernel, tuple[DispatchKey, ...]]]:
    groups: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        groups.setdefault(kernel.name, []).append(kernel)
    return [(group[0], tuple(k.key for k in group)) for group in groups.values()]


def register(
    operator: Operator, family: Iterable[Operator], namer: Namer
) -> Registration:
    def name(keys: tuple[DispatchKey, ...]) -> str:
        return namer.fresh(f"{cpp_function(operator.name)}_{keys[0]}")

    keyed: list[tuple[Wrapper, tuple[DispatchKey, ...]]] = []
    if operator.derivation:
        keys = operator.dispatch_keys
        keyed.append((derived(operator, name(keys), operator.derivation), keys))
    if structure := operator.structure:
        for kernel, keys in _by_function(operator.structured_kernels):
            keyed.append(
                (structured(operator, name(keys), structure, kernel, keys), keys)
            )
        if keys := operator.fake_keys:
            keyed.append(
                (structured(operator, name(keys), structure, None, keys), keys)
            )
    if operator.rule:
        keyed.append((faked(operator, name(operator.fake_keys)), operator.fake_keys))
    for kernel, keys in _by_function(operator.kernels):
        keyed.append((direct(operator, name(keys), kernel, keys), keys))

    schema = operator.schema
    local = Schema(
        Name("", schema.name.name, schema.name.overload),
        schema.arguments,
        schema.returns,
    )
    tags = dict.fromkeys((*operator.tags, *_implied_tags(operator)))
    return Registration(
        cpp_string(schema.name.local),
        cpp_string(str(local)),
        [f"OPSMITH_TAG({tag})" for tag in tags],
        [wrapper for wrapper, _ in keyed],
        [(key.name, wrapper.signature.name) for wrapper, keys in keyed for key in keys],
        _shared_kernels(operator),
        _refusal(operator, family),
    )


def _implied_tags(operator: Operator) -> Iterator[str]:
    # torch.compile takes an operator that returns its argument only with this tag.
    if operator.schema.hands_back:
        yield "out" if operator.schema.kind is Kind.OUT else "inplace"


def _shared_kernels(operator: Operator) -> list[str]:
    keys, schema = operator.dispatch_keys, operator.schema
    names = {key.name for key in keys}
    # An implicit composite gets all of this from the operators that it calls.
    if keys and all(key.role is Role.IMPLICIT_COMPOSITE for key in keys):
        return []
    has_tensors = any(argument.holds_tensors for argument in schema.arguments)
    has_backends = any(key.role in _BACKEND_ROLES for key in keys)
    wanted = (
        ("raise_in_backward", "Autograd", operator.backward_raises and has_tensors),
        ("bump_versions", "ADInplaceOrView", schema.kind is not Kind.FUNCTIONAL),
        ("select_backend", "BackendSelect", operator.is_factory and has_backends),
    )
    return [function for function, key, wants in wanted if wants and key not in names]


def _refusal(operator: Operator, family: Iterable[Operator]) -> Refusal | None:
    """Covers the mix-ups of quantized and plain tensors.

    Other keys are left empty, for their backends' fallbacks to serve.
    """
    keys = operator.dispatch_keys
    backends = [key for key in keys if key.role in _BACKEND_ROLES]
    if not backends or any(key.is_composite for key in keys):
        return None
    plain_twins = [key.device for key in backends if key.role is Role.QUANTIZED]
    wanted = dict.fromkeys(("QuantizedCPU", "QuantizedCUDA", *plain_twins))
    missing = [name for name in wanted if all(key.name != name for key in keys)]
    real = [key.name for key in backends if key.device != "Meta"]
    help = f"It has kernels for: {', '.join(real or ['Meta'])}."
    for other in family:
        is_twin = other.structure is operator.structure and other.is_plain
        if (
            is_twin
            and not operator.is_plain
            and other.schema.kind is operator.schema.kind
        ):
            first = operator.quantized[0]
            help += (
                f" For plain integer tensors, follow `{first}` with `{first}_scale`"
                f" and `{first}_zero_point`, as {other.name.local} takes them."
            )
    spelt = [f"c10::DispatchKey::{name}" for name in missing]
    arguments = cpp_string(help)
    if operator.structure and operator.schema.kind is Kind.OUT:
        arguments += ", opsmith::QuantizedOut::kFollowsInputs"
    return Refusal(spelt, arguments) if missing else None
