"""Passes every kind of value for every type, and compares with the checker's tables."""

import pytest
import torch

from compat.oracle import registered
from opsmith.compat.binding import Binder, Fit, fit
from opsmith.compat.samples import samples
from opsmith.diagnostics import Report, Source, Span, Text
from opsmith.schema import parse_schema

TYPES = [
    "Tensor",
    "Tensor?",
    "int",
    "int?",
    "SymInt",
    "float",
    "bool",
    "complex",
    "Scalar",
    "str",
    "Device",
    "ScalarType",
    "Layout",
    "MemoryFormat",
    "int[]",
    "int[2]",
    "int[2]?",
    "SymInt[2]",
    "float[]",
    "float[2]",
    "bool[]",
    "bool[2]",
    "str[]",
    "Tensor[]",
    "Tensor?[]",
    "Scalar[]",
    "(int,int)",
]


def parsed(type):
    source = Source("type", f"f({type} k) -> ()")
    text = Text(source.text, Span(source, 1, 1, 1, len(source.text) + 1))
    return parse_schema(text, Report()).arguments[0].type


def binds(binder, namespace, value):
    scope = {"torch": torch, "x": torch.ones(3)}
    # By keyword, since TorchScript gathers loose positional values into a list.
    call = f"torch.ops.{namespace}.f(x, k={value})"
    try:
        if binder is Binder.SCRIPT:
            registered.script(call)(scope["x"])
        elif binder is Binder.TORCH_OPS:
            eval(call, scope)
        else:
            overloads = registered.Overloads(f"{namespace}::f", "default")
            overloads.call((scope["x"], eval(value, scope)), {})
    except Exception as error:
        # The generated function refuses with TypeError; anything else comes later.
        return binder is Binder.GENERATED and not isinstance(error, TypeError)
    return True


@pytest.mark.parametrize("binder", Binder)
def test_the_tables_are_what_happens(binder):
    if binder is Binder.SCRIPT and not registered.HAS_TORCHSCRIPT:
        pytest.skip("torch has no TorchScript")
    values = {v for type in TYPES for v in samples(parsed(type)) if not v.is_symbolic}
    wrong = []
    for type in TYPES:
        library = registered.fresh_library()
        library.define(f"f(Tensor x, {type} k) -> Tensor")
        library.impl("f", lambda x, k: x, "CPU")
        for value in sorted(values):
            expected = Fit.BINDS in fit(binder, parsed(type), value)
            if binds(binder, library.ns, value.text) != expected:
                wrong.append(
                    f"{type} {'refuses' if expected else 'takes'} {value.text}"
                )
    assert not wrong, wrong
