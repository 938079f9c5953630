"""Per-channel, pooling, padding and embedding operators, when traced."""

import pytest
import torch

import qops
from support.codes import random_codes
from support.embeddings import PREPACK

SCALES, ZERO_POINTS = torch.tensor([0.5, 0.25, 0.1]), torch.tensor([0, 1, 2])


def calls():
    values, one = torch.randn(5, 3), (SCALES[0], ZERO_POINTS[1])
    signal = random_codes((2, 3, 9), torch.int8)
    image = random_codes((2, 7, 9, 3), torch.uint8).permute(0, 3, 1, 2)
    indices, options = torch.tensor([4, 0, 1]), {"dtype": torch.int8}
    odd = {"bits": 4, "embedding_dim": 3}
    return {
        "quantize_per_tensor.tensor_qparams": ((values.t(), *one, torch.int8), {}),
        "quantize_per_channel": ((values, SCALES, ZERO_POINTS, -1, torch.int8), {}),
        "dequantize.tensor_qparams": ((image, *one), {}),
        "dequantize.per_channel": ((image, SCALES, ZERO_POINTS, 1), {}),
        "choose_qparams": ((values,), {"axis": 0}),
        "empty_quantized": (([0, 3], 0.5, 1), options),
        "empty_per_channel_quantized": (([0, 3], SCALES, ZERO_POINTS, 1), options),
        "max_pool1d": ((signal, [2]), {}),
        "max_pool1d_with_indices": ((signal, [3], [2], [1], [1], True), {}),
        "max_pool2d": ((image, [3, 2], [2, 2], [1, 0], [1, 2], True), {}),
        "max_pool2d_with_indices": ((image, [2, 2]), {}),
        "reflection_pad1d": ((signal, [2, -1]), {}),
        "reflection_pad2d": ((image, [1, 2, 3, 0]), {}),
        "embedding_bag_byte_prepack": ((values,), {}),
        "embedding_bag_4bit_prepack": ((values,), {}),
        "embedding_bag_byte_unpack": ((PREPACK[8](values),), {}),
        "embedding_bag_4bit_unpack": ((PREPACK[4](values), 3), {}),
        "embedding": ((PREPACK[4](values), indices[None]), odd),
        "embedding_bag": (
            (PREPACK[4](values), indices, ZERO_POINTS, "sum", SCALES, True, 0),
            odd,
        ),
    }


@pytest.mark.parametrize("name", calls())
def test_opcheck(name):
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.qops, packet), overload or "default")
    assert set(torch.library.opcheck(operator, *calls()[name]).values()) == {"SUCCESS"}


class Vision(torch.nn.Module):
    def forward(self, x):
        scale, zero_point = qops.choose_qparams(x, dtype=torch.int8)
        codes = qops.quantize_per_tensor(x, scale, zero_point, torch.int8)
        codes = qops.max_pool2d(qops.reflection_pad2d(codes, 1), 3, 2, ceil_mode=True)
        return qops.dequantize(codes, scale, zero_point)

    def example(self, n):
        return (torch.randn(n, 3, 2 * n + 5, 3 * n + 5) * n,)


class Bags(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Buffer(PREPACK[4](torch.randn(20, 7)))

    def forward(self, indices, offsets):
        options = {"bits": 4, "embedding_dim": 7}
        bags = qops.embedding_bag(self.table, indices, offsets, "mean", **options)
        return bags + qops.embedding(self.table, offsets, **options)

    def example(self, n):
        return torch.randint(20, (3 * n,)), torch.arange(n) * 2


@pytest.mark.parametrize("kind", [Vision, Bags])
def test_one_graph_serves_every_size_and_scale(kind):
    model, free = kind(), torch.export.Dim.AUTO
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    shapes = [[free] * tensor.dim() for tensor in model.example(4)]
    exported = torch.export.export(
        model, model.example(4), dynamic_shapes=shapes
    ).module()
    with torch._dynamo.config.patch(error_on_recompile=True):
        for n in 4, 5, 9:
            inputs = model.example(n)
            assert compiled(*inputs).equal(model(*inputs))
            assert exported(*inputs).equal(model(*inputs))


def test_factories_compile():
    def program(x):
        size = [x.size(0) + 1, 3]
        whole = qops.empty_quantized(size, dtype=torch.int8, device=x.device)
        split = qops.empty_per_channel_quantized(
            size, SCALES, ZERO_POINTS, 1, dtype=torch.int8
        )
        return whole.fill_(1) + split.fill_(2)

    compiled = torch.compile(program, fullgraph=True, dynamic=True, backend="aot_eager")
    assert compiled(torch.ones(4)).equal(torch.full((5, 3), 3, dtype=torch.int8))
