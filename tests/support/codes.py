"""Quantized test data, and the arithmetic that the kernels must agree with."""

import numpy as np
import pytest
import torch

QUANTIZED_OF = {
    torch.uint8: torch.quint8,
    torch.int8: torch.qint8,
    torch.int32: torch.qint32,
}
every_code_dtype = pytest.mark.parametrize("dtype", QUANTIZED_OF, ids=str)


def random_codes(shape, dtype):
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max + 1, shape, dtype=torch.int64).to(dtype)


def wrap(codes, scale, zero_point):
    """A quantized tensor with the strides of `codes`, which is a view of no other."""
    memory = codes.new_empty(0).set_(codes.untyped_storage())
    whole = torch._make_per_tensor_quantized_tensor(memory, scale, zero_point)
    layout = codes.storage_offset(), codes.shape, codes.stride()
    return whole.set_(whole.untyped_storage(), *layout)


def quantize(values, scale, zero_point, dtype):
    limits = torch.iinfo(dtype)
    if dtype == torch.int32:
        scaled = values.double() * (1 / scale)
    else:
        scaled = values * (np.float32(1) / np.float32(scale)).item()
    rounded = scaled.round().double().nan_to_num(0, 1e30, -1e30)
    return (rounded + zero_point).clamp(limits.min, limits.max).to(dtype)


def dequantize(codes, scale, zero_point):
    return ((codes.double() - zero_point) * np.float32(scale).item()).float()


def scattered(tensor, generator):
    """The same values, with dimensions in another order, gaps and an offset."""
    order = generator.sample(range(tensor.dim()), tensor.dim())
    strides, length = [0] * tensor.dim(), generator.choice([1, 1, 2])
    for dim in order:
        strides[dim] = length
        length *= tensor.size(dim) + generator.choice([0, 0, 1])
    offset = generator.randrange(4)
    memory = tensor.new_zeros(offset + max(length, 1) * 2)
    return memory.as_strided(tensor.shape, strides, offset).copy_(tensor)


def random_layout(tensor, generator):
    """The same values: contiguous, channels-last or scattered."""
    choice = generator.randrange(3)
    if choice == 0 and tensor.dim() == 4:
        return tensor.contiguous(memory_format=torch.channels_last)
    return scattered(tensor, generator) if choice == 1 else tensor
