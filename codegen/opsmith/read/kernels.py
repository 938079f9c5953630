"""Reads a `dispatch` table."""

import re
from dataclasses import replace

from opsmith.diagnostics import Report, Rule, Text, did_you_mean
from opsmith.model import DISPATCH_KEYS, Kernel
from opsmith.read import preprocessor, values
from opsmith.read.tree import Node, Pairs
from opsmith.schema.names import is_cpp_identifier

BAD_DISPATCH = Rule(
    "bad-dispatch",
    """A `dispatch` table cannot be registered.

    Each line maps dispatch keys to the name of a C++ function. A key appears once,
    and an operator has at most one kernel for all backends.""",
    "- func: f(Tensor self) -> Tensor\n  dispatch: {Cpu: f_cpu}",
)

LINE_KEYS = ("kernel", "when", "include")
_FOR_ALL_BACKENDS = [name for name, key in DISPATCH_KEYS.items() if key.is_composite]
_TEMPLATE_ARGUMENTS = re.compile(r"<-?[\w:]+( \w+)*(, ?-?[\w:]+( \w+)*)*>$", re.ASCII)


def read_dispatch(node: Node, report: Report) -> tuple[Kernel, ...]:
    kernels: dict[str, Kernel] = {}
    for keys, value in values.pairs(node, "CPU: my_kernel"):
        for key in values.words(keys):
            with report:
                line = _line(value)
                name = _name(line["kernel"])
                _check_key(key, kernels)
                kernels[key.value] = Kernel(
                    DISPATCH_KEYS[key.value],
                    name.value,
                    name.span,
                    when=preprocessor.condition(line["when"]) if "when" in line else "",
                    headers=(
                        preprocessor.headers(line["include"])
                        if "include" in line
                        else ()
                    ),
                )
    return tuple(kernels.values())


def _line(node: Node) -> dict[str, Node]:
    if not isinstance(node, Pairs):
        return {"kernel": node}
    for name, (key, _) in node.by_key.items():
        if name not in LINE_KEYS:
            message = f"a dispatch line has no `{name}`"
            raise BAD_DISPATCH.mistake(key.span, message, did_you_mean(name, LINE_KEYS))
    if "kernel" not in node.by_key:
        help = "write `{kernel: my_kernel, when: ...}`"
        raise BAD_DISPATCH.mistake(node.span, "this line names no kernel", help)
    return {name: value for name, (_, value) in node.by_key.items()}


def _name(node: Node) -> Text:
    name = values.text(node)
    path = _TEMPLATE_ARGUMENTS.sub("", name.value).removeprefix("::")
    if not all(map(is_cpp_identifier, path.split("::"))):
        message = f"`{name.value}` cannot be the name of a C++ function"
        help = "use letters, digits and `_`, and no C++ keyword"
        raise BAD_DISPATCH.mistake(name.span, message, help)
    return name


def _check_key(key: Text, earlier: dict[str, Kernel]) -> None:
    if key.value not in DISPATCH_KEYS:
        usual = "the usual ones are CPU, CUDA, QuantizedCPU, QuantizedCUDA and Meta"
        help = did_you_mean(key.value, DISPATCH_KEYS, usual)
        raise BAD_DISPATCH.mistake(
            key.span, f"unknown dispatch key `{key.value}`", help
        )
    for rival in _FOR_ALL_BACKENDS if key.value in _FOR_ALL_BACKENDS else [key.value]:
        if rival in earlier:
            message = f"`{rival}` already has the kernel `{earlier[rival].name}`"
            raise BAD_DISPATCH.mistake(key.span, message, "keep one of the two")


def declared_in(kernel: Kernel, headers: tuple[str, ...], report: Report) -> Kernel:
    """The kernel, with its entry's `include` unless it has one of its own."""
    if headers and not kernel.headers:
        return replace(kernel, headers=headers)
    if not kernel.headers and (kernel.name.startswith("::") or "<" in kernel.name):
        message = f"no prototype can be generated for `{kernel.name}`"
        help = "name the header that declares it, with `include`"
        report.add(BAD_DISPATCH.at(kernel.span, message, help))
    return kernel
