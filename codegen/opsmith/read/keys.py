"""The keys of an entry: one table, with the reader of each key's value."""

import keyword
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opsmith.diagnostics import Report, Rule, Severity, Span, Text, did_you_mean
from opsmith.model import DISPATCH_KEYS, Kernel
from opsmith.read import values
from opsmith.read.tree import Node, Pairs
from opsmith.read.values import BAD_VALUE
from opsmith.schema import Schema, parse_schema
from opsmith.schema.names import is_cpp_identifier, is_identifier

UNKNOWN_KEY = Rule(
    "unknown-key",
    """An entry has a key that opsmith does not know.""",
    "- func: f(Tensor self) -> Tensor\n  dispach: {CPU: f_cpu}",
)
IGNORED_KEY = Rule(
    "ignored-key",
    """A key only means something inside PyTorch's own build, and has no effect.

    It is accepted so that PyTorch's files can be read, and is reported once.""",
    "- func: f(Tensor self) -> Tensor\n  manual_cpp_binding: True",
    Severity.WARNING,
)
BAD_DISPATCH = Rule(
    "bad-dispatch",
    """A `dispatch` table cannot be registered.

    Each line maps dispatch keys to the name of a C++ function. A key appears once,
    and an operator has at most one kernel for all backends.""",
    "- func: f(Tensor self) -> Tensor\n  dispatch: {Cpu: f_cpu}",
)
UNKNOWN_TAG = Rule(
    "unknown-tag",
    """A tag is none that opsmith knows torch to have.

    A newer torch may have it, so it is registered wherever the torch being built
    against knows it, and left out elsewhere.""",
    "- func: f(Tensor self) -> Tensor\n  tags: pointwize",
    Severity.WARNING,
)

TAGS = (
    *("core", "cudagraph_unsafe", "data_dependent_output", "dynamic_output_shape"),
    *("flexible_layout", "generated", "inplace", "inplace_view", "pointwise", "out"),
    *("maybe_aliasing_or_mutating", "needs_contiguous_strides", "needs_exact_strides"),
    *("needs_fixed_stride_order", "nondeterministic_bitwise", "out_variant"),
    *("nondeterministic_seeded", "pt2_compliant_tag", "reduction", "view_copy"),
)
PYTORCH_ONLY_KEYS = (
    *("cpp_no_default_args", "manual_cpp_binding", "manual_kernel_registration"),
    *("precomputed", "structured_inherits", "ufunc_inner_loop"),
    "use_const_ref_for_mutable_tensors",
)
_FOR_ALL_BACKENDS = (
    "CompositeImplicitAutograd",
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
)


@dataclass(frozen=True)
class Entry:
    """One item of the YAML, each key read but not yet related to the others."""

    schema: Schema
    func: Text
    places: dict[str, Span]
    """Where each key that was given stands."""
    dispatch: tuple[Kernel, ...] = ()
    structured: bool | None = None
    structured_delegate: Text | None = None
    meta: Text | None = None
    quantized: list[Text] = field(default_factory=list)
    quantizer: Text | None = None
    autogen: list[Text] = field(default_factory=list)
    formerly: list[tuple[Text, Text | None]] = field(default_factory=list)
    variants: tuple[str, ...] = ("function",)
    python_module: str = ""
    tags: tuple[str, ...] = ()
    device_guard: bool = True
    device_check: str = "ExactSame"
    category_override: str = ""
    autograd: str = "raise"
    doc: str = ""
    deprecated: str = ""


def _dispatch(node: Node, report: Report) -> tuple[Kernel, ...]:
    kernels: dict[str, Kernel] = {}
    for keys, value in values.pairs(node, "CPU: my_kernel"):
        for key in values.words(keys):
            with report:
                name = values.text(value)
                if not all(map(is_cpp_identifier, name.value.split("::"))):
                    message = f"`{name.value}` cannot be the name of a C++ function"
                    help = "use letters, digits and `_`, and no C++ keyword"
                    raise BAD_DISPATCH.mistake(name.span, message, help)
                _check_key(key, kernels)
                kernel = Kernel(DISPATCH_KEYS[key.value], name.value, name.span)
                kernels[key.value] = kernel
    return tuple(kernels.values())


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


def _tags(node: Node, report: Report) -> tuple[str, ...]:
    tags = values.words(node)
    for tag in tags:
        if tag.value not in TAGS:
            rule = UNKNOWN_TAG if is_cpp_identifier(tag.value) else BAD_VALUE
            help = did_you_mean(tag.value, TAGS)
            report.add(rule.at(tag.span, f"unknown tag `{tag.value}`", help))
    return tuple(dict.fromkeys(tag.value for tag in tags))


def _variants(node: Node, _: Report) -> tuple[str, ...]:
    words = values.words(node) or [values.text(node)]
    return tuple(values.choice(w, ("function", "method"), "a variant") for w in words)


def _python_module(node: Node, _: Report) -> str:
    name = values.text(node).value
    if not is_identifier(name) or keyword.iskeyword(name) or name.startswith("_"):
        help = "use one Python name that does not start with `_`"
        raise BAD_VALUE.mistake(node.span, f"`{name}` cannot name a submodule", help)
    return name


def _formerly(node: Node, _: Report) -> list[tuple[Text, Text | None]]:
    if isinstance(node, Pairs):
        return [(old, values.text(new)) for old, new in node.by_key.values()]
    return [(old, None) for old in values.words(node)]


def _prose(node: Node, _: Report) -> str:
    return re.sub(r"[^\S\n]+$", "", values.text(node).value, flags=re.M).strip()


Reader = Callable[[Node, Report], Any]


def _just(read: Callable[[Node], Any]) -> Reader:
    return lambda node, _: read(node)


def _one_of(what: str, *choices: str) -> Reader:
    return lambda node, _: values.choice(node, choices, what)


KEYS: dict[str, Reader] = {
    "func": _just(values.text),
    "dispatch": _dispatch,
    "structured": _just(values.flag),
    "structured_delegate": _just(values.text),
    "meta": _just(values.text),
    "quantized": _just(values.words),
    "quantizer": _just(values.text),
    "autogen": _just(values.words),
    "formerly": _formerly,
    "variants": _variants,
    "python_module": _python_module,
    "tags": _tags,
    "device_guard": _just(values.flag),
    "device_check": _one_of("a device check", "ExactSame", "NoCheck"),
    "category_override": _one_of("a category", "factory", "new", "like", "dummy"),
    "autograd": _one_of("an autograd mode", "raise", "none"),
    "doc": _prose,
    "deprecated": _prose,
}


class EntryReader:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._already_ignored: set[str] = set()

    def read(self, node: Pairs) -> Entry | None:
        """The entry without the keys that are mistakes; None if it has no schema."""
        report = self._report
        read: dict[str, Any] = {}
        places: dict[str, Span] = {}
        is_misspelt = False
        for name, (key, value) in node.by_key.items():
            if name in KEYS:
                places[name] = key.span
                with report:
                    read[name] = KEYS[name](value, report)
            elif name not in PYTORCH_ONLY_KEYS:
                help = did_you_mean(name, [*KEYS, "def"])
                if name in DISPATCH_KEYS:
                    help = "indent it under `dispatch:`"
                report.add(UNKNOWN_KEY.at(key.span, f"unknown key `{name}`", help))
                is_misspelt |= "mean `func`" in help or "mean `def`" in help
            elif name not in self._already_ignored:
                self._already_ignored.add(name)
                message = f"`{name}` has no effect outside PyTorch"
                help = "remove it here and from any later entry"
                report.add(IGNORED_KEY.at(key.span, message, help))
        if "func" not in places and not is_misspelt:
            help = "start it with `- func: name(Tensor self) -> Tensor`"
            report.add(BAD_VALUE.at(node.span, "this entry has no `func`", help))
        schema = parse_schema(read["func"], report) if "func" in read else None
        return Entry(schema, places=places, **read) if schema else None
