"""Reads a layer of `torch.nn` without changing it."""

import copy

from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

# Forward pre-hooks that only compute a weight.
WEIGHT_HOOKS = BasePruningMethod, SpectralNorm, WeightNorm
# What a subclass may define and still behave as its base does.
_HARMLESS = {"reset_parameters", "extra_repr"}


def own_type(module: nn.Module) -> type[nn.Module]:
    """The type without the subclass that a parametrization injects."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def _weight_hooks(module: nn.Module) -> list[BasePruningMethod]:
    hooks = module._forward_pre_hooks.values()
    return [hook for hook in hooks if isinstance(hook, WEIGHT_HOOKS)]  # type: ignore


def as_evaluated(module: nn.Module) -> nn.Module:
    """A module whose attributes are the weights that `module` uses in eval mode."""
    if is_parametrized(module):
        # In training, reading a spectral norm would move it a step.
        return clone(module, {}).eval()
    if hooks := _weight_hooks(module):
        module = copy.copy(module)
        module.training = False
        if isinstance(module, nn.RNNBase):
            module._flat_weights = list(module._flat_weights)
        for hook in hooks:
            hook(module, ())
    return module


def clone(model: nn.Module, memo: dict[int, object]) -> nn.Module:
    """`deepcopy`, which alone refuses the weights that hooks have computed."""
    for module in model.modules():
        for value in vars(module).values():
            for item in value if type(value) is list else [value]:
                if isinstance(item, Tensor) and not item.is_leaf:
                    memo.setdefault(id(item), item.detach().clone())
    return copy.deepcopy(model, memo)


def own_behaviour(module: nn.Module, twin: type[nn.Module]) -> str | None:
    """What `module` does that `twin` does not, and that a replacement would lose."""
    if "forward" in vars(module):
        return "its forward was replaced"
    for base in own_type(module).__mro__:
        if base in twin.__mro__:
            continue
        added = [
            name
            for name, value in vars(base).items()
            if (callable(value) or hasattr(value, "__get__"))
            and name not in _HARMLESS
            and (name == "__call__" or not name.startswith("__"))
        ]
        if added:
            name = "forward" if "forward" in added else added[0]
            return f"{base.__name__} defines its own {name}"
    return None


def own_state(module: nn.Module, names: list[str]) -> str | None:
    """What `module` holds that is not a plain float tensor called one of `names`."""
    if any(map(nn.parameter.is_lazy, module.parameters())):
        return "it has not been initialized"
    # weight_norm and its kin keep `weight_g`, `weight_orig` and so on.
    stems = tuple(f"{name}_" for name in names) if _weight_hooks(module) else ()
    for name, held in (module._parameters | module._buffers | module._modules).items():
        if held is None or name == "parametrizations":
            continue
        if name not in names and not name.startswith(stems):
            return f"it also holds {name}"
        if type(held) not in (Tensor, nn.Parameter):
            return f"its {name} is a {type(held).__name__}"
        if isinstance(held, Tensor) and (held.is_complex() or held.is_sparse):
            return f"its {name} is {'sparse' if held.is_sparse else held.dtype}"
    return None
