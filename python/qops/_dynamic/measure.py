"""Tries a conversion on a copy of the model, and measures it."""

import copy
import dataclasses
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..nn import _float_layer, _torch_layer
from ..nn._layer import Layer
from .convert import avoid_fused_path, make_layers, substitute
from .plan import make_plan
from .report import LayerReport, Report
from .request import DEFAULT_DTYPE, Request, Spec, TypeMapping, twin_of
from .step import Step
from .ties import own_tensors


def quantization_report(
    model: nn.Module,
    qconfig_spec: Spec = None,
    dtype: torch.dtype = DEFAULT_DTYPE,
    mapping: TypeMapping = None,
    *,
    reduce_range: bool = True,
    args: tuple[Any, ...] | Tensor | None = None,
    kwargs: Mapping[str, Any] | None = None,
) -> Report:
    """What `quantize_dynamic` does with the same arguments. `model` is not changed.

    Given a sample input, it runs `model(*args, **kwargs)` once for each converted
    layer, to measure the errors.
    """
    request = Request(model, qconfig_spec, dtype, mapping)
    model = _float_layer.clone(model, {}).eval()
    steps = make_plan(model, request)
    layers = make_layers(steps, reduce_range)
    errors: dict[Step, tuple[float, float]] = {}
    error = None
    if args is not None or kwargs is not None:
        sample = _Sample(args, kwargs)
        for module in model.modules():
            avoid_fused_path(module)
        exact = sample.run(model)
        if not any(True for _ in _tensors(exact)):
            raise ValueError(f"the model's output holds no tensor: it is {exact!r}")
        for step, layer in layers.items():
            if measured := _try_alone(model, step.module, layer, sample, exact):
                errors[step] = measured
    before, after = _Bytes(), _Bytes()
    rows = []
    for step in steps:
        old, new = _old_tensors(step), layers.get(step)
        held = old if new is None else [*new.parameters(), *new.buffers()]
        sizes = before.add(old), after.add(held)
        if new is not None or _has_weights(step.module, old):
            rows.append(_row(step, new, held, sizes, errors.get(step)))
    if args is not None or kwargs is not None:
        error = _distance([(sample.run(substitute(model, layers, True)), exact)])
    return Report(
        layers=tuple(rows),
        bytes_before=before.total,
        bytes_after=after.total,
        error=error,
    )


class _Sample:
    def __init__(self, args: Any, kwargs: Mapping[str, Any] | None) -> None:
        # A PackedSequence is one argument, though it is a tuple.
        self._args = () if args is None else args if type(args) is tuple else (args,)
        self._kwargs = dict(kwargs or {})

    @torch.no_grad()
    def run(self, model: nn.Module) -> Any:
        """Every run sees the same input and the same random numbers."""
        inputs = self._args, self._kwargs
        memo = {id(tensor): tensor.clone() for tensor in _tensors(inputs)}
        args, kwargs = copy.deepcopy(inputs, memo)
        with torch.random.fork_rng(devices=[]):
            return model(*args, **kwargs)


def _try_alone(
    model: nn.Module, old: nn.Module, new: nn.Module, sample: _Sample, exact: Any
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
    return (_distance(pairs), _distance([(output, exact)])) if pairs else None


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


def _floats(tree: Any) -> list[Tensor]:
    """The float tensors, or where there are none, such as for labels, the others."""
    tensors = list(_tensors(tree))
    return [tensor for tensor in tensors if tensor.is_floating_point()] or tensors


def _distance(pairs: Iterable[tuple[Any, Any]]) -> float:
    """The norm of the difference over the norm of the exact values that are finite."""
    difference = size = 0.0
    for result, expected in pairs:
        found, wanted = _floats(result), _floats(expected)
        if [t.shape for t in found] != [t.shape for t in wanted]:
            return math.inf
        for tensor, exact in zip(found, wanted, strict=True):
            finite = exact.isfinite()
            exact = exact[finite].double()
            difference += (tensor[finite] - exact).square().sum().item()
            size += exact.square().sum().item()
    if difference == 0:
        return 0.0
    return math.sqrt(difference / size) if size and difference > 0 else math.inf


class _Bytes:
    def __init__(self) -> None:
        self._seen: dict[Hashable, Tensor] = {}
        self.total = 0

    def add(self, tensors: list[Tensor]) -> int:
        """The bytes of those that have not been counted yet."""
        start = self.total
        for tensor in tensors:
            if (key := _float_layer.identity(tensor)) not in self._seen:
                self._seen[key] = tensor
                self.total += tensor.numel() * tensor.element_size()
        return self.total - start


def _old_tensors(step: Step) -> list[Tensor]:
    if step.is_from_torch:
        # torch hides what it holds, so this is the size of the same codes in our form.
        return [w.packed for w in _torch_layer.read_weights(step.module).values()]
    return [t for t in own_tensors(step) if not nn.parameter.is_lazy(t)]


def _has_weights(module: nn.Module, tensors: list[Tensor]) -> bool:
    # In torch's quantized layers, `weight` is a method.
    is_hidden = callable(getattr(type(module), "weight", None))
    return bool(is_hidden or twin_of(module) or any(t.dim() > 1 for t in tensors))


def _row(
    step: Step,
    new: nn.Module | None,
    held: list[Tensor],
    sizes: tuple[int, int],
    errors: tuple[float, float] | None,
) -> LayerReport:
    result = step.module if new is None else new
    inner = next((m for m in result.modules() if isinstance(m, Layer)), None)
    if inner is not None and (new is not None or inner is result):
        dtype: object = inner.weight_dtype
    elif new is None and step.is_from_torch:
        dtype = next(iter(_torch_layer.read_weights(result).values())).dtype
    else:
        dtype = max(held, key=Tensor.numel).dtype if held else ""
    return LayerReport(
        name=step.name,
        type=_float_layer.own_type(step.module).__name__,
        converted=new is not None,
        dtype=str(dtype).removeprefix("torch."),
        reason=step.note,
        bytes_before=sizes[0],
        bytes_after=sizes[1],
        layer_error=errors and errors[0],
        model_error=errors and errors[1],
    )
