"""Reads a layer of `torch.nn` without changing it."""

import copy
from collections.abc import Collection, Iterator

from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from ._copying import clone as clone

# Forward pre-hooks that only compute a weight, and the endings of what they keep.
_WEIGHT_HOOKS = BasePruningMethod, SpectralNorm, WeightNorm
_ENDINGS = "_orig", "_mask", "_g", "_u", "_v"
# What a subclass may define and still behave as its base does.
_HARMLESS = {"reset_parameters", "_reset_parameters", "extra_repr"}


def own_type(module: nn.Module) -> type[nn.Module]:
    """The type without the subclass that a parametrization injects."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def weight_hooks(module: nn.Module) -> list[BasePruningMethod]:
    hooks = module._forward_pre_hooks.values()
    return [hook for hook in hooks if isinstance(hook, _WEIGHT_HOOKS)]  # type: ignore


def is_weight_hook(hook: object) -> bool:
    """Whether it is one of those that torch adds to compute, save or load a weight."""
    origin = getattr(getattr(hook, "hook", hook), "__module__", None) or ""
    return isinstance(hook, _WEIGHT_HOOKS) or origin.startswith("torch.nn.utils.")


def computes_weights(module: nn.Module) -> bool:
    return is_parametrized(module) or bool(weight_hooks(module))


def is_source(module: nn.Module, held: str, names: Collection[str]) -> bool:
    """Whether what `module` holds as `held` is one of `names`, or goes into one."""
    if held in names or held.split(".")[0] == "parametrizations":
        return True
    stem, _, ending = held.rpartition("_")
    return stem in names and f"_{ending}" in _ENDINGS and bool(weight_hooks(module))


def as_evaluated(module: nn.Module) -> nn.Module:
    """A module whose attributes are the weights that `module` uses in eval mode."""
    if is_parametrized(module):
        # In training, reading a spectral norm would move it a step.
        return clone(module, {}).eval()
    if hooks := weight_hooks(module):
        module = copy.copy(module)
        module.training = False
        if isinstance(module, nn.RNNBase):
            module._flat_weights = list(module._flat_weights)
        for hook in hooks:
            hook(module, ())
    return module


def own_methods(module: nn.Module, twin: type[nn.Module]) -> Iterator[tuple[str, str]]:
    """Each class that `module` has and `twin` has not, with each method of it."""
    for base in own_type(module).__mro__:
        if base not in twin.__mro__:
            for name in sorted(vars(base), key=lambda name: name != "forward"):
                value = vars(base)[name]
                is_method = callable(value) or hasattr(value, "__get__")
                if is_method and name not in _HARMLESS:
                    yield base.__name__, name


def own_behaviour(module: nn.Module, twin: type[nn.Module]) -> str | None:
    """What `module` does that `twin` does not, and that a replacement would lose."""
    if "forward" in vars(module):
        return "its forward was replaced"
    for owner, name in own_methods(module, twin):
        if name == "__call__" or not name.startswith("__"):
            return f"{owner} defines its own {name}"
    return None


def unfit_tensor(module: nn.Module, names: list[str]) -> str | None:
    """Why the tensors called `names` cannot be packed, if they cannot."""
    if any(map(nn.parameter.is_lazy, module.parameters())):
        return "it has not been initialized"
    for name in getattr(module._modules.get("parametrizations"), "keys", tuple)():
        if name not in names:
            return f"its {name} is parametrized"
    for name, held in (module._parameters | module._buffers | module._modules).items():
        if held is None or name == "parametrizations":
            continue
        if not is_source(module, name, names):
            continue
        if type(held) not in (Tensor, nn.Parameter):
            return f"its {name} is a {type(held).__name__}"
        if isinstance(held, Tensor) and held.is_sparse:
            return f"its {name} is sparse"
        if isinstance(held, Tensor) and not held.is_floating_point():
            return f"its {name} is {held.dtype}"
    return None
