"""The results of the linear operators."""

import itertools
import math

import pytest
import torch
from torch.testing import assert_close

import qops
from support import gemm
from support.codes import random_codes
from support.gemm import random_weight, relative_error
from support.isas import IS_SANITIZED

# Below, at and above each tile of rows, group of the depth, vector, panel, set of
# panels and strip; then blocks of rows, and the narrower strips of a deep weight.
ROWS = (1, 2, 3, 4, 5, 6, 7, 13)
DEPTHS = (1, 3, 4, 5, 15, 16, 17, 32, 33, 70)
CHANNELS = (1, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 255, 256, 257)
SHAPES = [
    *itertools.product(ROWS, DEPTHS, CHANNELS),
    *((rows, 9, 20) for rows in (263, 264, 265, 530)),
    *((rows, 9001, 50) for rows in (1, 23, 24, 25)),
    (130, 1100, 300),
]
if IS_SANITIZED:  # a hundred times slower; this keeps each of the small sizes
    SHAPES = [*SHAPES[::31], (265, 9, 20), (1, 9001, 17)]
WEIGHTS = pytest.mark.parametrize(
    ("per_channel", "symmetric"), list(itertools.product([True, False], repeat=2))
)


@WEIGHTS
@pytest.mark.parametrize("reduce_range", [True, False])
def test_dynamic_is_exact(per_channel, symmetric, reduce_range):
    for rows, depth, channels in SHAPES:
        weight = random_weight(channels, depth, per_channel, symmetric)
        input = torch.randn(rows, depth) + torch.randn(rows, 1)
        found = qops.linear_dynamic(input, weight.packed(), reduce_range)
        expected = gemm.dynamic_linear(input, weight, reduce_range)
        assert torch.equal(found, expected), (rows, depth, channels)


@WEIGHTS
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8])
def test_static_is_exact(per_channel, symmetric, dtype):
    for rows, depth, channels in SHAPES:
        weight = random_weight(channels, depth, per_channel, symmetric)
        packed = weight.packed()
        codes = random_codes((rows, depth), dtype)
        from_zero_point, zero_point = random_codes((2,), dtype).tolist()
        source, target = (0.02, from_zero_point), (0.02 * math.sqrt(depth), zero_point)
        for function, relu in ((qops.linear, False), (qops.linear_relu, True)):
            expected = gemm.static_linear(codes, *source, weight, *target, relu)
            found = function(codes, *source, packed, *target)
            assert torch.equal(found, expected), (rows, depth, channels)


def test_static_is_exact_when_only_some_blocks_fit_seven_bits():
    weight = random_weight(40, 50, symmetric=False)
    codes = random_codes((700, 50), torch.uint8) // 2
    codes[300, 48:] = 255
    found = qops.linear(codes, 0.02, 60, weight.packed(), 0.1, 128)
    expected = gemm.static_linear(codes, 0.02, 60, weight, 0.1, 128, relu=False)
    assert torch.equal(found, expected)


def test_fp16_is_exact_on_small_integers():
    for rows, depth, channels in SHAPES:
        input, weight, bias = (
            torch.randint(-20, 21, shape).float()
            for shape in ((rows, depth), (channels, depth), (channels,))
        )
        found = qops.linear_dynamic_fp16(input, qops.linear_prepack_fp16(weight, bias))
        assert torch.equal(found, input @ weight.T + bias), (rows, depth, channels)


def test_fp16_widens_every_half():
    halves = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.float16)
    halves = halves[~halves.isinf()]
    packed = qops.linear_prepack_fp16(halves[:, None])
    found = qops.linear_dynamic_fp16(torch.ones(1), packed)
    assert_close(found, halves.float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", ["linear", "linear_relu"])
def test_quantized_form_matches_plain_form_and_torch(name):
    weight, bias = torch.randn(37, 50), torch.randn(37)
    scales, zero_points = weight.abs().amax(1) / 127, torch.zeros(37, dtype=torch.long)
    weight = torch.quantize_per_channel(weight, scales, zero_points, 0, torch.qint8)
    # Codes of 7 bits, on which torch does not saturate.
    input = torch.quantize_per_tensor(
        torch.rand(2, 9, 50) - 0.5, 0.01, 64, torch.quint8
    )
    packed, function = qops.linear_prepack(weight, bias), getattr(qops, name)

    found = function(input, packed, 0.05, 120)

    assert (found.dtype, found.q_scale(), found.q_zero_point()) == (
        torch.quint8,
        0.05,
        120,
    )
    plain = function(input.int_repr(), 0.01, 64, packed, 0.05, 120)
    assert torch.equal(found.int_repr(), plain)
    theirs = getattr(torch.ops.quantized, name)(
        input, torch.ops.quantized.linear_prepack(weight, bias), 0.05, 120
    )
    assert_close(plain.int(), theirs.int_repr().int(), rtol=0, atol=1)


def test_static_rounds_ties_to_even_and_saturates():
    bias = torch.tensor([0.5, 1.5, -2.5, math.inf, -math.inf, 3e30, math.nan])
    weight = torch.zeros(7, 1, dtype=torch.int8)
    packed = qops.linear_prepack(weight, torch.tensor(1.0), None, bias)
    found = qops.linear(torch.zeros(1, dtype=torch.uint8), 1.0, 0, packed, 1.0, 101)
    assert found.tolist() == [101, 103, 99, 255, 0, 255, 101]


def unit_scale(codes, zero_point=0):
    codes = torch.as_tensor(codes, dtype=torch.int8)
    return qops.linear_prepack(codes, torch.tensor(1.0), torch.tensor(zero_point))


def test_full_range_does_not_saturate():
    input, packed = torch.tensor([255.0, 255.0]), unit_scale([[127, 127], [-128, -128]])
    found = qops.linear_dynamic(input, packed, reduce_range=False)
    assert found.tolist() == [64770, -65280]


@pytest.mark.parametrize(("depth", "zero_point"), [(65793, 0), (33025, 127)])
def test_greatest_depth_does_not_overflow(depth, zero_point):
    packed = unit_scale(torch.full((1, depth), -128), zero_point)
    input = torch.tensor([[255.0], [-255.0]]).expand(2, depth)
    total = 255 * (-128 - zero_point) * depth
    found = qops.linear_dynamic(input, packed, reduce_range=False)
    assert torch.equal(found, torch.tensor([[total], [-total]]).float())
    with pytest.raises(RuntimeError, match=f"weight has {depth + 1} .* overflow"):
        unit_scale(torch.full((1, depth + 1), -128), zero_point)


def test_a_large_row_does_not_drown_a_small_one():
    found = qops.linear_dynamic(torch.tensor([[1.0], [1000.0]]), unit_scale([[1]]))
    assert_close(found, torch.tensor([[1.0], [1000.0]]))


@pytest.mark.parametrize("value", [math.nan, -math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("position", [0, 17, 42])
def test_a_row_that_is_not_finite_gives_nan_and_spoils_no_other(value, position):
    input = torch.ones(2, 43)
    input[0, position] = value
    found = qops.linear_dynamic(input, unit_scale(torch.ones(1, 43)))
    assert_close(found, torch.tensor([[math.nan], [43.0]]), equal_nan=True)


@pytest.mark.parametrize("magnitude", [0.0, 1e-44, 1e-40, 1e-37, 1e-20, 1e20, 3e38])
@pytest.mark.parametrize("reduce_range", [True, False])
def test_rows_of_any_magnitude_keep_their_precision(magnitude, reduce_range):
    input = torch.linspace(-1, 1, 41) * magnitude
    found = qops.linear_dynamic(input, unit_scale(torch.eye(41)), reduce_range)
    assert_close(found.double(), input.double(), rtol=0, atol=magnitude / 100)


def linear_functions(channels, depth):
    """Each maps float rows to results."""
    weight, bias = torch.randn(channels, depth), torch.randn(channels)
    int8, fp16 = qops.linear_prepack(weight, bias), qops.linear_prepack_fp16(
        weight, bias
    )
    return [
        lambda x: qops.linear_dynamic(x, int8),
        lambda x: qops.linear_dynamic(x, int8, reduce_range=False),
        lambda x: qops.linear_dynamic_fp16(x, fp16),
        lambda x: qops.linear((x * 30).to(torch.int8), 0.03, 5, int8, 0.5, 3),
    ]


@pytest.mark.parametrize(
    "shape", [(1, 700, 1500), (9, 300, 530), (401, 200, 70), (99, 3000, 9)]
)
def test_results_depend_on_neither_threads_nor_other_rows(shape):
    rows, depth, channels = shape
    input = torch.randn(rows, depth)
    for function in linear_functions(channels, depth):
        with gemm.threads(1):
            alone = torch.stack([function(row) for row in input])
        for count in (1, 2, 3, 6):
            with gemm.threads(count):
                assert torch.equal(function(input), alone)


def test_input_may_have_any_rank_and_strides():
    input = torch.randn(20, 3, 2, 5).permute(3, 2, 1, 0)[..., ::2]
    for function in linear_functions(7, 10):
        expected = function(input.reshape(-1, 10).contiguous()).reshape(5, 2, 3, 7)
        assert torch.equal(function(input), expected)


def test_empty_dimensions():
    for function in linear_functions(7, 10):
        assert function(torch.empty(3, 0, 10)).shape == (3, 0, 7)
    for function in linear_functions(0, 10):
        assert function(torch.ones(3, 10)).shape == (3, 0)
    weight, bias = torch.empty(5, 0), torch.randn(5)
    for pack, function in (
        (qops.linear_prepack, qops.linear_dynamic),
        (qops.linear_prepack_fp16, qops.linear_dynamic_fp16),
    ):
        assert torch.equal(
            function(torch.empty(2, 0), pack(weight, bias)), bias.expand(2, 5)
        )


def test_out_may_be_the_input():
    input, packed = torch.randn(300, 300), random_weight(300, 300).packed()
    expected = qops.linear_dynamic(input, packed)
    assert qops.linear_dynamic(input, packed, out=input) is input
    assert torch.equal(input, expected)


@gemm.beside_torch
@torch.no_grad()
def test_error_is_below_that_of_torch():
    weight, input = torch.randn(768, 768), torch.randn(64, 768)
    layer = torch.nn.Sequential(torch.nn.Linear(768, 768, bias=False))
    layer[0].weight.copy_(weight)
    exact, packed = layer(input), qops.linear_prepack(weight)

    theirs = relative_error(torch.ao.quantization.quantize_dynamic(layer)(input), exact)
    seven_bit = relative_error(qops.linear_dynamic(input, packed), exact)
    eight_bit = relative_error(qops.linear_dynamic(input, packed, False), exact)

    assert eight_bit < seven_bit < theirs
