import random

import pytest
import torch

import qops
from support.codes import every_code_dtype, random_codes, random_layout, wrap
from support.cuda import agree, on_cuda

both_layouts = pytest.mark.parametrize(
    "layout", [torch.contiguous_format, torch.channels_last], ids=str
)


def random_image(generator, dimensions, dtype):
    shape = [generator.choice([0, 1, 2, 2, 3])] * generator.randrange(2)
    shape += [generator.choice([1, 3, 4, 6, 16, 20, 32])]
    shape += [generator.choice([7, 8, 19, 40]) for _ in range(dimensions)]
    return random_layout(random_codes(shape, dtype), generator)


@every_code_dtype
@pytest.mark.parametrize("dimensions", [1, 2])
def test_pooling_with_any_arguments(dtype, dimensions):
    generator = random.Random(0)
    for _ in range(60):
        image = random_image(generator, dimensions, dtype)
        kernel, stride, dilation = (
            [generator.choice(choices) for _ in range(dimensions)]
            for choices in ([1, 2, 3], [1, 2, 3], [1, 1, 2, 3])
        )
        padding = [generator.randint(0, size // 2) for size in kernel]
        given = kernel, stride, padding, dilation, generator.random() < 0.3
        name = f"max_pool{dimensions}d"
        cudnn = None if dtype == torch.int8 else 0
        agree(getattr(qops, name), image, *given, cudnn=cudnn)
        # With few different codes, the first maximum is not the only one.
        agree(getattr(qops, f"{name}_with_indices"), image & 3, *given)
        agree(getattr(qops, name), wrap(image, 0.1, 5), *given, cudnn=cudnn)


@both_layouts
@pytest.mark.parametrize("channels", [1, 3, 4, 6, 32])
def test_cudnn_pools_int8(layout, channels):
    image = random_codes((2, channels, 9, 12), torch.int8).clone(memory_format=layout)
    # cuDNN may leave an odd number of channels to our kernel.
    cudnn = None if channels % 4 else 1
    for given in (2,), (3, 2, 1), ((2, 3), (1, 2), (1, 0)):
        agree(qops.max_pool2d, image, *given, cudnn=cudnn)
        agree(qops.max_pool2d, wrap(image, 0.1, 5), *given, cudnn=cudnn)
    agree(qops.max_pool2d, image[0], 2, cudnn=cudnn)


@both_layouts
@pytest.mark.parametrize("use_cudnn", [True, False])
def test_windows_of_the_lowest_code_are_not_raised_by_padding(layout, use_cudnn):
    image = torch.full((2, 8, 6, 6), -128, dtype=torch.int8).clone(memory_format=layout)
    with torch.backends.cudnn.flags(enabled=use_cudnn):
        pooled = on_cuda(qops.max_pool2d, image, 3, 2, 1, cudnn=int(use_cudnn))
    assert pooled.unique().tolist() == [-128]
    agree(qops.max_pool2d_with_indices, image, 3, 2, 1)


def test_what_cudnn_is_not_given():
    memory = random_codes((1 + 4 * 7 * 7,), torch.int8)
    image = memory[:-1].view(1, 4, 7, 7)
    agree(qops.max_pool2d, image, 2, dilation=2)
    agree(qops.max_pool2d, image, 2, ceil_mode=True)
    agree(qops.max_pool2d, memory[1:].view_as(image), 2)
    agree(qops.max_pool2d, image[:0], 2)


def test_a_dilated_window_that_misses_the_input():
    agree(qops.max_pool1d_with_indices, random_codes((2, 1), torch.int8), 2, 1, 1, 2)


@every_code_dtype
@pytest.mark.parametrize("dimensions", [1, 2])
def test_reflection_with_any_padding(dtype, dimensions):
    generator = random.Random(0)
    operator = getattr(qops, f"reflection_pad{dimensions}d")
    for _ in range(100):
        padding = [generator.randint(-3, 6) for _ in range(2 * dimensions)]
        image = random_image(generator, dimensions, dtype)
        agree(operator, image, padding)
        agree(operator, wrap(image, 0.1, 5), padding)


@both_layouts
def test_the_parameters_are_kept(layout):
    given = torch.rand(3).double() / 50 + 0.01, torch.arange(3), 1, torch.quint8
    values = torch.rand(2, 3, 8, 8).clone(memory_format=layout)
    per_channel = agree(qops.quantize_per_channel, values, *given)
    assert per_channel.stride() == values.stride()
    for image in per_channel, wrap(per_channel.int_repr(), 0.1, 5):
        agree(qops.reflection_pad2d, image, 2)
        agree(qops.max_pool2d_with_indices, image, 2)
