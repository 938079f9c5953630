import io
import math
import random

import pytest
import torch

import qops
from support import codes
from support.codes import QUANTIZED_OF, every_code_dtype


@every_code_dtype
@pytest.mark.parametrize("length", [0, 1, 31, 32, 33, 2047, 2049, 200_001])
def test_both_directions_are_exact(dtype, length):
    values = torch.randn(length) * 9
    expected = codes.quantize(values, 0.07, 5, dtype)
    assert qops.quantize_per_tensor(values, 0.07, 5, dtype).equal(expected)
    tensor = qops.quantize_per_tensor(values, 0.07, 5, QUANTIZED_OF[dtype])
    assert (tensor.q_scale(), tensor.q_zero_point()) == (0.07, 5)
    assert tensor.int_repr().equal(expected)
    assert qops.dequantize(tensor).equal(codes.dequantize(expected, 0.07, 5))
    assert qops.dequantize(expected, 0.07, 5).equal(codes.dequantize(expected, 0.07, 5))


@every_code_dtype
def test_torch_agrees(dtype):
    values = torch.randn(10_000) * 9
    theirs = torch.quantize_per_tensor(values, 0.07, 5, QUANTIZED_OF[dtype])
    ours = qops.quantize_per_tensor(values, 0.07, 5, dtype)
    # torch 2.13 adds the zero point before it rounds.
    assert (ours.long() - theirs.int_repr().long()).abs().max() <= 1
    assert qops.dequantize(theirs).equal(theirs.dequantize())


@every_code_dtype
def test_ties_go_to_even_before_the_zero_point_is_added(dtype):
    ties = torch.tensor([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5])
    assert qops.quantize_per_tensor(ties, 1.0, 3, dtype).tolist() == [1, 1, 3, 3, 5, 5]


@every_code_dtype
def test_huge_values_saturate_and_nan_is_the_zero_point(dtype):
    values = torch.tensor([math.inf, 3e9, 3e38, -math.inf, -3e9, math.nan] * 7)
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    for zero_point in low, 100, high:
        result = qops.quantize_per_tensor(values, 0.5, zero_point, dtype)
        assert result.tolist() == [high, high, high, low, low, zero_point] * 7


def test_int32_codes_do_not_wrap():
    extremes = torch.tensor([2**31 - 1, -(2**31)], dtype=torch.int32)
    assert qops.dequantize(extremes, 1.0, -(2**31)).tolist() == [2.0**32, 0]
    assert (
        qops.quantize_per_tensor(torch.tensor([3e9]), 1.0, -(2**31), torch.int32)
        == 3e9 - 2**31
    )


def test_int32_codes_keep_every_bit():
    values = torch.randn(3, 500) * 4e7
    scales, zero_points = (
        torch.full((3,), 0.1, dtype=torch.float64),
        torch.ones(3).int(),
    )
    for found in (
        qops.quantize_per_tensor(values, 0.1, 1, torch.int32),
        qops.quantize_per_channel(values, scales, zero_points, 0, torch.int32),
        qops.quantize_per_channel(
            values.T.contiguous(), scales, zero_points, 1, torch.int32
        ).T,
    ):
        assert (found - 1 - values.double() / 0.1).abs().max() <= 0.500001
    odd = torch.tensor([2**24 + 1], dtype=torch.int32)
    assert qops.dequantize(odd, 3.0, 0).item() == 3 * 2**24 + 4


@every_code_dtype
@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16], ids=str)
def test_every_16_bit_float_gives_the_codes_of_its_float32(dtype, narrow):
    values = torch.arange(2**16).to(torch.int16).view(narrow).view(256, 256)
    channels = torch.rand(256) + 0.01, torch.arange(256) // 2
    for given in values, codes.scattered(values, random.Random(0)):
        for operator, arguments in [
            (qops.quantize_per_tensor, (0.07, 5)),
            (qops.quantize_per_tensor, (torch.tensor(0.07), torch.tensor(5))),
            (qops.quantize_per_channel, (*channels, 0)),
            (qops.quantize_per_channel, (*channels, 1)),
        ]:
            expected = operator(given.float(), *arguments, dtype)
            assert operator(given, *arguments, dtype).equal(expected)
            tensor = operator(given, *arguments, QUANTIZED_OF[dtype])
            assert tensor.int_repr().equal(expected)


@every_code_dtype
def test_any_strides(dtype):
    generator = random.Random(0)
    for _ in range(60):
        values = torch.randn(
            [generator.randint(1, 9) for _ in range(generator.randint(0, 4))]
        )
        expected = codes.quantize(values, 0.02, 3, dtype)
        spread = codes.scattered(values, generator)
        assert qops.quantize_per_tensor(spread, 0.02, 3, dtype).equal(expected)
        tensor = codes.wrap(codes.scattered(expected, generator), 0.02, 3)
        assert qops.dequantize(tensor).equal(codes.dequantize(expected, 0.02, 3))


def test_the_layout_is_kept():
    image = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    for values in image, torch.randn(3, 4).t():
        tensor = qops.quantize_per_tensor(values, 0.1, 0, torch.qint8)
        assert tensor.stride() == qops.dequantize(tensor).stride() == values.stride()


def test_out():
    values, out = torch.tensor([1.0, 2.0]), torch.empty(0, dtype=torch.qint8)
    assert qops.quantize_per_tensor(values, 0.5, 1, torch.qint8, out=out) is out
    assert qops.dequantize(out, out=torch.empty(2)).equal(values)
    assert qops.dequantize(out.int_repr(), 0.5, 1, out=torch.empty(2)).equal(values)


def test_a_result_survives_saving():
    tensor, file = (
        qops.quantize_per_tensor(torch.randn(5), 0.1, 2, torch.quint8),
        io.BytesIO(),
    )
    torch.save(tensor, file)
    file.seek(0)
    assert torch.load(file).equal(tensor)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            (torch.ones(1).double(), 1, 0, torch.int8),
            "self must be torch.float32, torch.float16 or torch.bfloat16, but is torch.float64",
        ),
        (
            (torch.ones(1), 1, 0, torch.int64),
            "dtype must be one of .* but is torch.int64",
        ),
        ((torch.ones(1), 1, 0, torch.quint4x2), "dtype must be one of"),
        *(
            ((torch.ones(1), scale, 0, dtype), "scale must be positive")
            for scale in (0, -1, math.nan, math.inf, 1e39, 1e-40)
            for dtype in (torch.int8, torch.qint8)
        ),
        (
            (torch.ones(1), 1, 256, torch.quint8),
            "from 0 to 255 for torch.quint8, but is 256",
        ),
        (
            (torch.ones(1), 1, -129, torch.int8),
            "from -128 to 127 for torch.int8, but is -129",
        ),
        ((torch.ones(1), 1, 2**31, torch.int32), "zero_point must be from"),
    ],
)
def test_quantize_refuses(arguments, message):
    with pytest.raises(RuntimeError, match=f"qops::quantize_per_tensor: .*{message}"):
        qops.quantize_per_tensor(*arguments)


def test_dequantize_refuses():
    with pytest.raises(RuntimeError, match="self has no scale and zero point"):
        qops.dequantize(torch.empty(2, dtype=torch.qint8))
    with pytest.raises(
        RuntimeError, match=r"self must hold .* codes, but is torch\.float32"
    ):
        qops.dequantize(torch.ones(2), 1.0, 0)
    with pytest.raises(RuntimeError, match="self_zero_point must be from 0 to 255"):
        qops.dequantize(torch.ones(2).byte(), 1.0, -1)
    with pytest.raises(RuntimeError, match="follow it with self_scale and self_zero"):
        qops.dequantize(torch.ones(2).byte())
    with pytest.raises(RuntimeError, match=r"must be one of .* but is torch\.quint4x2"):
        qops.dequantize(torch.quantize_per_tensor(torch.ones(9), 1, 0, torch.quint4x2))
