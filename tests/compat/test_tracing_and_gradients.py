"""What the random changes leave out, each seen in torch and then asked of the checker."""

import pytest
import torch
from torch._subclasses.fake_tensor import UnsupportedOperatorException

from compat.oracle import registered


def register(schema, *keys):
    def kernel(x, *args, **kwargs):
        results = [x * 2] * len(torch._C.parse_schema(schema).returns)
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    library = registered.fresh_library()
    library.define(schema)
    for key in keys or ("CPU", "Meta"):
        library.impl("f", kernel, key)
    return library.ns


def entry(schema, *keys):
    return {
        "func": schema,
        "dispatch": dict.fromkeys(keys or ("CPU", "Meta"), "kernel"),
    }


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("f(Tensor(a!) x) -> Tensor", "f(Tensor x) -> Tensor", "mutability-changed"),
        ("f(Tensor x) -> Tensor", "f(Tensor x, Tensor(a!)? y=None) -> Tensor", "mutability-changed"),
    ],
)  # fmt: skip
def test_a_functional_program_records_the_writes(old, new, rule, breaks):
    before, after = register(old), register(new)
    saved = registered.export(f"torch.ops.{before}.f(x)", functional=True)
    assert registered.load_exported(saved, before, before)(torch.ones(3)).sum() == 6
    with pytest.raises(Exception, match=r"(?i)functional"):
        registered.load_exported(saved, before, after)(torch.ones(3))
    assert breaks([entry(old)], [entry(new)]) == {rule: {"export"}}


def test_a_symbolic_size_does_not_fit_an_int(breaks):
    old, new = "f(Tensor x, SymInt k) -> Tensor", "f(Tensor x, int k) -> Tensor"
    registered.export(f"torch.ops.{register(old)}.f(x, x.size(0))", dynamic=True)
    with pytest.raises(Exception, match="Constraints violated"):
        registered.export(f"torch.ops.{register(new)}.f(x, x.size(0))", dynamic=True)
    assert breaks([old], [new]) == {"argument-type-changed": {"export"}}


def test_export_needs_a_fake_unless_nothing_is_returned(breaks):
    def without_meta(schema):
        return breaks([entry(schema)], [entry(schema, "CPU")])

    returning, writing = "f(Tensor x) -> Tensor", "f(Tensor(a!) x) -> ()"
    with pytest.raises(UnsupportedOperatorException):
        registered.export(f"torch.ops.{register(returning, 'CPU')}.f(x)")
    assert without_meta(returning) == {"fake-removed": {"export"}}
    registered.export(f"torch.ops.{register(writing, 'CPU')}.f(x)")
    assert "fake-removed" not in without_meta(writing)


def test_a_backend_kernel_takes_the_gradient_from_a_composite(breaks):
    def gradient(*keys):
        def kernel(x):
            return x.detach() * 2

        library = registered.fresh_library()
        library.define("f(Tensor x) -> Tensor")
        for key in keys:
            library.impl("f", kernel if key == "CPU" else lambda x: x * 2, key)
        x = torch.ones(1, requires_grad=True)
        result = getattr(torch.ops, library.ns).f(x)
        return torch.autograd.grad(result + 0 * x, x)[0].item()

    keys = "CompositeImplicitAutograd", "CPU"
    assert gradient(keys[0]) == 2
    with pytest.warns(UserWarning, match="autograd kernel was not registered"):
        assert gradient(*keys) == 0
    old, new = (entry("f(Tensor x) -> Tensor", *each) for each in (keys[:1], keys))
    assert "python" in breaks([old], [new])["gradient-removed"]


@pytest.mark.skipif(not registered.HAS_TORCHSCRIPT, reason="torch has no TorchScript")
def test_torchscript_reads_returns_by_name(breaks):
    old, new = (f"f(Tensor x) -> (Tensor {name}, Tensor hi)" for name in ("lo", "low"))
    registered.script(f"torch.ops.{register(old)}.f(x).lo")
    with pytest.raises(RuntimeError, match="lo"):
        registered.script(f"torch.ops.{register(new)}.f(x).lo")
    assert breaks([old], [new]) == {"returns-changed": {"torchscript"}}


@pytest.mark.parametrize(
    ("old", "earlier", "arguments"),
    [
        ("str mode", "Device device, int k", "x, 'text'"),
        ("int a, *, int k", "int k=1, int b=2", "x, 2, k=2"),
    ],
)
def test_an_earlier_overload_can_raise_without_binding(
    old, earlier, arguments, compare
):
    schemas = [f"f.a(Tensor x, {earlier}) -> Tensor", f"f(Tensor x, {old}) -> Tensor"]
    before, after = register(schemas[1]), registered.fresh_library()
    for schema in schemas:
        after.define(schema)
    after.impl("f", lambda x, *args, **kwargs: x, "CPU")
    scope = {"torch": torch, "x": torch.ones(3)}
    eval(f"torch.ops.{before}.f({arguments})", scope)
    with pytest.raises(RuntimeError):
        eval(f"torch.ops.{after.ns}.f({arguments})", scope)
    (found,) = compare(schemas[1:], schemas, "--consumers", "python").findings
    assert found["call"] == f"torch.ops.demo.f({arguments})".replace("'", '"')
