"""Random weights, and the arithmetic of linear layers written out with exact sums."""

import struct
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import torch

import qops
from support.codes import random_codes

beside_torch = pytest.mark.filterwarnings("ignore:.*deprecated")


@dataclass
class Weight:
    codes: torch.Tensor
    scales: torch.Tensor
    zero_points: torch.Tensor
    bias: torch.Tensor

    def packed(self):
        return qops.linear_prepack(self.codes, self.scales, self.zero_points, self.bias)

    def sums(self, centred):
        """float64 holds these exactly; the result is rounded once, as a kernel's is."""
        weight = self.codes.double() - self.zero_points.reshape(-1, 1)
        return (centred.double() @ weight.T).float()


def random_weight(channels, depth, per_channel=True, symmetric=True):
    shape = (channels,) if per_channel else ()
    zero_points = random_codes(shape, torch.int8)
    return Weight(
        random_codes((channels, depth), torch.int8),
        (torch.rand(shape) + 0.5) / 100,
        torch.zeros_like(zero_points) if symmetric else zero_points,
        torch.randn(channels),
    )


def as_bytes(tensor):
    return bytes(tensor.contiguous().flatten().view(torch.uint8).tolist())


def padded(values, *shape):
    result = values.new_zeros(shape)
    result[tuple(slice(size) for size in values.shape)] = values
    return result


def header(type, flags, channels, depth):
    return struct.pack("<4sHBBqq40x", b"QOPW", 1, type, flags, channels, depth)


def rotated(rows):
    """In float32, with the sums in the kernels' order."""
    rows, depth = rows.clone(), rows.size(-1)
    block = min(256, 1 << depth.bit_length() - 1)
    signs = torch.tensor([(-1) ** (i & i >> 1).bit_count() for i in range(block)])
    for start in range(0, depth, block):
        part = rows.narrow(-1, min(start, depth - block), block)
        part *= signs * block**-0.5
        for stage in range(block.bit_length() - 1):
            low, high = part.unflatten(-1, (-1, 2, 1 << stage)).unbind(-2)
            low[:], high[:] = low + high, low - high
    return rows


def dynamic_linear(input, weight, reduce_range, reduced_top=127):
    top = reduced_top if reduce_range else 255
    lowest = input.amin(-1, keepdim=True).clamp(max=0)
    highest = input.amax(-1, keepdim=True).clamp(min=0)
    scale = ((highest.double() - lowest.double()) / top).float()
    inverse = torch.where(scale > 0, 1 / scale, 0)
    zero_point = (-lowest * inverse).round()
    codes = ((input * inverse).round() + zero_point).clamp(0, top)
    return weight.sums(codes - zero_point) * weight.scales * scale + weight.bias


def static_linear(codes, from_scale, from_zero_point, weight, scale, zero_point, relu):
    product_scale = torch.tensor(from_scale) * weight.scales
    sums = weight.sums(codes.double() - from_zero_point)
    steps = (sums + weight.bias / product_scale) * (product_scale / torch.tensor(scale))
    limits = torch.iinfo(codes.dtype)
    lowest = zero_point if relu else limits.min
    return (steps.round() + zero_point).clamp(lowest, limits.max).to(codes.dtype)


def relative_error(found, exact):
    return ((found - exact).norm() / exact.norm()).item()


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
