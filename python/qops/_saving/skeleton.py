"""A float architecture, made ready to be converted as a file says."""

from typing import Any

import torch
from torch import Tensor, nn

from .._dynamic.outputs import tensors
from ..nn import _float_layer
from ..nn._copying import clone
from ..nn._reach import Reach, memory
from .manifest import Manifest, join, plain_tensors


def make_skeleton(
    model: nn.Module, manifest: Manifest, state: dict[str, Any]
) -> nn.Module:
    """A copy with the file's tensors and ties, and meta tensors where it has codes.

    `state` is given those same tensors, so that loading it unties nothing.
    """
    replaced, originals = manifest.replaced(), plain_tensors(model)
    owners = {name: manifest.ties.get(name, name) for name in originals}
    viewed = _with_views(model, originals)
    by_owner: dict[str, Tensor] = {}
    for name, old in originals.items():
        if owners[name] in by_owner or nn.parameter.is_lazy(old):
            continue
        # A bias needs values where its weight is computed from real tensors.
        if name in replaced and old.dim() > 1:
            blank = torch.empty(old.shape, dtype=replaced[name], device="meta")
            by_owner[owners[name]] = _in_place_of(old, blank)
        elif _fits(state.get(name), old):
            by_owner[owners[name]] = _in_place_of(old, _laid_out_as(old, state[name]))
    names = [
        name
        for name, old in originals.items()
        if owners[name] in by_owner and by_owner[owners[name]].shape == old.shape
    ]
    memo: dict[int, Any] = {
        id(originals[name]): by_owner[owners[name]]
        for name in names
        if id(originals[name]) not in viewed
    }
    skeleton = clone(model, memo)
    # These are copied and then loaded into, so that their views follow.
    copied = {owners[name]: memo[key] for key, name in viewed.items()}
    by_owner |= copied
    for name in names:
        # The architecture may tie what the saved model did not.
        put(skeleton, name, new := by_owner[owners[name]])
        if name in state and not new.is_meta and owners[name] not in copied:
            state[name] = new
    return skeleton


def _with_views(model: nn.Module, named: dict[str, Tensor]) -> dict[int, str]:
    """By id, the first name of each real tensor that the model keeps a view of."""
    own = set(map(id, named.values()))
    others = {memory(v) for key, v in Reach(model).objects.items() if key not in own}
    return {
        id(tensor): name
        for name, tensor in reversed(named.items())
        if memory(tensor) in others and not tensor.is_meta
    }


def put(model: nn.Module, name: str, tensor: Tensor) -> None:
    parent, _, attribute = name.rpartition(".")
    setattr(model.get_submodule(parent), attribute, tensor)


def _fits(entry: object, old: Tensor) -> bool:
    is_plain = type(old) in (Tensor, nn.Parameter)
    return is_plain and isinstance(entry, Tensor) and entry.shape == old.shape


def _laid_out_as(old: Tensor, values: Tensor) -> Tensor:
    """Strides choose torch's kernels, and so their speed and rounding."""
    if old.layout != torch.strided or old.is_contiguous():
        return values
    return torch.empty_like(old, dtype=values.dtype, device="cpu").copy_(values)


def _in_place_of(old: Tensor, values: Tensor) -> Tensor:
    if isinstance(old, nn.Parameter):
        return nn.Parameter(values, old.requires_grad)
    return values


@torch.no_grad()
def check_filled(model: nn.Module) -> None:
    """Some operators take a meta tensor beside real ones, and return garbage."""
    for module in model.modules():
        for hook in _float_layer.weight_hooks(module):
            hook(module, ())
    held = [*Reach(model).objects.values(), *model.parameters(), *model.buffers()]
    if not any(isinstance(each, Tensor) and each.is_meta for each in held):
        return
    named = plain_tensors(model) | {
        join(prefix, name): value
        for prefix, module in model.named_modules()
        for name, value in vars(module).items()
        if name not in ("_parameters", "_buffers")
    }
    holders = (
        n for n, value in named.items() if any(t.is_meta for t in tensors(value))
    )
    raise ValueError(
        f"{next(holders, 'an object in the model')} holds a meta tensor that the file "
        "has no values for; build the model on the CPU, or make that tensor a buffer"
    )
