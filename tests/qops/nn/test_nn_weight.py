"""What model code can do with a quantized layer's `weight`."""

import copy
import pickle

import numpy
import pytest
import torch
from torch import nn

import qops
from support.layers import assert_same


@pytest.fixture
def layer():
    return qops.nn.Linear(6, 5)


def values(layer):
    return qops.linear_unpack_rows(layer._packed("weight"), torch.arange(5))


@pytest.mark.parametrize(
    "use",
    [
        lambda w: nn.functional.linear(torch.ones(2, 6), w),
        lambda w: torch.ones(2, 6) @ w.T,
        lambda w: torch.cat(tensors=[w, w]),
        lambda w: torch.einsum("ij->j", w),
        lambda w: w[1:3] + 1,
        lambda w: w.data.t()[0] * 2,
        lambda w: w.chunk(2),
        lambda w: w.half(),
        lambda w: w.new_zeros(2),
        lambda w: torch.ones(1, dtype=torch.float64).type_as(w),
        lambda w: torch.zeros(5, 6).copy_(w),
        lambda w: w.clone().mul_(2),
        lambda w: torch.tensor(w.detach().numpy()),
        lambda w: torch.stack(list(w)),
        lambda w: w.double().mul_(2),
        lambda w: w.max(1),
        lambda w: torch.tensor(w[0].tolist()),
        lambda w: nn.Parameter(w.clone()),
        lambda w: copy.deepcopy(w),
        lambda w: pickle.loads(pickle.dumps(w)),
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_it_reads_as_the_dequantized_weight(layer, use, mode):
    with mode():
        assert_same(use(layer.weight), use(values(layer)))


def test_asking_about_it_unpacks_nothing(layer):
    with torch.profiler.profile() as profile:
        weight = layer.weight
        facts = (
            weight.dtype,
            weight.shape,
            weight.size(1),
            weight.data.device.type,
            len(weight),
        )
        assert weight.new_ones(1) == 1
    assert facts == (torch.float32, (5, 6), 6, "cpu", 5)
    assert not [event for event in profile.events() if "qops" in event.name]


@pytest.mark.parametrize(
    "write",
    [
        lambda layer: layer.weight.zero_(),
        lambda layer: layer.bias.data.fill_(1),
        lambda layer: layer.weight.detach().mul_(2),
        lambda layer: layer.weight.data[0].zero_(),
        lambda layer: layer.weight.t()[1:].zero_(),
        lambda layer: layer.bias.data.chunk(4)[1].fill_(1),
        lambda layer: layer.weight.split(2)[0][1].fill_(1),
        lambda layer: layer.weight.unbind()[0].fill_(1),
        lambda layer: [row.zero_() for row in layer.weight],
        lambda layer: layer.weight.float().zero_(),
        lambda layer: layer.weight.to("cpu").contiguous().flatten().zero_(),
        lambda layer: torch.as_tensor(layer.weight).zero_(),
        lambda layer: torch.broadcast_tensors(torch.ones(5), layer.bias)[1].zero_(),
        lambda layer: torch._foreach_zero_([layer.weight]),
        lambda layer: layer.bias.apply_(abs),
        lambda layer: layer.bias.requires_grad_(),
        lambda layer: torch.from_dlpack(layer.bias).zero_(),
        lambda layer: layer.bias.untyped_storage().fill_(0),
        lambda layer: layer.weight.__setitem__(0, 1),
        lambda layer: nn.init.normal_(layer.weight),
        lambda layer: torch.add(torch.ones(5), 1, out=layer.bias),
        lambda layer: setattr(layer.weight, "data", torch.ones(5, 6)),
        lambda layer: setattr(layer, "weight", nn.Parameter(torch.ones(5, 6))),
        lambda layer: setattr(layer, "bias", None),
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_write_is_refused_and_not_lost(layer, write, mode):
    before = layer.state_dict()
    with (
        mode(),
        pytest.raises(RuntimeError, match="of a quantized layer cannot be changed"),
    ):
        write(layer)
    assert_same(layer.state_dict().values(), before.values())


@pytest.mark.parametrize(
    "view", [lambda w: w.numpy(), lambda w: w[1].data.numpy()[1:], numpy.asarray]
)
def test_its_numpy_array_is_read_only(layer, view):
    with pytest.raises(ValueError, match="read-only"):
        view(layer.weight)[0] = 1
    numpy.array(layer.weight.clone())[0] = 1


def test_a_bias_cannot_be_added():
    with pytest.raises(
        RuntimeError, match="bias of a quantized layer cannot be changed"
    ):
        qops.nn.Linear(6, 5, bias=False).bias = torch.ones(5)


def test_rows_are_read_from_a_packed_weight():
    codes = torch.randint(-128, 128, (37, 7), dtype=torch.int8)
    scales, points = torch.rand(37) + 0.1, torch.randint(-9, 9, (37,))
    packed = qops.linear_prepack(codes, scales, points, torch.randn(37))
    exact = (codes - points[:, None]) * scales[:, None]
    for indices in (
        torch.arange(37),
        torch.tensor(36),
        torch.randint(37, (3, 2)).int().T,
        torch.arange(0),
    ):
        assert_same(qops.linear_unpack_rows(packed, indices), exact[indices])
    torch.library.opcheck(
        torch.ops.qops.linear_unpack_rows.default, (packed, torch.arange(3))
    )
    for index in -1, 37:
        with pytest.raises(IndexError, match=f"index {index} is out of range"):
            qops.linear_unpack_rows(packed, torch.tensor([index]))
