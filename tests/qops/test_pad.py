import random

import pytest
import torch
import torch.nn.functional as F

import qops
from support import codes
from support.codes import every_code_dtype, random_codes, random_layout
from support.gemm import threads


@every_code_dtype
@pytest.mark.parametrize("rank", [1, 2])
def test_random_paddings_agree_with_the_float_operator(dtype, rank):
    generator = random.Random(0)
    for _ in range(300):
        sizes = [generator.randint(1, 9) for _ in range(rank + generator.randint(1, 2))]
        padding = []
        for size in sizes[: -rank - 1 : -1]:
            before = generator.randint(1 - size, size - 1)
            padding += before, generator.randint(1 - size - min(before, 0), size - 1)
        input = random_codes(sizes, dtype)
        expected = F.pad(input.double(), padding, "reflect").to(dtype)
        pad = getattr(qops, f"reflection_pad{rank}d")
        assert pad(random_layout(input, generator), padding).equal(expected), padding


@every_code_dtype
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_quantized_tensors_keep_their_parameters_and_layout(dtype, layout):
    plain = random_codes((3, 7, 101, 99), dtype).contiguous(memory_format=layout)
    input = codes.wrap(plain, 0.25, 7)
    expected = F.pad(input, (2, 2, 2, 2), "reflect")
    with threads(3):
        found = qops.reflection_pad2d(input, 2)
    assert found.equal(expected)
    assert found.is_contiguous(memory_format=layout)
    out = torch.empty(0, dtype=input.dtype)
    assert qops.reflection_pad2d(input, 2, out=out) is out
    assert out.equal(expected)
    assert qops.reflection_pad1d(input[0], (1, 3)).equal(
        F.pad(input[0], (1, 3), "reflect")
    )


def test_channels_with_their_own_parameters():
    values, scales = torch.randn(4, 4), torch.rand(4) + 0.01

    def quantized(axis):
        return qops.quantize_per_channel(
            values, scales, torch.arange(4), axis, torch.qint8
        )

    expected = F.pad(quantized(0).dequantize(), (1, 2), "reflect")
    assert qops.reflection_pad1d(quantized(0), (1, 2)).dequantize().equal(expected)
    with pytest.raises(RuntimeError, match="per channel on axis 1, along which"):
        qops.reflection_pad1d(quantized(1), (1, -1))


def test_an_empty_batch():
    assert qops.reflection_pad2d(torch.ones(0, 2, 3, 3).byte(), 1).shape == (0, 2, 5, 5)


@pytest.mark.parametrize(
    ("input", "padding", "message"),
    [
        (torch.ones(1, 3, 4).byte(), (4, 0, 0, 0), "padding 4 must be less than 4"),
        (torch.ones(1, 3, 4).byte(), (0, 0, 0, 3), "3, the size of dimension 1"),
        (torch.ones(1, 3, 4).byte(), (-2, -2, 0, 0), "leaves nothing of dimension 2"),
        (torch.ones(1, 3, 4).byte(), -(2**62), "leaves nothing"),
        (torch.ones(1, 3, 4).byte(), (1, 1), "padding must have 1 or 4 items"),
        (torch.ones(1, 0, 4).byte(), 0, "dimension 1 of self is empty"),
        (torch.ones(3, 4).byte(), 1, "self must have 3 or 4 dimensions"),
        (torch.ones(1, 3, 4), 1, "but is torch.float32"),
    ],
)
def test_padding_refuses(input, padding, message):
    with pytest.raises(RuntimeError, match=f"qops::reflection_pad2d: .*{message}"):
        qops.reflection_pad2d(input, padding)
