"""What is registered with the dispatcher for one operator."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opsmith.lower.literals import cpp_string
from opsmith.lower.target import Bindings, Target
from opsmith.lower.wrappers.common import Wrapper
from opsmith.lower.wrappers.derived import derived
from opsmith.lower.wrappers.direct import direct
from opsmith.lower.wrappers.faked import faked
from opsmith.lower.wrappers.structured import structured
from opsmith.model import Abi, DispatchKey, Kernel, Library, Operator, Role
from opsmith.read.preprocessor import both
from opsmith.schema import Kind, Name, Schema
from opsmith.schema.names import Namer, cpp_function

_BACKEND_ROLES = (Role.DENSE, Role.QUANTIZED, Role.OTHER_BACKEND)
_WITH_CUDA = "defined(OPSMITH_WITH_CUDA)"
_UNLESS_WITHOUT_CUDA = "!defined(OPSMITH_WITHOUT_CUDA)"


@dataclass(frozen=True)
class Refusal:
    keys: list[str]
    arguments: str


@dataclass(frozen=True)
class Implementation:
    wrapper: Wrapper
    keys: list[str]
    whole_condition: str
    """The operator's and the kernel's together."""
    condition: str = ""
    otherwise: Refusal | None = None


@dataclass(frozen=True)
class Registration:
    name: str
    schema: str
    tags: list[str]
    condition: str
    is_boxed: bool
    """Whether its kernels leave the C++ signature open, for handwritten ones."""
    implementations: list[Implementation]
    shared_kernels: list[str]
    """The support functions that register a kernel common to all operators."""
    refusal: Refusal | None


_Keys = tuple[DispatchKey, ...]


def _by_function(kernels: Iterable[Kernel]) -> list[tuple[Kernel, _Keys]]:
    groups: dict[tuple[str, str], list[Kernel]] = {}
    for kernel in kernels:
        groups.setdefault((kernel.name, kernel.when), []).append(kernel)
    return [(group[0], tuple(k.key for k in group)) for group in groups.values()]


def _implementations(
    operator: Operator, namer: Namer, target: Target
) -> Iterator[Implementation]:
    def name(keys: _Keys) -> str:
        return namer.fresh(f"{cpp_function(operator.name)}_{keys[0]}")

    if derivation := operator.derivation:
        keys = operator.dispatch_keys
        wrapper = derived(operator, name(keys), derivation, target)
        yield Implementation(wrapper, _names(keys), operator.when)
    fake_keys = () if has_python_fake(operator, target) else operator.fake_keys
    if structure := operator.structure:
        for kernel, keys in _by_function(operator.structured_kernels):
            filling = structured(operator, name(keys), structure, kernel, keys)
            yield _for_kernel(operator, filling, kernel, keys)
        if fake_keys:
            fake = structured(operator, name(fake_keys), structure, None, fake_keys)
            yield Implementation(fake, _names(fake_keys), operator.when)
    if operator.rule and fake_keys:
        allocating = faked(operator, name(fake_keys))
        yield Implementation(allocating, _names(fake_keys), operator.when)
    for kernel, keys in _by_function(operator.kernels):
        wrapper = direct(operator, name(keys), kernel, keys)
        yield _for_kernel(operator, wrapper, kernel, keys)


def _names(keys: Iterable[DispatchKey]) -> list[str]:
    return [key.name for key in keys]


def _for_kernel(
    operator: Operator, wrapper: Wrapper, kernel: Kernel, keys: _Keys
) -> Implementation:
    condition, help = kernel.when, cpp_string("This build leaves it out.")
    if not kernel.headers and all(key.device == "CUDA" for key in keys):
        # Only a build that has been told of nvcc compiles a generated CUDA kernel.
        built = _WITH_CUDA if kernel.is_generated else _UNLESS_WITHOUT_CUDA
        condition, help = both(built, condition), f"{help} OPSMITH_WHY_NO_CUDA"
    otherwise = None
    if condition and _may_refuse(operator) and all(key.device for key in keys):
        otherwise = Refusal(_names(keys), help)
    whole = both(operator.when, condition)
    return Implementation(wrapper, _names(keys), whole, condition, otherwise)


def has_python_fake(operator: Operator, target: Target) -> bool:
    """Whether its rule is rendered as Python, since no C++ can see symbolic sizes."""
    rule = operator.structure.rule if operator.structure else operator.rule
    is_needed = operator.abi is Abi.STABLE or target.bindings is Bindings.ONLY
    return is_needed and rule is not None and bool(operator.fake_keys)


def register(
    operator: Operator,
    family: Iterable[Operator],
    namer: Namer,
    library: Library,
    target: Target,
) -> Registration:
    schema = operator.schema
    local = Schema(
        Name("", schema.name.name, schema.name.overload),
        schema.arguments,
        schema.returns,
    )
    return Registration(
        cpp_string(schema.name.local),
        cpp_string(str(local)),
        [f"OPSMITH_TAG({tag})" for tag in tags(operator)],
        operator.when,
        operator.is_adopted,
        list(_implementations(operator, namer, target)),
        shared_kernels(operator),
        _refusal(operator, family, library),
    )


def tags(operator: Operator) -> list[str]:
    # torch.compile takes an operator that returns its argument only with this tag.
    implied = "out" if operator.schema.kind is Kind.OUT else "inplace"
    return [*dict.fromkeys(operator.tags + (implied,) * operator.schema.hands_back)]


def shared_kernels(operator: Operator) -> list[str]:
    keys, schema = operator.dispatch_keys, operator.schema
    names = {key.name for key in keys}
    # An implicit composite gets all of this from the operators that it calls.
    if keys and all(key.role is Role.IMPLICIT_COMPOSITE for key in keys):
        return []
    has_tensors = any(argument.holds_tensors for argument in schema.arguments)
    has_backends = any(key.role in _BACKEND_ROLES for key in keys)
    is_tracked = operator.backward_raises and has_tensors
    writes = schema.kind is not Kind.FUNCTIONAL
    wanted = (
        ("raise_in_backward", "Autograd", is_tracked),
        ("bump_versions", "ADInplaceOrView", is_tracked and writes),
        ("select_backend", "BackendSelect", operator.is_factory and has_backends),
    )
    return [function for function, key, wants in wanted if wants and key not in names]


def _may_refuse(operator: Operator) -> bool:
    """Whether a key without a kernel of ours is sure to have none at all."""
    is_served = any(key.is_composite for key in operator.dispatch_keys)
    return operator.abi is Abi.ATEN and not operator.is_adopted and not is_served


def _refusal(
    operator: Operator, family: Iterable[Operator], library: Library
) -> Refusal | None:
    """Covers the mix-ups of quantized and plain tensors, and of CPU and CUDA.

    Other keys are left empty, for their backends' fallbacks to serve.
    """
    keys = operator.dispatch_keys
    backends = [key for key in keys if key.role in _BACKEND_ROLES]
    if not backends or not _may_refuse(operator):
        return None
    plain_twins = [key.device for key in backends if key.role is Role.QUANTIZED]
    cuda = ["CUDA"] * library.has_cuda_kernels
    wanted = dict.fromkeys(("QuantizedCPU", "QuantizedCUDA", *plain_twins, *cuda))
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
    arguments = cpp_string(help)
    if operator.structure and operator.schema.kind is Kind.OUT:
        arguments += ", opsmith::QuantizedOut::kFollowsInputs"
    return Refusal(missing, arguments) if missing else None
