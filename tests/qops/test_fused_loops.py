"""Dense bfloat16 rows have loops of their own. They must give what the others do."""

import math

import pytest
import torch

import qops

CODES = [torch.int8, torch.float8_e4m3fn, torch.float8_e5m2]
# One tile and many; whole packs, an odd number of them, and a rest.
SHAPES = [(9, 32), (9, 96), (300, 1056), (70, 1000), (9, 20_000)]


def assert_same_bits(ours, theirs):
    ours, theirs = ours.double(), theirs.double()
    is_same = (ours == theirs) & (ours.signbit() == theirs.signbit())
    assert (is_same | ours.isnan() & theirs.isnan()).all()


def rows_of(shape):
    torch.manual_seed(0)
    x = torch.randn(shape) * torch.randn(shape).mul(3).exp()
    x[0, 1], x[1, -2], x[2, 7], x[3] = math.nan, math.inf, -math.inf, -0.0
    return x.bfloat16()


def results(x, weight, bias):
    yield qops.rms_norm(x, weight).bfloat16()
    yield qops.layer_norm(x, x.shape[-1:], weight, bias).bfloat16()
    for dtype in CODES:
        yield from qops.quantize_per_token(x, dtype)
        yield from qops.quantize_per_group(x, math.gcd(x.size(-1), 160), dtype)
        yield from qops.rms_norm_quantize(x, weight, 1e-6, dtype)
        yield from qops.layer_norm_quantize(x, weight, bias, 1e-5, dtype)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_neither_dtype_nor_strides_show(shape):
    x = rows_of(shape)
    vectors = torch.randn(2, shape[-1]).bfloat16()
    expected = list(results(x.float(), *vectors.float()))
    for given in x, x.T.contiguous().T, torch.cat([x, x], -1)[:, : shape[-1]]:
        for ours, theirs in zip(results(given, *vectors), expected, strict=True):
            assert_same_bits(ours, theirs)


@pytest.mark.parametrize("source", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("dtype", CODES, ids=str)
@pytest.mark.parametrize("scale", [1.0, 0.3])
def test_every_bfloat16_gets_the_code_that_torch_gives(source, dtype, scale):
    torch.manual_seed(0)
    x = torch.randperm(2**16).to(torch.int16).view(torch.bfloat16).to(source)
    scale = torch.tensor(scale)
    steps = x.float() * scale.reciprocal()
    limits = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype)
    steps = steps if dtype.is_floating_point else steps.nan_to_num(0).round()
    expected = steps.clamp(limits.min, limits.max).to(dtype)
    assert_same_bits(qops.quantize_scaled(x, scale, dtype), expected)


@pytest.mark.parametrize("group_size", [None, 32])
def test_a_quantized_norm_is_within_half_a_step_of_the_norm(group_size):
    torch.manual_seed(0)
    sizes = torch.tensor([1e-12, 1e-3, 1, 1e12, 0])[:, None]
    x, residual = (torch.randn(2, 5, 256) * sizes).bfloat16()
    weight, given = torch.randn(256).bfloat16(), (1e-6, torch.int8, group_size)
    for source, (codes, scales) in [
        (x, qops.rms_norm_quantize(x, weight, *given)),
        (x + residual, qops.add_rms_norm_quantize(x, residual, weight, *given)),
    ]:
        exact = torch.rms_norm(source.double(), [256], weight.double(), 1e-6)
        steps = scales.double().repeat_interleave(group_size or 256, -1)
        assert (steps > 0).all()
        assert ((codes * steps - exact).abs() <= 0.5001 * steps).all()
        assert codes[:4].view(-1, group_size or 256).abs().amax(-1).eq(127).all()


def test_a_quantized_norm_of_float64_has_squares_beyond_float32():
    x, weight = torch.tensor([[3e30, -3e30], [1, 1]], dtype=torch.float64)
    codes, scale = qops.rms_norm_quantize(x, weight)
    assert (codes * scale).tolist() == pytest.approx([1, -1])
