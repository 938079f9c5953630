"""The tensors in whatever a model returns, and how far two such outputs are apart."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torch import Tensor


def entries(tree: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Each tensor, with the key or field that is closest to it."""
    if isinstance(tree, Tensor):
        yield name, tree
    elif isinstance(tree, Mapping):
        for key, value in tree.items():
            yield from entries(value, str(key))
    elif dataclasses.is_dataclass(tree):
        for field in dataclasses.fields(tree):
            yield from entries(getattr(tree, field.name), field.name)
    elif isinstance(tree, list | tuple):
        names = getattr(tree, "_fields", [name] * len(tree))
        for key, value in zip(names, tree, strict=True):
            yield from entries(value, key)


def tensors(tree: Any) -> list[Tensor]:
    return [tensor for _, tensor in entries(tree)]


def _plain(tensor: Tensor) -> list[Tensor]:
    """The same values in dense, real tensors."""
    if tensor.is_nested:
        return [plain for part in tensor.unbind() for plain in _plain(part)]
    tensor = tensor.to_dense()
    return [tensor.real, tensor.imag] if tensor.is_complex() else [tensor]


def _floats(tree: Any) -> list[Tensor]:
    """The float tensors, or where there are none, such as for labels, the others."""
    found = [plain for tensor in tensors(tree) for plain in _plain(tensor)]
    return [tensor for tensor in found if tensor.is_floating_point()] or found


def distance(pairs: Iterable[tuple[Any, Any]]) -> float:
    """The norm of the difference over the norm of the exact values that are finite."""
    difference = size = 0.0
    for result, expected in pairs:
        found, wanted = _floats(result), _floats(expected)
        if [t.shape for t in found] != [t.shape for t in wanted]:
            return math.inf
        for tensor, exact in zip(found, wanted, strict=True):
            finite = exact.isfinite()
            exact = exact[finite].double()
            difference += (tensor[finite].double() - exact).square().sum().item()
            size += exact.square().sum().item()
    if difference == 0:
        return 0.0
    return math.sqrt(difference / size) if size and difference > 0 else math.inf
