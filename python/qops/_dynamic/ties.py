"""Layers that share a weight are converted together, into one tensor, or not at all."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import chain

import torch
from torch import Tensor

from ..nn._packer import identity
from ..nn._scheme import Scheme
from .request import naming
from .step import Step


def keep_ties(steps: list[Step]) -> None:
    groups = [group for group in _holders(steps).values() if len(group) > 1]
    # A recurrent layer that stays in float holds back those tied to its other weights.
    while any(_leave_with_the_rest(group) for group in groups):
        pass
    for group in groups:
        if group[0].is_ours:
            _agree(group)


def biases_apart(steps: list[Step]) -> frozenset[Hashable]:
    """The weights whose layers have different biases, and so cannot pack them."""
    biases = defaultdict(set)
    for step in steps:
        if step.is_ours and not step.is_from_torch:
            held = step.module._parameters | step.module._buffers
            for name, bias_name in step.target._names(step.module).items():
                biases[identity(held.get(name))].add(identity(held.get(bias_name)))
    return frozenset(weight for weight, found in biases.items() if len(found) > 1)


def own_tensors(step: Step) -> list[Tensor]:
    """Those that no other step accounts for, unless they are tied."""
    module = step.module
    if step.target is not None:
        return [*module.parameters(), *module.buffers()]
    hidden = module._modules.get("parametrizations")
    return [
        *module.parameters(recurse=False),
        *module.buffers(recurse=False),
        *(chain(hidden.parameters(), hidden.buffers()) if hidden else ()),
    ]


def _holders(steps: list[Step]) -> dict[Hashable, list[Step]]:
    holders: dict[Hashable, list[Step]] = defaultdict(list)
    for step in steps:
        tensors = own_tensors(step)
        lazy = torch.nn.parameter.is_lazy
        for key in {identity(t) for t in tensors if not lazy(t) and t.dim() > 1}:
            holders[key].append(step)
    return holders


def _leave_with_the_rest(group: list[Step]) -> bool:
    """Returns whether any step changed."""
    converted = [step for step in group if step.is_ours]
    staying = next((step for step in group if not step.is_ours), None)
    rescaling = [step for step in group if getattr(step.module, "max_norm", None)]
    if staying is not None:
        reason = f"its weight is tied to {staying.name!r}, which is not converted"
        if staying.target is not None:
            reason += " by qops"
    elif rescaling:
        reason = f"its weight is tied, and {rescaling[0].name!r} rescales it (max_norm)"
    else:
        return False
    for step in converted:
        with naming(step.failure):
            step.leave(reason)
    return bool(converted)


def _agree(group: list[Step]) -> None:
    # An 8-bit table can read the rows of an int8 matrix, but not the other way round.
    leader = next((step for step in group if not step.is_table), group[0])
    for step in group:
        if _dtype(step) == torch.uint8 and _dtype(leader) == torch.int8:
            step.scheme = leader.scheme
        if _essence(step) != _essence(leader):
            raise ValueError(
                f"{step.failure} to {step.scheme}: its weight is tied to "
                f"{leader.name!r}, which is to use {leader.scheme}"
            )
        if step is not leader:
            step.note = f"tied to {leader.name!r}"


def _dtype(step: Step) -> torch.dtype | None:
    return step.scheme.dtype if step.scheme else None


def _essence(step: Step) -> Scheme | None:
    return step.scheme and step.scheme.essence
