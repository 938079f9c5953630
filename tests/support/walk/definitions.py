"""What operators mean, slowly and in integers that cannot overflow.

Comparing a call with the same call on copies says nothing about an extreme number, since
both get it. These do. Each raises if the call has no right result.
"""

import itertools

import torch

from support.embeddings import decode
from support.walk.tensors import PLAIN_OF, plain, quantizer


def _along(values, axis, tensor):
    shape = [1] * tensor.dim()
    shape[axis] = -1
    return values.view(shape)


def quantize_per_tensor(self, scale, zero_point, dtype):
    dtype = PLAIN_OF.get(dtype, dtype)
    limits = torch.iinfo(dtype)
    real = torch.float64 if dtype == torch.int32 else torch.float32
    inverse = 1 / torch.as_tensor(scale, dtype=torch.float64).to(real)
    rounded = (self.to(real) * inverse).round().double().nan_to_num(0)
    codes = (rounded + zero_point).clamp(limits.min, limits.max)
    return (codes.to(dtype).view(self.shape),)


def quantize_per_channel(self, scales, zero_points, axis, dtype):
    parameters = (_along(values, axis, self) for values in (scales, zero_points))
    return quantize_per_tensor(self, *parameters, dtype)


def max_pool_with_indices(self, kernel_size, stride, padding, dilation, ceil_mode):
    codes, rank = plain(self), len(kernel_size)
    best = codes.long()
    where = torch.zeros_like(best)
    lowest = torch.iinfo(codes.dtype).min
    axes = zip(kernel_size, stride or kernel_size, padding, dilation, strict=True)
    # Along the columns first, so that a tie goes to the first row.
    pitch = 1
    for dim, (kernel, step, pad, gap) in reversed(list(enumerate(axes, -rank))):
        size = codes.size(dim)
        slack = size + 2 * pad - gap * (kernel - 1) - 1
        count = (-(-slack // step) if ceil_mode else slack // step) + 1
        count -= (count - 1) * step >= size + pad
        starts = [output * step - pad for output in range(count)]
        inside = torch.tensor(
            [
                [
                    (x - at) % gap == 0 and 0 <= (x - at) // gap < kernel
                    for x in range(size)
                ]
                for at in starts
            ]
        )
        taps = best.movedim(dim, -1).unsqueeze(-2).where(inside, lowest - 1)
        best, chosen = taps.max(-1)
        where = where.movedim(dim, -1).gather(-1, chosen) + chosen * pitch
        best, where, pitch = best.movedim(-1, dim), where.movedim(-1, dim), size
    # A window that lies wholly on padding has no position.
    return best.clamp(min=lowest).to(codes.dtype), where.where(
        best >= lowest, torch.nan
    )


def max_pool(**arguments):
    return max_pool_with_indices(**arguments)[:1]


def reflection_pad(self, padding):
    codes = plain(self)
    for pair in range(len(padding) // 2):
        dim, (before, after) = -1 - pair, padding[2 * pair : 2 * pair + 2]
        last = codes.size(dim) - 1
        positions = [
            last - abs(last - abs(x)) for x in range(-before, last + 1 + after)
        ]
        codes = codes.index_select(dim, torch.tensor(positions))
    return (codes,)


def dequantize(self, **parameters):
    given = [parameters[name] for name in sorted(parameters, key=lambda n: n == "axis")]
    scale, zero_point, *axis = quantizer(self) or given
    if axis:
        scale, zero_point = (_along(v, *axis, self) for v in (scale, zero_point))
    values = (plain(self).double() - zero_point) * torch.as_tensor(scale, dtype=float)
    return (values.float().view(self.shape),)


def embedding(weight, indices, bits, embedding_dim):
    values = decode(weight, bits)[:, :embedding_dim]
    return (torch.nn.functional.embedding(indices, values),)


def embedding_bag(weight, indices, offsets, mode, per_sample_weights, **options):
    if not torch.is_tensor(weight):
        options |= {"bits": weight.bits, "embedding_dim": weight.embedding_dim}
        weight = weight.weight
    values = decode(weight, options["bits"])[:, : options["embedding_dim"]]
    if offsets is None:
        bounds = [bag * indices.size(1) for bag in range(len(indices) + 1)]
    else:
        bounds = offsets.tolist() + [len(indices)] * (
            not options["include_last_offset"]
        )
    padding_idx = options["padding_idx"]
    skipped = None if padding_idx is None else range(len(values))[padding_idx]
    bags = []
    for first, end in itertools.pairwise(bounds):
        assert 0 <= first <= end <= indices.numel()
        members = indices.flatten()[first:end]
        rows = values.index_select(0, members)
        if per_sample_weights is not None:
            rows = rows * per_sample_weights.flatten()[first:end, None]
        rows = rows if skipped is None else rows[members != skipped]
        reduce = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}[mode]
        bags.append(reduce(rows, 0) if len(rows) else rows.sum(0))
    return (torch.stack(bags),)


DEFINITIONS = {
    "quantize_per_tensor": quantize_per_tensor,
    "quantize_per_channel": quantize_per_channel,
    "dequantize": dequantize,
    "max_pool1d": max_pool,
    "max_pool2d": max_pool,
    "max_pool1d_with_indices": max_pool_with_indices,
    "max_pool2d_with_indices": max_pool_with_indices,
    "reflection_pad1d": reflection_pad,
    "reflection_pad2d": reflection_pad,
    "embedding": embedding,
    "embedding_bag": embedding_bag,
}


def agrees(result, defined):
    """Integers exactly. Floats nearly, and only where nothing has come near overflow."""
    if result.shape != defined.shape:
        return False
    difference = (plain(result).double() - defined.double()).abs()
    if not result.is_floating_point():
        return not (difference > 0).any()
    largest = defined.abs().max()
    return not largest < 1e30 or bool((difference <= 1e-4 * largest + 1e-37).all())
