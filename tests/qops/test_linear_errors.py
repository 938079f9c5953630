"""Bad input to the linear operators is refused, by the name of the argument."""

import math

import pytest
import torch

import qops

WEIGHT = torch.ones(3, 4)
CODES = WEIGHT.to(torch.int8)
SCALES = torch.ones(3)
INT8, FP16 = qops.linear_prepack(WEIGHT), qops.linear_prepack_fp16(WEIGHT)
ROTATED = qops.linear_prepack_rotated(WEIGHT)


def on_axis_1():
    zero_points = torch.zeros(4, dtype=torch.long)
    return torch.quantize_per_channel(
        WEIGHT, torch.ones(4), zero_points, 1, torch.qint8
    )


def with_value(value):
    return WEIGHT.index_put((torch.tensor(1), torch.tensor(2)), torch.tensor(value))


# fmt: off
CASES = [
    (lambda: qops.linear_prepack(WEIGHT[0]), "weight must have 2 dimensions"),
    (lambda: qops.linear_prepack(WEIGHT.double()), "weight must be torch.float32"),
    (lambda: qops.linear_prepack(CODES), "weight must be .* followed by scales"),
    (lambda: qops.linear_prepack(torch.quantize_per_tensor(WEIGHT, 1.0, 0, torch.quint8)), "weight must be"),
    (lambda: qops.linear_prepack(on_axis_1()), "weight must be quantized .* axis 0"),
    (lambda: qops.linear_prepack(torch.empty(3, 4, dtype=torch.qint8)), "weight has no scale"),
    (lambda: qops.linear_prepack(with_value(math.nan)), "row 1 of weight holds NaN"),
    (lambda: qops.linear_prepack(with_value(-math.inf)), "row 1 of weight holds NaN or infinity"),
    (lambda: qops.linear_prepack(WEIGHT, torch.ones(4)), r"bias must have the shape \(3,\)"),
    (lambda: qops.linear_prepack(WEIGHT, SCALES.half()), "bias must be torch.float32"),
    (lambda: qops.linear_prepack(WEIGHT, SCALES, None), "weight must be torch.int8"),
    (lambda: qops.linear_prepack(CODES, SCALES[:2], None), "scales must hold 1 or 3 values"),
    (lambda: qops.linear_prepack(CODES, SCALES.int(), None), "scales must hold floats"),
    (lambda: qops.linear_prepack(CODES, SCALES * 0, None), "scales must be positive"),
    (lambda: qops.linear_prepack(CODES, SCALES.double() * 1e60, None), "scales must be positive and finite"),
    (lambda: qops.linear_prepack(CODES, SCALES, SCALES), "zero_points must hold signed integers"),
    (lambda: qops.linear_prepack(CODES, SCALES, torch.tensor([0, 0])), "zero_points must have the shape"),
    (lambda: qops.linear_prepack(CODES, SCALES, torch.tensor([0, 128, 0])), "zero_points .* channel 1 has 128"),
    (lambda: qops.linear_prepack_fp16(CODES), "weight must be torch.float32 or torch.float16"),
    (lambda: qops.linear_unpack(FP16), "packed_weight must come from linear_prepack$"),
    (lambda: qops.linear_unpack_fp16(INT8), "packed_weight must come from linear_prepack_fp16"),
    (lambda: qops.linear_dynamic(WEIGHT, FP16), "packed_weight must come from linear_prepack$"),
    (lambda: qops.linear_dynamic_fp16(WEIGHT, INT8), "packed_weight must come from linear_prepack_fp16"),
    (lambda: qops.linear_dynamic(WEIGHT, WEIGHT), "packed_weight is not a packed weight"),
    (lambda: qops.linear_dynamic(WEIGHT.double(), INT8), "input must be torch.float32"),
    (lambda: qops.linear_dynamic(WEIGHT.T, INT8), "input has 3 features, but packed_weight takes 4"),
    (lambda: qops.linear_dynamic(torch.tensor(1.0), INT8), "input must have at least 1 dimension"),
    (lambda: qops.linear(CODES.int(), 1.0, 0, INT8, 1.0, 0), "input must hold 8-bit codes"),
    (lambda: qops.linear(CODES, 1.0, 0, FP16, 1.0, 0), "packed_weight must come from"),
    (lambda: qops.linear(CODES, 0.0, 0, INT8, 1.0, 0), "input.scale"),
    (lambda: qops.linear(CODES, 1.0, 0, INT8, 1.0, 200), "zero.point"),
    (lambda: qops.linear(CODES, 1.0, 0, ROTATED, 1.0, 0), "is int8_rotated, but packed_weight must come from linear_prepack$"),
    (lambda: qops.linear_unpack(ROTATED), "the format is int8_rotated"),
    (lambda: qops.linear_unpack_plain(ROTATED), "packed_weight is rotated; linear_unpack_rotated"),
    (lambda: qops.linear_unpack_rotated(INT8), "is int8, but packed_weight must come from linear_prepack_rotated"),
    (lambda: qops.linear_prepack_rotated(CODES), "weight must be .* torch.bfloat16, but is torch.int8"),
    (lambda: qops.linear_prepack_rotated(with_value(math.nan)), "rotated: row 1 of weight holds NaN"),
    (lambda: qops.linear_prepack_rotated(WEIGHT * 3e38), "row 0 of weight is too large to be rotated"),
    (lambda: qops.linear_prepack_rotated(CODES, SCALES, SCALES), r"input_scales must have the shape \(4,\)"),
    (lambda: qops.linear_prepack_rotated(CODES, SCALES, with_value(2.0)[1]), "at most 1, but input 2 has 2"),
    (lambda: qops.linear_prepack_rotated(CODES * 81, SCALES, WEIGHT[0]), "in row 0, a pair of codes adds up to more than 160"),
    (lambda: qops.linear_format(WEIGHT), "linear_format: packed_weight is not a packed weight"),
]
# fmt: on


@pytest.mark.parametrize(("call", "message"), CASES, ids=[case[1] for case in CASES])
def test_refused(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
