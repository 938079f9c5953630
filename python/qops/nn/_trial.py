"""Finds out whether a layer's own `forward` can do without its weight's values.

It would be right either way, but unpacking the weight in every call is slow. The trial
runs on a copy that holds zeros, so it is the same for a model on the meta device.
"""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from . import _heritage
from ._layer import Layer
from ._packer import Packer
from ._scheme import Scheme


def obstacle(layer_type: type[Layer], module: nn.Module) -> str | None:
    subject = f"{type(module).__name__}.forward"
    with (
        warnings.catch_warnings(action="ignore"),
        torch.random.fork_rng(devices=[]),
        torch.device("cpu"),
        torch.no_grad(),
    ):
        for is_batched in True, False:
            uses: list[str] = []
            try:
                layer, input = _stand_in(layer_type, module, uses)
                layer.forward(input if is_batched else input[0])
            except Exception as problem:  # It is the model's code, on a guessed input.
                failure = f"{subject} failed on a trial input: {problem!r}"
            else:
                failure = "" if uses else f"{subject} does not apply its weight"
            if "values" in uses:
                return f"{subject} needs the values of its weight"
            if not failure:
                return None
    return failure


def _stand_in(
    layer_type: type[Layer], module: nn.Module, uses: list[str]
) -> tuple[Layer, Tensor]:
    """A converted layer that records how its weight is used, and an input for it."""
    hollow = _hollow(module, skipped=module.weight)
    layer = layer_type._blank(hollow)
    layer._take(hollow, {"weight": Scheme(torch.float16)}, True, Packer())
    _heritage.share_attributes(layer, hollow, layer_type)
    rows, columns = layer._held["weight"][1]
    dtype = layer._like.dtype
    layer._like = nn.Parameter(torch.empty(0, dtype=dtype), requires_grad=False)

    def product(input: Tensor, addend: Tensor | None) -> Tensor:
        uses.append("packed")
        return input.new_zeros(*input.shape[:-1], rows)

    def look_up(input: Tensor) -> Tensor:
        uses.append("packed")
        return torch.zeros(*input.shape, columns, dtype=dtype)

    def values(name: str) -> Tensor:
        uses.append("values")
        raise LookupError(name)

    vars(layer).update(_linear=product, _look_up=look_up, _values=values)
    if layer_type._twin is nn.Embedding:
        return layer, torch.zeros(2, 3, dtype=torch.int64)
    return layer, torch.zeros(2, 3, columns, dtype=dtype)


def _hollow(module: nn.Module, skipped: object) -> nn.Module:
    """A copy in eval mode, without hooks, that a call can change freely."""

    def emptied(value: Any) -> Any:
        if isinstance(value, Tensor):
            device = "meta" if value is skipped else "cpu"
            return torch.zeros(value.shape, dtype=value.dtype, device=device)
        return copy.copy(value) if isinstance(value, list | dict | set) else value

    def entries() -> Iterator[tuple[str, Any]]:
        for name, value in vars(module).items():
            if name in ("_parameters", "_buffers"):
                yield name, {key: emptied(held) for key, held in value.items()}
            elif name == "_modules":
                children = module._modules.items()
                yield name, {
                    key: None if child is None else _hollow(child, None)
                    for key, child in children
                }
            else:
                yield name, {} if name.startswith("_forward_") else emptied(value)

    hollow = object.__new__(type(module))
    vars(hollow).update(entries(), training=False)
    return hollow
