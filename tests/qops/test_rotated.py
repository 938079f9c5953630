"""Rotated int8 weights: their definition, their stored form, and what they are for."""

import math

import pytest
import torch
from torch.testing import assert_close

import qops
from support.gemm import (
    Weight,
    as_bytes,
    dynamic_linear,
    header,
    padded,
    relative_error,
    rotated,
    threads,
)

DEPTHS = [1, 2, 3, 4, 7, 8, 16, 31, 32, 40, 64, 129, 256, 300, 512, 577, 1021]
both_ranges = pytest.mark.parametrize("reduce_range", [True, False])


def widest_pair(codes):
    pairs = codes.int()[:, : codes.size(1) // 2 * 2].unflatten(1, (-1, 2))
    return max(pairs.sum(2).abs().flatten().tolist(), default=0)


def uneven_weight(channels, depth):
    return torch.randn(channels, depth) * (torch.rand(depth) + 0.2)


@both_ranges
@pytest.mark.parametrize("depth", DEPTHS)
def test_the_arithmetic_is_the_documented_one(depth, reduce_range):
    weight, bias, input = (
        uneven_weight(37, depth),
        torch.randn(37),
        torch.randn(9, depth),
    )
    packed = qops.linear_prepack_rotated(weight, bias)
    codes, scales, input_scales, found_bias = qops.linear_unpack_rotated(packed)

    values = rotated(weight * (1 / input_scales))
    assert torch.equal(codes.float(), (values * (1 / scales[:, None])).round())
    assert torch.equal(found_bias, bias)
    assert widest_pair(codes) <= 160

    parts = Weight(codes, scales, torch.zeros(37, dtype=torch.int8), bias)
    expected = dynamic_linear(rotated(input * input_scales), parts, reduce_range, 204)
    assert torch.equal(qops.linear_dynamic(input, packed, reduce_range), expected)


@pytest.mark.parametrize("depth", DEPTHS)
def test_it_stands_for_the_weight(depth):
    weight, input = uneven_weight(40, depth), torch.randn(30, depth)
    packed = qops.linear_prepack_rotated(weight)
    order = torch.randperm(40)
    assert relative_error(qops.linear_unpack_rows(packed, order), weight[order]) < 0.015
    assert relative_error(qops.linear_dynamic(input, packed), input @ weight.T) < 0.02


def test_the_stored_form():
    codes = torch.randint(-64, 65, (17, 5), dtype=torch.int8)
    scales, input_scales, bias = (
        torch.rand(17) + 0.1,
        1 - torch.rand(5),
        torch.randn(17),
    )
    panels = padded(codes, 32, 8).reshape(2, 16, 2, 4).transpose(1, 2)
    sums, zeros = codes.sum(1, dtype=torch.int32), torch.zeros_like(codes[:, 0])
    expected = header(4, 0b011, 17, 5) + as_bytes(panels)
    for vector in bias, scales, sums, zeros:
        expected += as_bytes(padded(vector, 32))
    packed = qops.linear_prepack_rotated(codes, scales, input_scales, bias)
    assert as_bytes(packed) == (expected + as_bytes(input_scales)).ljust(756, b"\0")


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (1, 1), (1, 301), (33, 70)])
def test_round_trip(shape):
    weight, bias = torch.randn(shape), torch.randn(shape[0])
    packed = qops.linear_prepack_rotated(weight, bias)
    assert qops.linear_prepack_rotated(*qops.linear_unpack_rotated(packed)).equal(
        packed
    )
    input = torch.randn(3, shape[1])
    assert_close(
        qops.linear_dynamic(input, packed), input @ weight.T + bias, atol=1, rtol=0
    )


@both_ranges
@pytest.mark.parametrize("pair", [(127, 33), (-128, -32), (-80, -80), (127, -128)])
def test_no_pair_of_products_saturates(pair, reduce_range):
    codes = torch.tensor([pair * 128], dtype=torch.int8)
    packed = qops.linear_prepack_rotated(codes, torch.ones(1), torch.ones(256))
    # Every value of this row gets the highest code.
    top = 204 if reduce_range else 255
    input = top * rotated(torch.eye(256)).sum(1)
    found = qops.linear_dynamic(input, packed, reduce_range)
    assert found.item() == top * 128 * sum(pair)


def test_a_few_huge_inputs_cost_the_rest_little():
    weight, input = torch.randn(256, 768), torch.randn(64, 768)
    weight[:, [3, 500]] /= 100
    input[:, [3, 500]] *= 100
    plain, ours = (
        relative_error(qops.linear_dynamic(input, pack(weight)), input @ weight.T)
        for pack in (qops.linear_prepack, qops.linear_prepack_rotated)
    )
    assert ours < 0.02 < 0.2 < plain


def test_a_spike_in_the_weight_marks_its_input_as_huge():
    weight, input = torch.randn(256, 768), torch.randn(64, 768)
    weight[0, 5], input[:, 5] = 30, 2000
    packed = qops.linear_prepack_rotated(weight)
    assert qops.linear_unpack_rotated(packed)[2][5] == 0.25
    found, exact = qops.linear_dynamic(input, packed), input @ weight.T
    assert relative_error(found[:, 1:], exact[:, 1:]) < 0.005


def test_rows_of_any_size_and_rows_that_are_not_finite():
    weight = torch.randn(20, 300) / 1000
    input = torch.rand(6, 300) * torch.tensor([3e38, 1, 1e-36, 0, 1, 1])[:, None]
    # With the rotation's own signs, all of a block adds up in one place.
    input[0, :256] *= rotated(torch.eye(256))[:, 0].sign()
    input[4, 7], input[5, 299] = math.nan, -math.inf
    found = qops.linear_dynamic(input, qops.linear_prepack_rotated(weight)).double()
    exact = input.double() @ weight.double().T
    assert all(relative_error(found[row], exact[row]) < 0.06 for row in range(3))
    assert not found[3].any() and found[4:].isnan().all()


def test_a_row_depends_on_neither_the_batch_nor_the_threads():
    packed, input = qops.linear_prepack_rotated(torch.randn(130, 300)), torch.randn(
        333, 300
    )
    alone = torch.stack([qops.linear_dynamic(row, packed) for row in input])
    for count in 1, 3:
        with threads(count):
            assert qops.linear_dynamic(input, packed).equal(alone)


def test_each_format_is_named_and_gives_its_rows():
    weight, rows = torch.randn(20, 9), torch.tensor([[19, 0], [3, 3]])
    for name, pack, error in [
        ("int8", qops.linear_prepack, 0.01),
        ("int8_rotated", qops.linear_prepack_rotated, 0.02),
        ("float16", qops.linear_prepack_fp16, 0.001),
    ]:
        packed = pack(weight)
        assert qops.linear_format(packed) == name
        assert (
            relative_error(qops.linear_unpack_rows(packed, rows), weight[rows]) < error
        )
        for narrow in weight.half(), weight.bfloat16():
            assert pack(narrow).equal(pack(narrow.float()))
