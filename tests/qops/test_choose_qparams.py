import math
import random

import pytest
import torch

import qops
from support.codes import QUANTIZED_OF, every_code_dtype, random_layout
from support.gemm import threads


def chosen(values, *arguments, **options):
    scale, zero_point = qops.choose_qparams(values, *arguments, **options)
    assert (scale.dtype, zero_point.dtype) == (torch.float64, torch.int64)
    return scale.tolist(), zero_point.tolist()


@pytest.mark.parametrize("reduce_range", [False, True])
def test_torch_agrees(reduce_range):
    for shift in -9, -1, 0, 0.5, 9:
        values = torch.randn(1000) + shift
        scale, zero_point = torch._choose_qparams_per_tensor(values, reduce_range)
        assert chosen(values, reduce_range) == (pytest.approx(scale, 1e-6), zero_point)


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([-55, 200], {}, (1, 55)),
        ([-55, 200], {"dtype": torch.qint8}, (1, -73)),
        ([-54, 200], {"dtype": torch.int8, "reduce_range": True}, (2, -37)),
        ([-254, 3], {"dtype": torch.int8, "symmetric": True}, (2, 0)),
        ([127], {"symmetric": True}, (1, 128)),
        ([126], {"symmetric": True, "reduce_range": True}, (2, 64)),
        ([-255], {}, (1, 255)),
        ([0, 0], {}, (1, 0)),
        ([], {}, (1, 0)),
    ],
)
def test_known_ranges(values, options, expected):
    assert chosen(torch.tensor(values, dtype=torch.float32), **options) == expected


@every_code_dtype
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("size", [1e-44, 1e-36, 1e-6, 1, 1e38])
def test_quantizing_with_the_choice_loses_half_a_step(dtype, symmetric, size):
    values = (torch.rand(500) * 5 - 2) * size
    scale, zero_point = qops.choose_qparams(
        values, dtype=QUANTIZED_OF[dtype], symmetric=symmetric
    )
    codes = qops.quantize_per_tensor(values, scale, zero_point, dtype)
    error = qops.dequantize(codes, scale, zero_point) - values
    assert error.abs().max() <= 0.501 * scale + 1e-6 * size


@pytest.mark.parametrize("symmetric", [False, True])
def test_no_int32_code_is_clipped(symmetric):
    values = torch.randn(200, 4)
    given = qops.choose_qparams(values, dtype=torch.int32, symmetric=symmetric, axis=0)
    codes = qops.quantize_per_channel(values, *given, 0, torch.int32)
    scales, zero_points = (each[:, None] for each in given)
    assert (codes - zero_points - values / scales).abs().max() <= 1


@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_16_bit_floats_get_the_choice_of_their_float32(narrow, axis):
    values = torch.randn(4, 5, 6).to(narrow)
    for given in values, values.abs().mT + 1, values[0, 0], values[:0]:
        assert chosen(given, axis=axis) == chosen(given.float(), axis=axis)


def test_each_channel_gets_what_it_would_alone():
    generator = random.Random(0)
    shapes = [
        generator.choices([1, 2, 5, 19], k=generator.randint(1, 4)) for _ in range(60)
    ]
    for shape in [*shapes, (9000, 5, 5), (3, 5, 20_000), (0, 2, 2)]:
        values = random_layout(torch.randn(shape), generator)
        for axis in range(-len(shape), 0):
            if values.size(axis) < 20:
                alone = [chosen(part) for part in values.unbind(axis)]
                with threads(3):
                    assert list(zip(*chosen(values, axis=axis), strict=True)) == alone


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_value_that_is_not_finite_is_named(value, axis, dtype):
    values = torch.ones(40, 40, dtype=dtype)
    values[7, 7] = value
    with pytest.raises(RuntimeError, match=f"self must be finite, .*{value}"):
        qops.choose_qparams(values, axis=axis)


def test_choose_qparams_refuses():
    with pytest.raises(RuntimeError, match=r"self must be torch\.float32"):
        qops.choose_qparams(torch.ones(2).double())
    with pytest.raises(RuntimeError, match=r"dtype must be .* but is torch\.int64"):
        qops.choose_qparams(torch.ones(2), dtype=torch.int64)
    with pytest.raises(IndexError, match="axis 1 is out of range"):
        qops.choose_qparams(torch.ones(2), axis=1)
