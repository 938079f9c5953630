"""The Python modules and their stubs."""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from opsmith.lower import types
from opsmith.lower.functions import Function
from opsmith.lower.literals import docstring, python_literal, python_string
from opsmith.model import Operator
from opsmith.schema import Argument, Kind, TupleType
from opsmith.schema.names import Namer, python_name

_BUILTIN = re.compile(r"(?<![\w.])(bool|int|float|complex|str|list|tuple)\b")


@dataclass(frozen=True)
class Stub:
    decorators: list[str]
    parameters: str
    returns: str
    doc: list[str]


@dataclass(frozen=True)
class PythonFunction:
    name: str
    parameters: str
    """Only the catch-alls that some overload has a use for."""
    arguments: str
    binding: str
    table: str
    """The variable that holds its overloads."""
    table_arguments: str
    doc: list[str]
    stubs: list[Stub]


@dataclass(frozen=True)
class PythonModule:
    functions: list[PythonFunction]
    submodules: list[str]
    has_methods: bool
    """Whether it exports the mixin."""
    exported: list[str]
    set_up: list[tuple[str, str]]
    """Each function of a support module that it calls on import, and the arguments."""
    stub_imports: list[str]
    """The lines of the stub's imports from other packages."""

    @property
    def support(self) -> list[str]:
        return sorted({"_C", *(name.partition(".")[0] for name, _ in self.set_up)})


def lower_module(
    functions: Sequence[Function],
    *,
    as_methods: bool = False,
    submodules: Sequence[str] = (),
    has_methods: bool = False,
    registered: Sequence[Operator] = (),
    handwritten: Collection[str] = (),
) -> PythonModule:
    names = [function.name for function in functions]
    hidden = {*names, *submodules}
    namer = Namer(hidden)
    lowered = [_function(function, namer, hidden, as_methods) for function in functions]
    lowered = [replace(f, stubs=[]) if f.name in handwritten else f for f in lowered]
    exported = sorted([*names, *submodules, *["TensorMethods"] * has_methods])
    return PythonModule(
        lowered,
        list(submodules),
        has_methods,
        [python_string(name) for name in exported],
        list(_set_up(registered)),
        _stub_imports([stub for function in lowered for stub in function.stubs]),
    )


def _set_up(operators: Sequence[Operator]) -> Iterator[tuple[str, str]]:
    with_out = {o.name.namespace for o in operators if o.schema.kind is Kind.OUT}
    if with_out:
        namespaces = ", ".join(map(python_string, sorted(with_out)))
        yield "_inductor.keep_functional_calls", namespaces
    for operator in operators:
        if operator.python_fake:
            names = str(operator.name), operator.python_fake
            yield "_fakes.register", ", ".join(map(python_string, names))


def _function(
    function: Function, namer: Namer, hidden: set[str], is_method: bool
) -> PythonFunction:
    overloads, name = function.overloads, function.overloads[0].name
    table = [f"{name.namespace}::{name.name}"]
    table += [operator.name.overload or "default" for operator in overloads]
    indent = 8 if is_method else 4
    by_signature: dict[tuple[str, str], Operator] = {}
    usages: dict[str, list[str]] = {}
    for operator in overloads:
        arguments = _call_arguments(operator, is_method)
        parameters = _parameters(arguments, hidden, is_method)
        if _takes_no_out(operator, overloads):
            parameters += ["*"] * ("*" not in parameters) + ["out: None = None"]
        signature = ", ".join(parameters), _qualify(_returns(operator), hidden)
        if by_signature.setdefault(signature, operator) is operator:
            line = textwrap.fill(
                usage(operator, is_method), 74, subsequent_indent="    "
            )
            usages.setdefault(operator.description, []).append(line)
    stubs = [
        Stub(
            ["overload"] * (len(by_signature) > 1) + _deprecation(operator),
            *signature,
            docstring(operator.description or f"Calls `{operator.name}`.", indent),
        )
        for signature, operator in by_signature.items()
    ]
    blocks = (
        "\n".join(lines) + f"\n\n{prose}".rstrip() for prose, lines in usages.items()
    )
    taken = [a for operator in overloads for a in _call_arguments(operator, is_method)]
    has_args = any(not argument.keyword_only for argument in taken)
    return PythonFunction(
        function.name,
        ", ".join(
            ["self"] * is_method + ["*args"] * has_args + ["**kwargs"] * bool(taken)
        ),
        f"{'args' if has_args else '()'}, {'kwargs' if taken else '{}'}",
        function.binding,
        namer.fresh(f"_{function.name.strip('_')}_overloads"),
        ", ".join(map(python_string, table)),
        docstring("\n\n".join(blocks), indent),
        stubs,
    )


def usage(operator: Operator, as_method: bool) -> str:
    parameters = _parameters(_call_arguments(operator, as_method), None, False)
    return f"{python_name(operator.name.name)}({', '.join(parameters)})"


def _call_arguments(operator: Operator, is_method: bool) -> list[Argument]:
    return [
        a for a in operator.schema.arguments if not (is_method and a.name == "self")
    ]


def _takes_no_out(operator: Operator, overloads: Sequence[Operator]) -> bool:
    """Whether `out=None` means this overload, as it would in torch's functions."""
    outs = (other.schema.argument("out") for other in overloads)
    is_functional = operator.schema.kind is Kind.FUNCTIONAL
    has_out = any(out is not None and out.default is None for out in outs)
    return is_functional and has_out and operator.schema.argument("out") is None


def _parameters(
    arguments: Sequence[Argument], hidden: set[str] | None, with_self: bool
) -> list[str]:
    """Annotated, unless `hidden` is None."""
    parameters = ["self"] * with_self
    for argument in arguments:
        if argument.keyword_only and "*" not in parameters:
            parameters.append("*")
        text = python_name(argument.name)
        if hidden is not None:
            text += f": {_qualify(types.python_parameter(argument.type), hidden)}"
        if argument.default:
            text += "=" if hidden is None else " = "
            text += python_literal(argument.default.value)
        parameters.append(text)
    return parameters


def _returns(operator: Operator) -> str:
    results = tuple(result.type for result in operator.schema.returns)
    if not results:
        return "None"
    return types.python_value(results[0] if len(results) == 1 else TupleType(results))


def _qualify(annotation: str, hidden: set[str]) -> str:
    """An operator named `int` hides the type from the annotations beside it."""
    return _BUILTIN.sub(lambda n: "builtins." * (n[0] in hidden) + n[0], annotation)


def _deprecation(operator: Operator) -> list[str]:
    note = python_string(" ".join(operator.deprecated.split()))
    return [f"deprecated({note})"] if operator.deprecated else []


def _stub_imports(stubs: Sequence[Stub]) -> list[str]:
    words = {
        word
        for stub in stubs
        for text in (stub.parameters, stub.returns, *stub.decorators)
        for word in re.findall(r"(?<![\w.])\w+", text)
    }
    groups = (
        {
            "builtins": "import builtins",
            "Sequence": "from collections.abc import Sequence",
            "overload": "from typing import overload",
        },
        {
            "torch": "import torch",
            "Tensor": "from torch import Tensor",
            "deprecated": "from typing_extensions import deprecated",
        },
    )
    blocks = (
        [line for word, line in group.items() if word in words] for group in groups
    )
    return [line for block in blocks if block for line in (*block, "")]
