"""Runs a model on a sample, and measures how far a conversion moves its output."""

import copy
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..nn import _float_layer, _torch_layer
from ..nn._layer import Layer


class Sample:
    def __init__(self, args: Any, kwargs: Mapping[str, Any] | None) -> None:
        # A PackedSequence is one argument, though it is a tuple.
        self._args = () if args is None else args if type(args) is tuple else (args,)
        self._kwargs = dict(kwargs or {})

    @torch.no_grad()
    def run(self, model: nn.Module) -> Any:
        """Every run sees the same input, random numbers and state of the model."""
        inputs = self._args, self._kwargs
        memo = {id(tensor): tensor.clone() for tensor in _tensors(inputs)}
        args, kwargs = copy.deepcopy(inputs, memo)
        with torch.random.fork_rng(devices=[]):
            return _copy_for_a_run(model)(*args, **kwargs)

    def run_exact(self, model: nn.Module) -> Any:
        output = self.run(model)
        if next(_tensors(output), None) is None:
            raise ValueError(f"the model's output holds no tensor: it is {output!r}")
        return output


def _copy_for_a_run(model: nn.Module) -> nn.Module:
    """A run may change attributes and buffers. It shares the large weights."""
    weights: list[object] = [
        module
        for module in model.modules()
        if isinstance(module, Layer) or _torch_layer.twin_of(type(module))
    ]
    weights += [p for p in model.parameters() if not nn.parameter.is_lazy(p)]
    return _float_layer.clone(model, {id(each): each for each in weights})


def try_alone(
    model: nn.Module, old: nn.Module, new: nn.Module, sample: Sample, exact: Any
) -> tuple[float, float] | None:
    """The errors of the layer and of the model, or None if the layer is not called."""
    pairs = []

    def replace(_: nn.Module, args: Any, kwargs: Any, output: Any) -> Any:
        result = new.forward(*args, **kwargs)
        # The model may go on to change the result in place.
        pairs.append(([tensor.clone() for tensor in _tensors(result)], output))
        return result

    with old.register_forward_hook(replace, prepend=True, with_kwargs=True):
        output = sample.run(model)
    return (distance(pairs), distance([(output, exact)])) if pairs else None


def _tensors(tree: Any) -> Iterator[Tensor]:
    if isinstance(tree, Tensor):
        yield tree
    elif isinstance(tree, Mapping):
        yield from _tensors(list(tree.values()))
    elif dataclasses.is_dataclass(tree):
        yield from _tensors([getattr(tree, f.name) for f in dataclasses.fields(tree)])
    elif isinstance(tree, list | tuple):
        for item in tree:
            yield from _tensors(item)


def _plain(tensor: Tensor) -> list[Tensor]:
    """The same values in dense, real tensors."""
    if tensor.is_nested:
        return [plain for part in tensor.unbind() for plain in _plain(part)]
    tensor = tensor.to_dense()
    return [tensor.real, tensor.imag] if tensor.is_complex() else [tensor]


def _floats(tree: Any) -> list[Tensor]:
    """The float tensors, or where there are none, such as for labels, the others."""
    tensors = [plain for tensor in _tensors(tree) for plain in _plain(tensor)]
    return [tensor for tensor in tensors if tensor.is_floating_point()] or tensors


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
