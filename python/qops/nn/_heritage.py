"""What a quantized layer takes over from the float one, apart from its weights."""

import copy
import weakref
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import Any

from torch import nn

from . import _float_layer

Copier = Callable[[Any], Any]

_STORES = "_parameters", "_buffers", "_modules"
_HOOKS = (
    "_forward_hooks",
    "_forward_hooks_always_called",
    "_forward_hooks_with_kwargs",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_state_dict_hooks",
    "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)
# What describes the old layer's weights, and would be false of the new one.
_STALE = "_all_weights", "_compiled_call_impl", "_flat_weight"


def share_state(new: nn.Module, old: nn.Module, packed: Collection[str]) -> None:
    """The parameters, buffers and submodules that did not go into `packed`."""
    for store in _STORES:
        for name, value in vars(old)[store].items():
            if not _float_layer.is_source(old, name, packed):
                vars(new).pop(name, None)
                vars(new)[store][name] = value
    new._non_persistent_buffers_set |= old._non_persistent_buffers_set


def unshare_state(new: nn.Module, copied: Copier) -> None:
    for store in _STORES:
        held = vars(new)[store]
        for name, value in held.items():
            if name != "_like" and not name.startswith("_packed_"):
                held[name] = copied(value)


def share_attributes(new: nn.Module, old: nn.Module, layer: type) -> list[str]:
    """Those that the model's code has put on `old`. `new` is an instance of `layer`."""
    taken = {*vars(new), *vars(new)["_shown"], "qconfig"}
    names = [
        name
        for name in vars(old)
        if name not in taken
        and not name.startswith(_STALE)
        and not hasattr(layer, name)
    ]
    vars(new).update({name: vars(old)[name] for name in names})
    return names


def move_hooks(new: nn.Module, old: nn.Module, copied: Copier) -> None:
    for name in _HOOKS:
        hooks = vars(old)[name]
        kept = {k: h for k, h in hooks.items() if not _float_layer.is_weight_hook(h)}
        # In place, sharing the dict lets a hook's handle still remove it.
        hooks = hooks if len(kept) == len(hooks) else OrderedDict(kept)
        if not vars(new)[name]:
            vars(new)[name] = copied(hooks)
        else:
            vars(new)[name].update(copied(hooks))


def lend_hooks(new: nn.Module, old: nn.Module) -> None:
    """Gives `new` the same hooks, in dicts of its own."""
    move_hooks(new, old, copy.copy)
    # torch binds these to their module.
    for key, hook in new._load_state_dict_pre_hooks.items():
        if getattr(hook, "with_module", False):
            rebound: Any = copy.copy(hook)
            rebound.module = weakref.ref(new)
            new._load_state_dict_pre_hooks[key] = rebound


def drop_hooks(module: nn.Module) -> None:
    """Those that `move_hooks` takes."""
    for name in _HOOKS:
        hooks = vars(module)[name]
        for key in [k for k, h in hooks.items() if not _float_layer.is_weight_hook(h)]:
            del hooks[key]
