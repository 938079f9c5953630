"""The forms that a weight can take: packed for the kernels, or in plain parts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from .. import _ops

# torch's stubs lack it.
UINT4: torch.dtype = vars(torch)["uint4"]

# Checkpoints hold these, so they say nothing of the packed layout.
Parts = dict[str, Tensor]


class Form(ABC):
    @abstractmethod
    def pack(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Quantizes a float32 weight."""

    @abstractmethod
    def split(self, packed: Tensor) -> Parts:
        """New tensors: `codes`, what gives them their values, and maybe a `bias`."""

    @abstractmethod
    def join(self, parts: Parts) -> Tensor:
        """The inverse of `split`, which loses nothing."""

    @abstractmethod
    def dequantize(self, packed: Tensor, columns: int) -> Tensor:
        """The float32 weight that `packed` stands for."""


class Int8Matrix(Form):
    def pack(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        return _ops.linear_prepack(weight, bias)

    def split(self, packed: Tensor) -> Parts:
        codes, scales, points, bias = _ops.linear_unpack_plain(packed)
        return {"codes": codes, "scales": scales, "zero_points": points, "bias": bias}

    def join(self, parts: Parts) -> Tensor:
        return _ops.linear_prepack(
            parts["codes"], parts["scales"], parts["zero_points"], parts.get("bias")
        )

    def dequantize(self, packed: Tensor, columns: int) -> Tensor:
        codes, scales, zero_points, _ = _ops.linear_unpack_plain(packed)
        return codes.float().sub_(zero_points[:, None]).mul_(scales[:, None])


class Fp16Matrix(Form):
    def pack(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        return _ops.linear_prepack_fp16(weight, bias)

    def split(self, packed: Tensor) -> Parts:
        halves, _, _, bias = _ops.linear_unpack_plain(packed)
        return {"codes": halves, "bias": bias}

    def join(self, parts: Parts) -> Tensor:
        return _ops.linear_prepack_fp16(parts["codes"], parts.get("bias"))

    def dequantize(self, packed: Tensor, columns: int) -> Tensor:
        return self.split(packed)["codes"].float()


@dataclass(frozen=True)
class Table(Form):
    """Each row is its codes, then its scale and its offset."""

    bits: int
    parameter_dtype: torch.dtype

    def pack(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.bits == 8:
            return _ops.embedding_bag_byte_prepack(weight)
        return _ops.embedding_bag_4bit_prepack(weight)

    def split(self, packed: Tensor) -> Parts:
        size = self.parameter_dtype.itemsize
        codes, scales, offsets = (
            part.clone(memory_format=torch.contiguous_format)
            for part in packed.tensor_split([-2 * size, -size], dim=1)
        )
        return {
            "codes": codes,
            "scales": scales.view(self.parameter_dtype).squeeze(1),
            "offsets": offsets.view(self.parameter_dtype).squeeze(1),
        }

    def join(self, parts: Parts) -> Tensor:
        ends = torch.stack([parts["scales"], parts["offsets"]], dim=1)
        if not ends.is_meta and not ends.isfinite().all():
            raise RuntimeError("the scales and offsets must be finite")
        return torch.cat([parts["codes"], ends.view(torch.uint8)], dim=1)

    def dequantize(self, packed: Tensor, columns: int) -> Tensor:
        if self.bits == 8:
            return _ops.embedding_bag_byte_unpack(packed)
        return _ops.embedding_bag_4bit_unpack(packed, columns)


FORMS: dict[torch.dtype, Form] = {
    torch.int8: Int8Matrix(),
    torch.float16: Fp16Matrix(),
    torch.uint8: Table(8, torch.float32),
    UINT4: Table(4, torch.float16),
}


@dataclass(frozen=True)
class Weight:
    """A packed weight on its way into a layer."""

    packed: Tensor
    dtype: torch.dtype
    shape: tuple[int, ...]
    has_bias: bool
    # The bias, where it is not in `packed` because layers with other biases share that.
    bias_apart: Tensor | None = None
