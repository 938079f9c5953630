"""Per-channel tensors, parameters in tensors, and the factories."""

import copy
import io
import math
import pickle
import random

import pytest
import torch

import qops
from support import codes
from support.codes import QUANTIZED_OF, every_code_dtype, random_codes, random_layout
from support.gemm import threads

SCALES, ZERO_POINTS = torch.tensor([0.5, 0.25, 2.0]), torch.tensor([0, 1, 2])


def check(values, axis, dtype, rearrange=lambda tensor: tensor):
    channels = values.size(axis)
    scales = torch.rand(channels, dtype=torch.float64) / 20 + 0.001
    scales[::2] = scales[::2].float()  # as observers give them
    zero_points = random_codes([channels], dtype)
    expected, restored = torch.empty_like(values, dtype=dtype), torch.empty_like(values)
    for channel, (scale, zero) in enumerate(
        zip(scales.tolist(), zero_points.tolist(), strict=True)
    ):
        own = codes.quantize(values.select(axis, channel), scale, zero, dtype)
        expected.select(axis, channel).copy_(own)
        restored.select(axis, channel).copy_((own.double() - zero) * scale)

    arguments = scales, zero_points, axis
    assert qops.quantize_per_channel(rearrange(values), *arguments, dtype).equal(
        expected
    )
    assert qops.dequantize(rearrange(expected), *arguments).equal(restored)
    tensor = qops.quantize_per_channel(
        rearrange(values), *arguments, QUANTIZED_OF[dtype]
    )
    assert tensor.q_per_channel_axis() == axis % values.dim()
    assert tensor.q_per_channel_scales().equal(scales)
    assert tensor.q_per_channel_zero_points().equal(zero_points.long())
    assert qops.dequantize(tensor).equal(restored)


@every_code_dtype
def test_any_shape_axis_and_strides(dtype):
    generator = random.Random(0)
    for _ in range(120):
        rank = generator.randint(1, 4)
        values = torch.randn(generator.choices([1, 2, 3, 7, 12], k=rank))
        axis = generator.randrange(-rank, rank)
        check(values, axis, dtype, lambda tensor: random_layout(tensor, generator))


@every_code_dtype
@pytest.mark.parametrize(
    "shape",
    [
        (30_000, 7, 1),
        (900, 3, 63),
        (700, 3, 65),
        (2, 99, 50),
        (2, 3, 30_001),
        (0, 3, 2),
        (2, 0, 2),
    ],
)
def test_long_and_short_runs_on_several_threads(dtype, shape):
    with threads(3):
        check(torch.randn(shape), 1, dtype)


@every_code_dtype
@pytest.mark.parametrize("axis", [0, 1])
def test_huge_values_saturate_and_nan_is_the_zero_point(dtype, axis):
    check(
        torch.tensor([[math.inf, 3e9, 3e38, -math.inf, -3e9, math.nan] * 12] * 3),
        axis,
        dtype,
    )


@pytest.mark.parametrize("dtype", [torch.quint8, torch.qint8])
@pytest.mark.parametrize("axis", [0, 1])
def test_torch_agrees(dtype, axis):
    arguments = torch.randn(90, 90), torch.rand(90).double() / 9, torch.arange(90), axis
    theirs = torch.quantize_per_channel(*arguments, dtype)
    ours = qops.quantize_per_channel(*arguments, dtype)
    # torch 2.13 adds the zero point before it rounds.
    assert (ours.int_repr().int() - theirs.int_repr()).abs().max() <= 1
    assert qops.dequantize(theirs).equal(theirs.dequantize())


def saved_and_loaded(tensor):
    file = io.BytesIO()
    torch.save(tensor, file)
    return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "clone", [saved_and_loaded, lambda t: pickle.loads(pickle.dumps(t)), copy.deepcopy]
)
@pytest.mark.parametrize("axis", [1, -1])
def test_a_result_survives(clone, axis):
    scales = SCALES.double()
    tensor = qops.quantize_per_channel(
        torch.randn(3, 4).t(), scales, ZERO_POINTS, axis, torch.qint8
    )
    expected = qops.dequantize(tensor)
    scales.zero_()  # the tensor has its own
    assert qops.dequantize(clone(tensor)).equal(expected)


def test_out():
    values, out = torch.ones(3, 2) * 2, torch.empty(0, dtype=torch.qint8)
    assert (
        qops.quantize_per_channel(values, SCALES, ZERO_POINTS, 0, out.dtype, out=out)
        is out
    )
    assert qops.dequantize(out, out=torch.empty(2, 3).t()).equal(values)


@every_code_dtype
def test_parameters_in_tensors(dtype):
    values, scale, zero_point = (
        torch.randn(5, 9).t(),
        torch.tensor([0.25]),
        torch.tensor(3),
    )
    for each in dtype, QUANTIZED_OF[dtype]:
        found = qops.quantize_per_tensor(values, scale, zero_point, each)
        assert found.equal(qops.quantize_per_tensor(values, 0.25, 3, each))
    assert qops.dequantize(found.int_repr(), scale, zero_point).equal(
        found.dequantize()
    )


@every_code_dtype
def test_factories(dtype):
    size, last = (2, 3, 4, 5), torch.channels_last
    for each in dtype, QUANTIZED_OF[dtype]:
        whole = qops.empty_quantized(size, 0.5, 3, dtype=each, memory_format=last)
        split = qops.empty_per_channel_quantized(
            size,
            scales=SCALES,
            zero_points=ZERO_POINTS,
            axis=-3,
            dtype=each,
            device="cpu",
            layout=torch.strided,
            pin_memory=False,
        )
        assert (whole.shape, whole.dtype) == (split.shape, split.dtype) == (size, each)
        assert whole.is_contiguous(memory_format=last) and split.is_contiguous()
    assert (whole.q_scale(), whole.q_zero_point()) == (0.5, 3)
    assert split.q_per_channel_axis() == 1
    assert split.q_per_channel_scales().equal(SCALES.double())
    assert split.q_per_channel_zero_points().equal(ZERO_POINTS)


def test_the_options_choose_a_factorys_backend_and_not_its_tensors():
    arguments = [3], SCALES, ZERO_POINTS, 0
    make = qops.empty_per_channel_quantized
    assert make(*arguments, dtype=torch.int8, device="meta").is_meta
    with pytest.raises(NotImplementedError, match="SparseCPU"):
        make(*arguments, dtype=torch.int8, layout=torch.sparse_coo)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dtype": None}, "dtype must be given"),
        ({"dtype": torch.float32}, "dtype must be one of .* but is torch.float32"),
        ({"size": [2, -1]}, "-1"),
        ({"scale": 0.0}, "scale must be positive .* but is 0"),
        ({"scale": math.inf, "dtype": torch.int8}, "but is inf"),
        ({"zero_point": 128}, "from -128 to 127 for torch.qint8, but is 128"),
        ({"memory_format": torch.channels_last}, "cannot be torch.channels_last"),
        ({"pin_memory": True}, "pin_memory is not supported"),
    ],
)
def test_empty_quantized_refuses(changes, message):
    with pytest.raises(RuntimeError, match=f"qops::empty_quantized: .*{message}"):
        qops.empty_quantized(**{"size": [2], "dtype": torch.qint8} | changes)


@pytest.mark.parametrize(
    "call",
    [
        lambda *p: qops.quantize_per_channel(torch.ones(2, 3), *p, torch.quint8),
        lambda *p: qops.quantize_per_channel(torch.ones(2, 3), *p, torch.uint8),
        lambda *p: qops.dequantize(torch.ones(2, 3).byte(), *p),
        lambda *p: qops.empty_per_channel_quantized([2, 3], *p, dtype=torch.quint8),
        lambda *p: qops.empty_per_channel_quantized([2, 3], *p, dtype=torch.uint8),
    ],
)
def test_bad_channels_are_refused(call):
    for scales, zero_points, axis, message in [
        (
            SCALES,
            ZERO_POINTS,
            0,
            r"scales must .* 2 channels, but has the shape \(3,\)",
        ),
        (SCALES, ZERO_POINTS[:1], 1, r"zero_points must .* the shape \(1,\)"),
        (SCALES[None], ZERO_POINTS, 1, r"scales must .* the shape \(1, 3\)"),
        (SCALES.long(), ZERO_POINTS, 1, "scales must hold floats"),
        (SCALES, ZERO_POINTS.float(), 1, "zero_points must hold integers"),
        (SCALES - 0.25, ZERO_POINTS, 1, "scale must be positive .* but is 0"),
        (SCALES / 0, ZERO_POINTS, 1, "scale must be positive .* but is inf"),
        (SCALES * math.nan, ZERO_POINTS, 1, "scale must be positive .* but is nan"),
        (SCALES, ZERO_POINTS * 128, 1, "zero_point must be from 0 to 255 .* is 256"),
        (torch.tensor([1.0, -1.0, 1.0]), ZERO_POINTS, 1, "is -1 in channel 1"),
        (SCALES, torch.tensor([0, 0, 300]), 1, "is 300 in channel 2"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            call(scales, zero_points, axis)
    for axis in 2, -3:
        with pytest.raises(IndexError, match=f"axis {axis} is out of range for 2"):
            call(SCALES, ZERO_POINTS, axis)


@pytest.mark.parametrize(
    ("scale", "zero_point", "message"),
    [
        ([1.0, 1.0], 0, r"scale must hold 1 value, but has the shape \(2,\)"),
        (1.0, [0, 0], "zero_point must hold 1 value"),
        (1.0, 0.5, "zero_point must hold integers, but is torch.float32"),
        (0.0, 0, "scale must be positive .* but is 0"),
        (1.0, -1, "zero_point must be from 0 to 255 .* but is -1"),
    ],
)
def test_bad_parameters_in_tensors_are_refused(scale, zero_point, message):
    parameters = torch.tensor(scale), torch.tensor(zero_point)
    for dtype in torch.uint8, torch.quint8:
        with pytest.raises(RuntimeError, match=message):
            qops.quantize_per_tensor(torch.ones(2), *parameters, dtype)
    with pytest.raises(RuntimeError, match=f"self_{message}"):
        qops.dequantize(torch.ones(2).byte(), *parameters)


def test_the_least_scale_is_the_first_whose_inverse_is_finite():
    refused = torch.tensor(2.0**-128)
    least = torch.nextafter(refused, torch.tensor(1.0))
    assert (1 / refused).isinf() and (1 / least).isfinite()
    assert qops.quantize_per_tensor(least * 3, least.item(), 0, torch.int8) == 3
    with pytest.raises(RuntimeError, match="scale must be positive"):
        qops.quantize_per_tensor(least, refused.item(), 0, torch.int8)


def test_dequantize_refuses_quantizers_that_it_cannot_trust():
    floats = torch.quantize_per_channel(
        torch.ones(3, 2), SCALES, SCALES, 0, torch.quint8
    )
    with pytest.raises(RuntimeError, match="must have integer zero points"):
        qops.dequantize(floats)
    short = torch._empty_per_channel_affine_quantized(
        [9], scales=SCALES, zero_points=ZERO_POINTS, axis=0, dtype=torch.qint8
    )
    with pytest.raises(RuntimeError, match=r"shape \[9\], but 3 scales"):
        qops.dequantize(short)
