from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from .. import _ops
from ._inputs import as_float32, map_nested
from ._layer import Layer


class Linear(Layer):
    """`torch.nn.Linear` with an int8 or a float16 weight."""

    _twin = nn.Linear
    _options: ClassVar = {"in_features": None, "out_features": None}
    _can_add_bias = True

    in_features: int
    out_features: int
    weight: Tensor
    bias: Tensor | None

    @classmethod
    def _names(cls, like: Any) -> dict[str, str | None]:
        return {"weight": "bias"}

    def forward(self, input: Tensor) -> Tensor:
        if input.is_nested:
            return map_nested(self.forward, input)
        if input.dtype == torch.float32 and input.layout == torch.strided:
            return self._multiply(input)
        return self._multiply(as_float32(input, "input").to_dense()).to(input.dtype)

    def _multiply(self, input: Tensor) -> Tensor:
        packed = self._packed("weight")
        if self.weight_dtype == torch.int8:
            output = _ops.linear_dynamic(input, packed, self.reduce_range)
        else:
            output = _ops.linear_dynamic_fp16(input, packed)
        bias = self._buffers.get("_bias")
        return output if bias is None else output.add_(bias)
