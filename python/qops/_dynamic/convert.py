"""Carries out a plan. The model is touched only once every new layer exists."""

import copy
import inspect
import sys
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import nn

from ..nn import _float_layer, _torch_layer
from ..nn._forms import UINT4
from ..nn._packer import Packer
from .plan import make_plan
from .request import DEFAULT_DTYPE, Request, Spec, TypeMapping, naming
from .step import Step
from .ties import biases_apart

Model = TypeVar("Model", bound=nn.Module)

_FORWARD_HOOKS = (
    "_forward_hooks",
    "_forward_hooks_always_called",
    "_forward_hooks_with_kwargs",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
)
# What describes the old layer's weights, and would be false of the new one.
_NOT_CARRIED = {"qconfig", "_all_weights", "_compiled_call_impl"}
_QCONFIGS = {
    torch.int8: "default_dynamic_qconfig",
    torch.float16: "float16_dynamic_qconfig",
    torch.uint8: "float_qparams_weight_only_qconfig",
    UINT4: "float_qparams_weight_only_qconfig_4bit",
}


def quantize_dynamic(
    model: Model,
    qconfig_spec: Spec = None,
    dtype: torch.dtype = DEFAULT_DTYPE,
    mapping: TypeMapping = None,
    inplace: bool = False,
    *,
    reduce_range: bool = True,
) -> Model:
    """The model, in eval mode, with layers from `qops.nn` in place of float ones.

    Args:
        model: A float model, or one from torch's `quantize_dynamic`.
        qconfig_spec: A set of types and submodule names, or a dict from those to a
            dtype, one of torch's qconfigs, or None. By default, every layer that
            `dtype` is for.
        dtype: `torch.qint8`, `torch.int8` or `torch.float16` for linear and recurrent
            layers; `torch.quint8`, `torch.uint8`, `torch.quint4x2` or `torch.uint4`
            for embeddings.
        mapping: The only types to replace, each with a class that has `from_float`.
        inplace: Whether to change `model` itself, and not a copy.
        reduce_range: Whether int8 layers quantize their input to 7 bits. 8 bits are
            more accurate and slower.

    A request that cannot be honoured raises, and leaves the model as it was.
    `quantization_report` says which layers are left in float, and why.
    """
    steps = make_plan(model, Request(model, qconfig_spec, dtype, mapping))
    layers = make_layers(steps, reduce_range)
    return cast(Model, substitute(model, layers, inplace))


def make_layers(steps: list[Step], reduce_range: bool) -> dict[Step, nn.Module]:
    if not isinstance(reduce_range, bool):
        raise TypeError(f"reduce_range must be a bool, but is {reduce_range!r}")
    packer, layers = Packer(biases_apart(steps)), {}
    for step in steps:
        if step.target is not None:
            with naming(step.failure):
                layers[step] = _make_layer(step, reduce_range, packer)
    return layers


def _make_layer(step: Step, reduce_range: bool, packer: Packer) -> nn.Module:
    layer: nn.Module
    if not step.is_ours:
        return _call_from_float(step, reduce_range)
    if step.is_from_torch:
        layer = step.target._from_torch(step.module, step.scheme, reduce_range)
    else:
        layer = step.target._from_twin(step.module, step.scheme, reduce_range, packer)
    has_relu = _torch_layer.has_relu(type(step.module))
    return nn.Sequential(layer, nn.ReLU()) if has_relu else layer


def _call_from_float(step: Step, reduce_range: bool) -> nn.Module:
    """A class of the caller's learns of the request as it would from torch."""
    module: Any = _float_layer.clone(step.module, {}).eval()
    options: dict[str, object] = {}
    accepted = inspect.signature(step.target.from_float).parameters
    if step.scheme is not None:
        # A class that reads a qconfig has imported torch's.
        standard = sys.modules.get("torch.ao.quantization")
        fallback = getattr(standard, _QCONFIGS[step.scheme.dtype], None)
        module.qconfig = step.scheme.qconfig or fallback
        if "dtype" in accepted and step.scheme.qconfig is None:
            options["dtype"] = step.scheme.dtype
    if "reduce_range" in accepted:
        options["reduce_range"] = reduce_range
    layer = step.target.from_float(module, **options)
    if not isinstance(layer, nn.Module):
        raise TypeError(f"{step.target.__name__}.from_float returned {layer!r}")
    return layer


def substitute(
    model: nn.Module, layers: dict[Step, nn.Module], inplace: bool
) -> nn.Module:
    # Told that the old layers are copied already, deepcopy never copies their weights.
    memo: dict[int, Any] = {id(step.module): new for step, new in layers.items()}
    if inplace:
        for step, new in layers.items():
            _carry_over(step, new, lambda value: value)
        _swap(model, memo)
    else:
        model = _float_layer.clone(model, memo)
        for step, new in layers.items():
            _carry_over(step, new, lambda value: copy.deepcopy(value, memo))
    new_layers = {id(layer) for layer in layers.values()}
    for module in model.modules():
        if any(id(inner) in new_layers for inner in _fused_layers(module)):
            avoid_fused_path(module)
    return model.eval()


def _swap(model: nn.Module, replacements: dict[int, nn.Module]) -> None:
    if (root := replacements.get(id(model))) is not None:
        model.__class__, model.__dict__ = type(root), root.__dict__
        return
    for parent in list(model.modules()):
        for name, child in parent._modules.items():
            parent._modules[name] = replacements.get(id(child), child)


def _carry_over(step: Step, new: nn.Module, copied: Callable[[Any], Any]) -> None:
    """Forward hooks, and the attributes that the model's code has put on the layer."""
    old = vars(step.module)
    for name in _FORWARD_HOOKS:
        kept = {
            key: hook
            for key, hook in old[name].items()
            if not isinstance(hook, _float_layer.WEIGHT_HOOKS)
        }
        # In place, sharing the dict lets a hook's handle still remove it.
        hooks = old[name] if len(kept) == len(old[name]) else OrderedDict(kept)
        if not vars(new)[name]:
            vars(new)[name] = copied(hooks)
        else:
            vars(new)[name].update(copied(hooks))
    if step.is_ours and not step.is_from_torch:
        for name, value in old.items():
            is_stale = name in _NOT_CARRIED or name.startswith("_flat_weight")
            if not is_stale and not hasattr(new, name):
                setattr(new, name, copied(value))


def _fused_layers(module: nn.Module) -> list[nn.Module]:
    is_fused = isinstance(module, nn.TransformerEncoder | nn.TransformerEncoderLayer)
    return list(module.modules()) if is_fused else []


def avoid_fused_path(module: nn.Module) -> None:
    """torch's encoder has a path that reads its layers' weights and calls none."""
    if isinstance(module, nn.TransformerEncoderLayer):
        module.activation_relu_or_gelu = 0
    elif isinstance(module, nn.TransformerEncoder):
        module.use_nested_tensor = False
