import math
import random

import pytest
import torch

import qops
from support.codes import QUANTIZED_OF, every_code_dtype, random_codes, random_layout
from support.cuda import agree, host_only, is_varied, on_cuda


@every_code_dtype
def test_ties_infinities_and_nan(dtype):
    special = torch.tensor(
        [math.inf, -math.inf, math.nan, 3e9, -3e9, 1e38, -0.0, 1e-45]
    )
    values = torch.cat([special, torch.arange(-1100, 1100) / 8, torch.randn(999) * 40])
    limits = torch.iinfo(dtype)
    for zero_point in limits.min, 0, 101, limits.max:
        for scale in 0.5, 0.37:
            for kind in dtype, QUANTIZED_OF[dtype]:
                codes = agree(qops.quantize_per_tensor, values, scale, zero_point, kind)
            assert is_varied(codes) and is_varied(agree(qops.dequantize, codes))


@every_code_dtype
def test_odd_lengths_and_misaligned_slices(dtype):
    values, codes = torch.randn(40), random_codes((40,), dtype)
    for length in range(20):
        for start in 0, 1, 4:
            part = slice(start, start + length)
            agree(
                qops.quantize_per_tensor, values[part], 0.02, 9, dtype, out=codes[part]
            )
            agree(qops.dequantize, codes[part], 0.02, 9, out=values[part])


@every_code_dtype
@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16], ids=str)
def test_every_16_bit_float(dtype, narrow):
    values = torch.arange(2**16).to(torch.int16).view(narrow).view(256, 256)
    channels = torch.rand(256).double() + 0.01, torch.arange(256) // 2
    for given in values, values.T, values[:, 1:]:
        assert is_varied(agree(qops.quantize_per_tensor, given, 0.07, 5, dtype))
        assert is_varied(agree(qops.quantize_per_channel, given, *channels, 0, dtype))
    for axis in None, 1:
        agree(qops.choose_qparams, torch.randn(9, 7).to(narrow), dtype=dtype, axis=axis)


def test_32_bit_codes_keep_every_bit():
    values = torch.randn(3, 500) * 4e7
    channels = torch.rand(3).double() + 0.1, torch.arange(3), 0
    codes = agree(qops.quantize_per_tensor, values, 0.1, 1, torch.int32)
    assert is_varied(agree(qops.quantize_per_channel, values, *channels, torch.int32))
    assert is_varied(agree(qops.dequantize, codes, 0.1, 1))


@every_code_dtype
def test_parameters_in_tensors(dtype):
    values = torch.randn(7, 51)
    for scale, zero_point in [
        (torch.tensor(0.0213, dtype=torch.float64), torch.tensor(70)),
        (torch.tensor([[[0.02]]]).half(), torch.tensor([70], dtype=torch.uint8)),
    ]:
        agree(qops.quantize_per_tensor, values, scale, zero_point, QUANTIZED_OF[dtype])
        codes = agree(qops.quantize_per_tensor, values, scale, zero_point, dtype)
        assert is_varied(agree(qops.dequantize, codes, scale, zero_point))


@every_code_dtype
def test_per_channel_on_any_axis_and_layout(dtype):
    generator = random.Random(0)
    for _ in range(100):
        rank = generator.randint(1, 4)
        shape = [generator.choice([0, 1, 2, 3, 3, 8, 8, 13]) for _ in range(rank)]
        axis = generator.randrange(-rank, rank)
        scales = (torch.rand(2 * shape[axis], dtype=torch.float64) / 50 + 0.01)[::2]
        given = scales, torch.randint(40, 90, (shape[axis],), dtype=torch.int32), axis
        values = random_layout(torch.randn(shape), generator)
        codes = agree(qops.quantize_per_channel, values, *given, dtype)
        agree(qops.dequantize, random_layout(codes, generator), *given)


@every_code_dtype
def test_a_tensor_that_is_quantized_per_channel(dtype):
    given = torch.rand(5).double() / 50 + 0.01, torch.arange(50, 55), 1
    values = torch.randn(3, 5, 21)
    codes = agree(qops.quantize_per_channel, values, *given, QUANTIZED_OF[dtype])
    assert is_varied(agree(qops.dequantize, codes))


@every_code_dtype
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_choose_qparams(dtype, axis):
    values = torch.randn(4, 5, 6)
    for given in values, values.abs() + 1, -values.abs().mT, values[0, 0], values[:0]:
        agree(qops.choose_qparams, given, dtype=dtype, axis=axis)
        agree(qops.choose_qparams, given, True, dtype=dtype, axis=axis, symmetric=True)


@host_only
@pytest.mark.parametrize(
    ("scale", "zero_point"),
    [*((s, 0) for s in (0, -1, math.nan, math.inf, 1e39, 1e-40)), (1, 128), (1, -129)],
)
def test_bad_parameters_in_tensors_are_asserted(scale, zero_point):
    given = torch.tensor([1, scale], dtype=torch.float64), torch.tensor([0, zero_point])
    message = f"each {'zero_point' if zero_point else 'scale'} must be"
    with pytest.raises(RuntimeError, match=message):
        on_cuda(qops.quantize_per_channel, torch.ones(2), *given, 0, torch.int8)


@host_only
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_range_that_is_not_finite_is_asserted(value):
    with pytest.raises(RuntimeError, match="self must be finite"):
        on_cuda(qops.choose_qparams, torch.tensor([1, value]))
