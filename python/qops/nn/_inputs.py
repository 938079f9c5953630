"""Brings what a float layer accepts into the forms that the operators take."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def as_float32(tensor: Tensor, name: str) -> Tensor:
    """The kernels compute in float32, whatever the model's dtype."""
    if isinstance(tensor, Tensor) and tensor.dtype == torch.float32:
        return tensor
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"{name} must be a tensor of floats, but is {found}")
    return tensor.float()


def as_dtype(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Even a `to` that does nothing is a noticeable part of a small layer's time."""
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def map_nested(function: Callable[[Tensor], Tensor], nested: Any) -> Tensor:
    """`function` must treat each row on its own."""
    if nested.layout == torch.strided:
        return torch.nested.as_nested_tensor(
            [function(part) for part in nested.unbind()]
        )
    return torch.nested.nested_tensor_from_jagged(
        function(nested.values()),
        nested.offsets(),
        nested.lengths(),
        jagged_dim=nested._ragged_idx,
    )


def states_of(hx: Any, count: int) -> list[Tensor]:
    """`hx` as a list of float32 tensors: the hidden state, and an LSTM's cell state."""
    if count == 1:
        return [as_float32(hx, "hx")]
    if isinstance(hx, Tensor):
        # Float layers index `hx`, so they take the two states stacked.
        hx = hx.unbind() if hx.dim() > 1 else [hx]
    if len(hx) != 2:
        raise ValueError(
            "hx must hold 2 tensors, the hidden and the cell state, but holds "
            f"{len(hx)}"
        )
    return [as_float32(hx[0], "hx[0]"), as_float32(hx[1], "hx[1]")]


def check_state(state: Tensor, shape: Sequence[int]) -> None:
    if state.shape != tuple(shape):
        raise RuntimeError(
            f"for this input a state in hx must have the shape {tuple(shape)}, but one "
            f"has {tuple(state.shape)}"
        )
