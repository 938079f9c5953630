import random
import sys

import pytest
import torch
import torch.nn.functional as F

import qops
from support import codes
from support.building import run
from support.codes import every_code_dtype, random_codes, random_layout
from support.gemm import threads

every_rank = pytest.mark.parametrize("rank", [1, 2])


def check(input, rank, *arguments):
    """Against the float operator, in float64, which holds every code."""
    pool = getattr(F, f"max_pool{rank}d_with_indices")
    expected, positions = pool(input.double(), *arguments)
    expected = expected.clamp(min=torch.iinfo(input.dtype).min).to(input.dtype)
    note = input.shape, input.stride(), arguments
    assert getattr(qops, f"max_pool{rank}d")(input, *arguments).equal(expected), note
    found, indices = getattr(qops, f"max_pool{rank}d_with_indices")(input, *arguments)
    assert found.equal(expected), note
    assert indices.equal(positions), note


@every_code_dtype
@every_rank
def test_random_windows_agree_with_the_float_operator(dtype, rank):
    generator, checked = random.Random(0), 0
    for _ in range(300):
        sizes = [generator.randint(1, 12), generator.choice([1, 3, 9, 20, 37, 70])]
        channels = generator.choice([1, 3, 5, 9, 17, 33, 70])
        batch = generator.choice([[], [1], [2], [2]])
        input = random_codes([*batch, channels, *sizes[-rank:]], dtype)
        if generator.random() < 0.4:  # ties, also with what stands in for padding
            input = (input % 3 == 0).to(dtype) + torch.iinfo(dtype).min
        kernel = [generator.randint(1, 5) for _ in range(rank)]
        arguments = (
            kernel,
            generator.choices([1, 1, 2, 2, 3, 7], k=rank),
            [generator.randint(0, size // 2) for size in kernel],
            generator.choices([1, 1, 1, 2, 3], k=rank),
            generator.random() < 0.5,
        )
        try:
            getattr(F, f"max_pool{rank}d_with_indices")(input.double(), *arguments)
        except RuntimeError:
            with pytest.raises(RuntimeError, match="does not fit a size of"):
                getattr(qops, f"max_pool{rank}d")(input, *arguments)
        else:
            check(random_layout(input, generator), rank, *arguments)
            checked += 1
    assert checked > 180


@every_code_dtype
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        ((2, 5, 150, 301), (3, 2, 1)),  # several bands, and several threads
        ((1, 3, 300, 301), (2, 1, 1, 2)),
        ((2, 33, 20, 30), (16, 1)),  # as many taps as a byte can number
        ((2, 33, 20, 30), (17, 1, 8)),
        ((2, 3, 20, 30), ((20, 30),)),
        ((2, 3, 4, 5), (31, 1, 15)),
        ((2, 3, 1, 1), (2, 1, 1, 2)),  # a window that has only padding
        ((2, 3, 1, 9), (2, 1, 1, 2)),
        ((0, 3, 4, 5), (2,)),
    ],
)
def test_large_and_extreme_cases(dtype, layout, shape, arguments):
    with threads(3):
        check(
            random_codes(shape, dtype).contiguous(memory_format=layout), 2, *arguments
        )


@every_code_dtype
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        ((2, 3, 300, 310), (260, 25, 9, 1, True)),
        ((1, 17, 270, 270), (260, 10)),
        ((1, 2, 530, 530), (260, 7, 3, 2)),
        ((1, 2, 4, 40_000), ((3, 30_000), (1, 9000), (1, 100))),
        ((1, 2, 70_000, 2), ((66_000, 1), (3000, 1))),
        ((2, 2, 1, 700), ((2, 128), (1, 130), (1, 60), (2, 1))),  # only padding
        ((1, 1, 1100, 1100), (2, 1, 0, 1000)),
    ],
)
def test_huge_windows(dtype, layout, shape, arguments):
    varied = random_codes(shape, dtype)
    lowest = torch.iinfo(dtype).min
    sparse = varied.where(torch.rand(shape) < 2e-5, lowest)
    for input in varied, sparse:
        with threads(3):
            check(input.contiguous(memory_format=layout), 2, *arguments)


POOL_HUGE_WINDOWS = """
import resource, torch, qops

def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

torch.set_num_threads(1)
image = torch.ones(1, 1, 6000, 6000, dtype=torch.uint8)
deep = image.view(1, 3000, 4000, 3).permute(0, 3, 1, 2)
qops.max_pool2d(image[..., :2, :2], 2)
before = peak()
for suffix in "", "_with_indices":
    pool1d, pool2d = (getattr(qops, f"max_pool{rank}d{suffix}") for rank in (1, 2))
    pool1d(image.view(1, -1), image.numel())
    pool1d(image.view(1, -1), image.numel() // 8)
    pool2d(image, 6000)
    pool2d(image, (6000, 1000))
    pool2d(image, 2, (1, 100), 0, (5990, 1))
    pool2d(deep, 3000)
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak in kilobytes")
def test_a_huge_window_takes_no_memory():
    assert int(run(sys.executable, "-c", POOL_HUGE_WINDOWS)) < 16_000


def test_huge_arguments_cost_nothing():
    input, huge = torch.tensor([[1, 3, 2, 0]], dtype=torch.int8), 2**40
    assert qops.max_pool1d(input, 2 * huge + 1, 1, huge).tolist() == [[3, 3, 3, 3]]
    assert qops.max_pool1d(input, 1, 2**62, 0, 2**62).tolist() == [[1]]


def test_max_pool1d_has_indices():
    input = codes.wrap(torch.tensor([[1, 3, 2, 0]], dtype=torch.uint8), 1.0, 0)
    found, indices = qops.max_pool1d_with_indices(input, 2)
    assert (found.dequantize().tolist(), indices.tolist()) == ([[3, 2]], [[1, 2]])


@every_code_dtype
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_quantized_tensors_keep_their_parameters_and_layout(dtype, layout):
    plain = random_codes((2, 5, 9, 11), dtype).contiguous(memory_format=layout)
    input = codes.wrap(plain, 0.25, 7)
    expected = torch.quantized_max_pool2d(input, 3, 2, 1)
    found, indices = qops.max_pool2d_with_indices(input, 3, 2, 1)
    assert found.equal(expected)
    assert qops.max_pool2d(input, 3, 2, 1).equal(expected)
    for result in found, indices, qops.max_pool2d(plain, 3):
        assert result.is_contiguous(memory_format=layout)
    out = torch.empty(0, dtype=input.dtype)
    assert qops.max_pool2d(input, 3, 2, 1, out=out).equal(expected)
    outs = {"out0": torch.empty(0, dtype=input.dtype), "out1": torch.empty(0).long()}
    qops.max_pool2d_with_indices(input, 3, 2, 1, **outs)
    assert outs["out0"].equal(expected) and outs["out1"].equal(indices)


def test_channels_with_their_own_parameters():
    values, scales = torch.randn(2, 4, 4, 4), torch.rand(4) + 0.01

    def quantized(axis):
        return qops.quantize_per_channel(
            values, scales, torch.arange(4), axis, torch.qint8
        )

    expected = F.max_pool2d(quantized(1).dequantize(), 2)
    assert qops.max_pool2d(quantized(1), 2).dequantize().equal(expected)
    for pool in qops.max_pool2d, qops.max_pool2d_with_indices:
        with pytest.raises(RuntimeError, match="per channel on axis 2, along which"):
            pool(quantized(2), 3, 1, 1)


@every_rank
@pytest.mark.parametrize("suffix", ["", "_with_indices"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kernel_size": 0}, "kernel_size must be positive, but is 0"),
        ({"stride": -1}, "stride must be positive, but is -1"),
        ({"dilation": 0}, "dilation must be positive, but is 0"),
        ({"padding": 2}, "padding must be from 0 to half of kernel_size, 1, but is 2"),
        ({"padding": -1}, "padding must be from 0 .* but is -1"),
        ({"dilation": 3}, "a window of 7 does not fit a size of 5"),
        ({"dilation": 2**62}, "integer overflow"),
        ({"kernel_size": [1, 1, 1]}, "kernel_size.* must .*have 1"),
        ({"self": torch.ones(1, 5, 5)}, "dtype of self .* but is torch.float32"),
        ({"self": torch.ones(5).char()}, r"dimensions, but has the shape \(5,\)"),
        ({"self": torch.ones(1, 5, 0).char()}, "must not be empty"),
    ],
)
def test_pooling_refuses(rank, suffix, changes, message):
    name = f"max_pool{rank}d{suffix}"
    arguments = {"self": torch.ones(1, 5, 5).char(), "kernel_size": 3} | changes
    with pytest.raises(RuntimeError, match=f"qops::{name}: .*{message}"):
        getattr(qops, name)(**arguments)
