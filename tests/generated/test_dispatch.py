"""Dispatch keys, devices, tags and the forms of unstructured operators."""

import pytest
import torch

from support.routes import both_routes

X = torch.arange(6.0).reshape(2, 3)


def test_each_key_reaches_its_kernel(zoo):
    assert zoo.twice(X).equal(X * 2)
    assert zoo.twice(X.to_sparse(), 3).equal(X * -3)
    assert zoo.twice(X.to("meta")).is_meta
    with torch.autocast("cpu"):
        assert zoo.twice(X).dtype == torch.bfloat16


@pytest.mark.parametrize("count", [1, 3])
def test_a_parallel_loop_runs_on_torchs_threads(zoo, count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    found = zoo.count_threads()
    torch.set_num_threads(before)
    assert found == count


def test_a_quantized_tensor_without_a_kernel_gets_a_short_message(zoo):
    quantized = torch.quantize_per_tensor(X, 0.1, 0, torch.quint8)
    with pytest.raises(NotImplementedError) as error:
        zoo.twice(quantized)
    assert str(error.value) == (
        "zoo::twice has no kernel for QuantizedCPU tensors. "
        "It has kernels for: CPU, SparseCPU."
    )


def test_a_plain_tensor_is_sent_to_the_plain_overload(zoo):
    with pytest.raises(NotImplementedError, match=r"`self_scale`.*shift\.plain takes"):
        zoo.shift(X.byte(), 1.0, 0)


def test_the_device_is_guarded_and_restored(zoo):
    third = zoo.device(index=3)
    assert torch.ops.zoo.device.guarded(third, third, [third]) == 3
    assert torch.ops.zoo.device.unguarded(third, None, []) == 0


@pytest.mark.parametrize("other", ["b", "c"])
def test_tensors_must_share_a_device(zoo, other):
    first, second = zoo.device(index=1), zoo.device(index=2)
    arguments = (first, second, []) if other == "b" else (first, None, [first, second])
    with pytest.raises(RuntimeError, match=f"a is on ipu:1 and {other} is on ipu:2"):
        torch.ops.zoo.device.guarded(*arguments)
    assert torch.ops.zoo.device.unguarded(*arguments) == 0


def test_tags(zoo):
    tag = torch.Tag
    assert {tag.pointwise, tag.nondeterministic_bitwise} == {
        *torch.ops.zoo.twice.default.tags
    }
    for overload, name in (torch.ops.zoo.twice.out, "out"), (
        torch.ops.zoo.bump_.default,
        "inplace",
    ):
        assert (name in [known.name for known in overload.tags]) == hasattr(tag, name)


def test_options_choose_a_factorys_backend(zoo):
    assert zoo.factories.make([2], dtype=torch.int8).equal(torch.ones(2).char())
    assert zoo.factories.make([2], device="meta").is_meta
    assert zoo.factories.make(X) == "CPU"
    assert zoo.factories.make(X, dtype=torch.qint8) == "QuantizedCPU"
    assert zoo.factories.make(X, device="meta") == "Meta"


def test_an_unstructured_kernel_that_forgets_the_quantizer(zoo):
    with pytest.raises(
        RuntimeError, match="zoo::make: the kernel did not set the quantizer"
    ):
        zoo.factories.make([2], dtype=torch.qint8)


@both_routes
def test_forms_derived_from_a_functional_operator(zoo, route):
    out, target = torch.empty(0), X.clone()
    with route():
        assert zoo.twice(X, 3, out=out) is out
        assert zoo.twice_(target) is target
        assert zoo.twice(X, out=None).equal(X * 2)
    assert out.equal(X * 3)
    assert target.equal(X * 2)
    with pytest.raises(
        RuntimeError, match=r"result is torch\.float32, but out is torch\.int64"
    ):
        zoo.twice(X, out=torch.empty(0, dtype=torch.int64))


def test_a_factorys_out_form_takes_its_options_from_out(zoo):
    out = torch.empty(0, dtype=torch.int16)
    assert zoo.factories.make([3], out=out).equal(torch.ones(3).short())


def test_forms_derived_from_operators_that_write(zoo):
    x, counter = X.clone(), torch.zeros(1)
    assert zoo.bump(x, 2).equal(X + 2)
    assert zoo.bump(x, out=torch.empty(0)).equal(X + 1)
    result, counted = zoo.bump_functional(x, counter)
    assert (result.equal(X + 1), counted.item()) == (True, 1)
    assert (x.equal(X), counter.item()) == (True, 0)


def test_a_former_name_forwards(zoo):
    out = torch.empty(0)
    assert zoo.double_it(X).equal(X * 2)
    assert torch.ops.zoo.double_it.out(X, 3, out=out) is out
    assert out.equal(X * 3)
    assert torch.ops.zoo.double_it.default(X.to("meta")).is_meta


def test_a_program_saved_with_a_former_name_loads(zoo, tmp_path):
    class Old(torch.nn.Module):
        def forward(self, x):
            return torch.ops.zoo.double_it.default(x)

    torch.export.save(torch.export.export(Old(), (X,)), tmp_path / "old.pt2")
    program = torch.export.load(tmp_path / "old.pt2")
    assert "zoo.double_it.default" in str(program.graph)
    assert program.module()(X).equal(X * 2)


def test_an_operator_in_another_namespace(zoo):
    assert zoo.int(1) == torch.ops.annex.int(1) == 2


def test_autocast_comes_before_the_rule(zoo):
    with pytest.raises(RuntimeError, match="the dtypes differ"):
        zoo.twice(X, alike=X.bfloat16())
    with torch.autocast("cpu"):
        assert zoo.twice(X, alike=X.bfloat16()).equal(2 * X.bfloat16())


def test_tensors_that_the_dispatcher_misses_choose_the_backend(zoo):
    assert zoo.nested([[X], [X, X]]).equal(X + 2)
    assert zoo.nested([[X.to("meta")]]).is_meta
    assert zoo.nested([]).item() == 1
    assert zoo.nested(many=None, pair=(X, 1)) == "CPU"
    assert zoo.nested(many=[X.to_sparse()], pair=(X, 1)) == "SparseCPU"
    with torch.inference_mode():
        assert zoo.nested([[X + 1]]).equal(X + 2)
    compiled = torch.compile(
        lambda x: zoo.nested([[x]]), backend="eager", fullgraph=True
    )
    assert compiled(X).equal(X + 1)
    with pytest.raises(RuntimeError, match="zoo::nested has no backward"):
        zoo.nested([[X.clone().requires_grad_()]]).sum().backward()
    with pytest.raises(NotImplementedError, match="dispatch key Conjugate"):
        zoo.nested([[X.cfloat().conj()]])


@pytest.mark.parametrize(
    "part",
    [
        lambda t: t.narrow(1, 1, 3),
        lambda t: t[::2, ::3],
        lambda t: t.permute(2, 0, 1)[1:, :, 1:],
        lambda t: t[..., 5],
    ],
)
def test_for_each_element_fills_an_out_of_any_strides(zoo, part):
    memory, wanted = torch.zeros(2, 70, 50, 40)
    values = torch.rand(part(memory).shape)
    zoo.bump(part(memory), each=values)
    part(wanted).copy_(values + 1)
    assert memory.equal(wanted)


def test_for_each_element_reads_an_input_before_it_writes_over_it(zoo):
    x = torch.arange(0.0, 20_000, 2)
    zoo.bump(x[1:], each=x[:-1])
    assert x[1:].equal(torch.arange(1.0, 19_998, 2))


def test_for_each_element_refuses_what_has_no_meaning(zoo):
    with pytest.raises(RuntimeError, match="share one memory location"):
        zoo.bump(torch.zeros(1).expand(3), each=torch.ones(3))
    for shape in (2,), (2, 3):
        with pytest.raises(RuntimeError, match=r"does not broadcast to \[3\]"):
            zoo.bump(torch.zeros(3), each=torch.ones(shape))
