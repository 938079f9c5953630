"""What layers compute during `torch.onnx.export`, in ONNX's standard operators.

Weights are unpacked as the model is traced, so the graph holds their plain codes.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakTensorKeyDictionary

from .. import _ops

Result = TypeVar("Result")

_WIDEST_ROTATION = 256
# By traced tensor, so that tied layers share their constants, for one export.
_unpacked = WeakTensorKeyDictionary()


def is_exporting() -> bool:
    return torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export()


def multiply(input: Tensor, packed: Tensor, reduce_range: bool) -> Tensor:
    """`linear_dynamic`, or `linear_dynamic_fp16`."""
    return _unpack(packed, _matrix).multiply(input, reduce_range)


def matrix_rows(packed: Tensor, indices: Tensor) -> Tensor:
    """`linear_unpack_rows`."""
    return _unpack(packed, _matrix).rows(indices)


def table_rows(
    packed: Tensor,
    indices: Tensor,
    split: Callable[[Tensor], dict[str, Tensor]],
    bits: int,
    columns: int,
) -> Tensor:
    """`embedding`."""
    parts = _unpack(packed, split)
    codes = nn.functional.embedding(indices, parts["codes"]).float()
    if bits == 4:
        high = (codes / 16).floor()
        codes = torch.stack([codes - 16 * high, high], -1).flatten(-2)[..., :columns]
    scales, offsets = (_of_rows(parts[name], indices) for name in ("scales", "offsets"))
    return codes * scales + offsets


@dataclass(frozen=True)
class _Halves:
    weight: Tensor
    bias: Tensor | None

    def multiply(self, input: Tensor, reduce_range: bool) -> Tensor:
        return nn.functional.linear(input, self.weight.float(), self.bias)

    def rows(self, indices: Tensor) -> Tensor:
        return nn.functional.embedding(indices, self.weight).float()


@dataclass(frozen=True)
class _Codes:
    # A column for each output channel.
    codes: Tensor
    scales: Tensor
    zero_points: Tensor | None
    bias: Tensor | None
    # Of each column's codes, less their zero point.
    sums: Tensor
    # Of a rotated weight: what multiplies the input first, and one block's matrix.
    input_scales: Tensor | None
    rotation: Tensor | None
    # On AVX2, ONNX Runtime adds neighbouring products of uint8 and int8 in int16.
    may_saturate: bool

    def multiply(self, input: Tensor, reduce_range: bool) -> Tensor:
        rows = input.reshape(-1, input.size(-1))
        if self.rotation is not None and self.input_scales is not None:
            rows = _rotate(rows * self.input_scales, self.rotation)
        top = 127 if self.may_saturate and reduce_range else 255
        low = rows.amin(1, keepdim=True).clamp(max=0)
        high = rows.amax(1, keepdim=True).clamp(min=0)
        scale = ((high - low) / top).clamp(min=torch.finfo(torch.float32).tiny)
        zero_point = (-low / scale).round()
        codes = ((rows / scale).round() + zero_point).clamp(0, top).to(torch.uint8)
        weight, points = self.codes, self.zero_points
        if self.may_saturate and not reduce_range:
            weight, points = _unsigned(weight), _unsigned(points)
        sums = torch.onnx.ops.symbolic(
            "MatMulInteger",
            [codes, weight] if points is None else [codes, weight, None, points],
            dtype=torch.int32,
            shape=(rows.size(0), weight.size(1)),
        )
        # ONNX Runtime takes no zero point for each row.
        output = (sums - zero_point.int() * self.sums).float() * scale * self.scales
        if self.bias is not None:
            output = output + self.bias
        return output.reshape(*input.shape[:-1], weight.size(1))

    def rows(self, indices: Tensor) -> Tensor:
        flat = indices.flatten()
        rows = self.codes.index_select(1, flat).T.float()
        if self.zero_points is not None:
            rows = rows - _of_rows(self.zero_points, flat)
        rows = rows * _of_rows(self.scales, flat)
        if self.rotation is not None and self.input_scales is not None:
            rows = _rotate_back(rows, self.rotation) * self.input_scales
        return rows.reshape(*indices.shape, rows.size(1))


def _unsigned(codes: Tensor | None) -> Tensor:
    """Products of uint8 and uint8 never saturate. None stands for zero."""
    if codes is None:
        return torch.tensor(128, dtype=torch.uint8)
    return (codes.int() + 128).to(torch.uint8)


def _of_rows(values: Tensor, indices: Tensor) -> Tensor:
    return nn.functional.embedding(indices, values[:, None]).float()


def _rotate(rows: Tensor, block: Tensor) -> Tensor:
    rows = _turn_whole_blocks(rows, block)
    return _turn_last_block(rows, block)


def _rotate_back(rows: Tensor, block: Tensor) -> Tensor:
    rows = _turn_last_block(rows, block.T)
    return _turn_whole_blocks(rows, block.T)


def _turn_whole_blocks(rows: Tensor, block: Tensor) -> Tensor:
    width, depth = len(block), rows.size(1)
    whole = depth - depth % width
    turned = (rows[:, :whole].reshape(-1, width) @ block).reshape(-1, whole)
    return turned if whole == depth else torch.cat([turned, rows[:, whole:]], 1)


def _turn_last_block(rows: Tensor, block: Tensor) -> Tensor:
    """The one that overlaps its neighbour, where blocks do not divide the depth."""
    width = len(block)
    if rows.size(1) % width == 0:
        return rows
    return torch.cat([rows[:, :-width], rows[:, -width:] @ block], 1)


@cache
def _rotation(width: int) -> Tensor:
    """Asked of the kernels: a weight whose codes are the identity is its inverse."""
    identity = torch.eye(width, dtype=torch.int8)
    packed = _ops.linear_prepack_rotated(identity, torch.ones(width), torch.ones(width))
    return _ops.linear_unpack_rows(packed, torch.arange(width)).T.contiguous()


def _matrix(packed: Tensor) -> _Halves | _Codes:
    input_scales = rotation = points = None
    if _ops.linear_format(packed) == "int8_rotated":
        codes, scales, input_scales, bias = _ops.linear_unpack_rotated(packed)
        rotation = _rotation(min(1 << codes.size(1).bit_length() - 1, _WIDEST_ROTATION))
    else:
        codes, scales, points, bias = _ops.linear_unpack_plain(packed)
    if codes.is_floating_point():
        return _Halves(codes, _unless_zero(bias))
    sums = codes.sum(1, dtype=torch.int32)
    if points is not None:
        sums -= points.int() * codes.size(1)
    pairs = codes[:, :-1:2].short() + codes[:, 1::2]
    return _Codes(
        codes.T.contiguous(),
        scales,
        _unless_zero(points),
        _unless_zero(bias),
        sums,
        input_scales,
        rotation,
        may_saturate=bool((pairs.abs() > torch.iinfo(torch.int16).max // 255).any()),
    )


def _unless_zero(values: Tensor | None) -> Tensor | None:
    return values if values is not None and values.any() else None


def _unpack(traced: Tensor, unpack: Callable[[Tensor], Result]) -> Result:
    if traced not in _unpacked:
        # Tracing is local to a thread, so another one computes real values.
        with ThreadPoolExecutor(1) as untraced:
            _unpacked[traced] = untraced.submit(unpack, _original(traced)).result()
    result: Result = _unpacked[traced]
    return result


def _original(traced: Any) -> Tensor:
    """The buffer that the exporter has replaced with a fake tensor."""
    converter = traced.fake_mode.fake_tensor_converter.meta_converter
    for tensor, key in converter.describer.lookup_tensor.items():
        if converter.tensor_memo.get(key) is traced:
            original: Tensor = tensor
            return original
    raise RuntimeError("the exporter has hidden the values of a quantized weight")
