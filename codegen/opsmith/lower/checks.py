"""The mistakes that only show in the C++ that is generated."""

import re
from collections import Counter

from opsmith.diagnostics import Report, Rule
from opsmith.lower import signatures
from opsmith.lower.stable import check_stable
from opsmith.lower.target import Bindings
from opsmith.model import Abi, Library, Operator
from opsmith.schema import BaseType, leaves

KERNEL_CONFLICT = Rule(
    "kernel-conflict",
    """Two kernels have one name and the same parameters, but return different types.

    Operators may share a kernel's name, since C++ overloads functions, but only on
    their parameters.""",
    """- func: count(Tensor self) -> int
  dispatch: {CPU: reduce}
- func: mean(Tensor self) -> float
  dispatch: {CPU: reduce}""",
)
REQUIRED_GENERATOR = Rule(
    "required-generator",
    """A schema has a `Generator` that is not optional.

    torch takes every C++ generator for an optional one, and would abort when the
    library is loaded.""",
    "- func: draw(Tensor self, Generator generator) -> Tensor",
)
NEEDS_BINDINGS = Rule(
    "needs-bindings",
    """A rule has a size that depends on data, and the library has no pybind11 module.

    Only Python can make such a size for a fake tensor, and that module is how a rule
    in C++ reaches it.""",
    """# bindings = "none"
- func: find(Tensor self) -> Tensor
  structured: False
  meta: return self.new_empty(torch.library.get_ctx().new_dynamic_size())
  dispatch: {CPU: find_cpu}""",
)


def check_target(
    library: Library, abi: Abi, bindings: Bindings, report: Report
) -> None:
    if bindings is Bindings.ONLY:
        return
    _check_shared_names(library, report)
    if abi is Abi.STABLE:
        check_stable(library, report)
        return
    _check_generators(library, report)
    for operator in library.operators if bindings is Bindings.NONE else ():
        if operator.rule and operator.rule.has_dynamic_sizes:
            help = "write the fake in Python, and name it with `fake: module:function`"
            message = 'this needs `bindings = "pybind11"`, for its dynamic size'
            report.add(NEEDS_BINDINGS.at(operator.places["meta"], message, help))


def _check_generators(library: Library, report: Report) -> None:
    generator = BaseType("Generator")
    for operator in library.operators:
        for argument in operator.schema.arguments + operator.schema.returns:
            type = argument.type
            if generator in leaves(type) and re.search(r"Generator(?!\?)", str(type)):
                message = "a C++ kernel cannot take or return a required `Generator`"
                span = operator.span_of(argument)
                report.add(REQUIRED_GENERATOR.at(span, message, "write `Generator?`"))


def _check_shared_names(library: Library, report: Report) -> None:
    named = [(o, {k.name for k in o.declared_kernels}) for o in library.operators]
    uses = Counter(name for _, names in named for name in names)
    firsts: dict[tuple[str, str, str], tuple[Operator, str]] = {}
    for operator, _ in named:
        for kernel in operator.declared_kernels:
            if uses[kernel.name] == 1 or kernel.headers:
                continue
            signature = signatures.of_kernel(operator, kernel)
            namespace = signatures.kernel_namespace(kernel, operator.name.namespace)
            key = namespace, signature.name, signature.parameter_types
            first, returns = firsts.setdefault(key, (operator, signature.returns))
            if returns != signature.returns:
                message = (
                    f"`{kernel.name}` returns `{signature.returns}` here, "
                    f"and `{returns}` for `{first.name.local}`"
                )
                report.add(KERNEL_CONFLICT.at(kernel.span, message, "rename one"))
