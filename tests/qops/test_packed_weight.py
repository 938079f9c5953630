"""Packing, unpacking, and the packed format, which saved programs depend on."""

import ctypes
import math
import mmap

import pytest
import torch
from torch.testing import assert_close

import qops
from support.codes import random_codes
from support.gemm import as_bytes, header, padded, random_weight

SHAPES = [(0, 0), (0, 5), (5, 0), (1, 1), (15, 3), (16, 4), (17, 5), (33, 70)]


def test_int8_format_is_version_1():
    weight = random_weight(17, 5, symmetric=False)
    panels = padded(weight.codes, 32, 8).reshape(2, 16, 2, 4).transpose(1, 2)
    sums = (weight.codes.int() - weight.zero_points[:, None]).sum(1, dtype=torch.int32)
    vectors = (weight.bias, weight.scales, sums, weight.zero_points)
    expected = header(1, 0b111, 17, 5) + as_bytes(panels)
    expected += b"".join(as_bytes(padded(vector, 32)) for vector in vectors)

    packed = weight.packed()

    assert (packed.dtype, packed.shape) == (torch.uint8, (36, 21))
    assert as_bytes(packed) == expected.ljust(36 * 21, b"\0")


def test_fp16_format_is_version_1():
    weight, bias = torch.randn(17, 5), torch.randn(17)
    panels = padded(weight.half(), 32, 5).reshape(2, 16, 5).transpose(1, 2)
    expected = header(2, 0b001, 17, 5) + as_bytes(panels) + as_bytes(padded(bias, 32))

    packed = qops.linear_prepack_fp16(weight, bias)

    assert (packed.dtype, packed.shape) == (torch.int16, (36, 13))
    assert as_bytes(packed) == expected.ljust(36 * 26, b"\0")


@pytest.mark.parametrize(
    "shape", [(1024, 256), (768, 256), (2048, 512), (768, 768), (3072, 768)]
)
def test_int8_takes_at_most_a_tenth_more_than_its_codes(shape):
    assert random_weight(*shape).packed().nbytes <= 1.1 * math.prod(shape)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("per_channel", [True, False])
def test_int8_round_trip(shape, per_channel):
    weight = random_weight(*shape, per_channel, symmetric=False)
    weight.codes = weight.codes.T.contiguous().T
    vectors = (weight.scales, weight.zero_points, weight.bias)
    expected = (weight.codes, *(vector.expand(shape[0]) for vector in vectors))
    assert_close(qops.linear_unpack_plain(weight.packed()), expected, rtol=0, atol=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_fp16_round_trip(shape):
    weight, bias = torch.randn(shape), torch.randn(shape[0])
    packed = qops.linear_prepack_fp16(weight, bias)
    ones, zeros = torch.ones(shape[0]), torch.zeros(shape[0], dtype=torch.int8)
    expected = (weight.half(), ones, zeros, bias)
    assert_close(qops.linear_unpack_plain(packed), expected, rtol=0, atol=0)
    assert_close(
        qops.linear_unpack_fp16(packed), (weight.half().float(), bias), rtol=0, atol=0
    )
    assert torch.equal(qops.linear_prepack_fp16(weight.half(), bias), packed)


def test_qint8_round_trip():
    values, bias = torch.randn(3, 9), torch.randn(3)
    scales, zero_points = torch.tensor([0.5, 0.25, 0.125]), torch.tensor([-3, 0, 7])
    for weight in (
        torch.quantize_per_tensor(values, 0.125, -5, torch.qint8),
        torch.quantize_per_channel(values, scales, zero_points, 0, torch.qint8),
    ):
        found, found_bias = qops.linear_unpack(qops.linear_prepack(weight, bias))
        assert found.qscheme() == weight.qscheme()
        assert torch.equal(found.int_repr(), weight.int_repr())
        assert torch.equal(found.dequantize(), weight.dequantize())
        assert torch.equal(found_bias, bias)


def test_missing_bias():
    weight = torch.randn(3, 9)
    assert qops.linear_unpack(qops.linear_prepack(weight))[1] is None
    assert qops.linear_unpack_fp16(qops.linear_prepack_fp16(weight))[1] is None
    assert qops.linear_unpack_plain(qops.linear_prepack(weight))[3].tolist() == [
        0,
        0,
        0,
    ]


def test_float_weight_is_quantized_symmetrically_per_channel():
    weight = torch.randn(5, 77) * torch.tensor([1e-30, 1e-3, 1, 1e30, 0])[:, None]
    codes, scales, zero_points, _ = qops.linear_unpack_plain(
        qops.linear_prepack(weight)
    )
    largest = weight.abs().amax(1)
    assert torch.equal(scales, torch.where(largest > 0, largest / 127, 1))
    assert torch.equal(codes.float(), (weight * (1 / scales[:, None])).round())
    assert not zero_points.any()


def test_fp16_clamps_a_copy_and_warns():
    weight = torch.tensor([[1e5, -math.inf, math.nan, 65504.0]])
    original = weight.clone()
    with pytest.warns(UserWarning, match="2 of weight's values"):
        packed = qops.linear_prepack_fp16(weight)
    expected = torch.tensor([[65504, -65504, math.nan, 65504]])
    assert_close(qops.linear_unpack_fp16(packed)[0], expected, equal_nan=True)
    assert_close(weight, original, equal_nan=True)


def test_packed_weight_may_be_unaligned_or_strided():
    input, packed = torch.randn(3, 20), random_weight(18, 20).packed()
    shifted = torch.cat([packed.new_zeros(1), packed.flatten()])[1:].view_as(packed)
    for copy in (shifted, packed.T.contiguous().T):
        assert torch.equal(
            qops.linear_dynamic(input, copy), qops.linear_dynamic(input, packed)
        )


def with_byte(packed, position, value):
    copy = packed.clone()
    copy.view(torch.uint8).view(-1)[position] = value
    return copy


DAMAGE = {
    "zeros": (torch.zeros_like, "is not a packed weight"),
    "floats": (lambda packed: packed.float(), "is not a packed weight"),
    "flat": (lambda packed: packed.flatten(), "is not a packed weight"),
    "empty": (lambda packed: packed[:0], "is not a packed weight"),
    "one row": (lambda packed: packed[:1], "is not a packed weight"),
    "no start": (lambda packed: packed[1:], "is not a packed weight"),
    "no end": (lambda packed: packed[:-1], "was cut short"),
    "doubled": (lambda packed: packed.repeat(2, 1), "was cut short or reshaped"),
    "newer": (lambda packed: with_byte(packed, 4, 2), "is packed in format version 2"),
    "other type": (
        lambda packed: with_byte(packed, 6, 9),
        "(was cut short|has a damaged)",
    ),
    "unknown flag": (lambda packed: with_byte(packed, 7, 128), "has a damaged header"),
    "more channels": (lambda packed: with_byte(packed, 12, 1), "was cut short"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_weight_is_refused(damage):
    spoil, message = DAMAGE[damage]
    weight, input = torch.randn(20, 8), torch.randn(2, 8)
    int8, fp16 = spoil(qops.linear_prepack(weight)), spoil(
        qops.linear_prepack_fp16(weight)
    )
    for call in (
        lambda: qops.linear_dynamic(input, int8),
        lambda: qops.linear_dynamic_fp16(input, fp16),
        lambda: qops.linear(input.to(torch.int8), 1.0, 0, int8, 1.0, 0),
        lambda: qops.linear_unpack(int8),
        lambda: qops.linear_unpack_fp16(fp16),
        lambda: qops.linear_unpack_plain(int8),
    ):
        with pytest.raises(RuntimeError, match=f"packed_weight {message}"):
            call()


def at_end_of_memory(tensor):
    """A copy that is followed by a page which cannot be touched."""
    size = math.ceil(tensor.nbytes / mmap.PAGESIZE) * mmap.PAGESIZE
    memory = torch.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), dtype=torch.uint8)
    guard = ctypes.c_void_p(memory.data_ptr() + size)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    end = memory[size - tensor.nbytes : size]
    return end.view(tensor.dtype).view_as(tensor).copy_(tensor)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 7, 9), (5, 33, 17), (7, 40, 65)])
def test_nothing_is_touched_past_the_end(shape):
    rows, depth, channels = shape
    weight = at_end_of_memory(torch.randn(channels, depth))
    int8, fp16 = qops.linear_prepack(weight), qops.linear_prepack_fp16(weight)
    values, codes = torch.randn(rows, depth), random_codes((rows, depth), torch.uint8)
    for function, arguments in (
        (qops.linear_dynamic, (values, int8, True)),
        (qops.linear_dynamic, (values, int8, False)),
        (qops.linear_dynamic, (values, qops.linear_prepack_rotated(weight))),
        (qops.linear_dynamic_fp16, (values, fp16)),
        (qops.linear, (codes, 0.1, 3, int8, 0.5, 100)),
    ):
        expected = function(*arguments)
        guarded = [at_end_of_memory(x) if torch.is_tensor(x) else x for x in arguments]
        found = function(*guarded, out=at_end_of_memory(torch.zeros_like(expected)))
        assert torch.equal(found, expected)
