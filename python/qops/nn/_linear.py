from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from .. import _ops
from ._layer import Layer, as_float32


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
        if input.dtype != torch.float32 or input.is_nested:
            return self._forward_other(input)
        return self._multiply(input)

    def _multiply(self, input: Tensor) -> Tensor:
        packed = self._packed("weight")
        if self.weight_dtype == torch.int8:
            output = _ops.linear_dynamic(input, packed, self.reduce_range)
        else:
            output = _ops.linear_dynamic_fp16(input, packed)
        bias = self._buffers.get("_bias")
        return output if bias is None else output.add_(bias)

    def _forward_other(self, input: Tensor) -> Tensor:
        if not input.is_nested:
            return self._multiply(as_float32(input, "input")).to(input.dtype)
        if input.layout == torch.strided:
            rows = [self._forward_other(part) for part in input.unbind()]
            return torch.nested.as_nested_tensor(rows)
        jagged: Any = input
        return torch.nested.nested_tensor_from_jagged(
            self._forward_other(jagged.values()),
            jagged.offsets(),
            jagged.lengths(),
            jagged_dim=jagged._ragged_idx,
        )
