"""No `state_dict` fills the non-persistent buffers of a model on the meta device.

Some of torch's operators take such a buffer beside real tensors, and return garbage.
"""

from typing import Any

from torch import Tensor, nn


def guard_unloaded_buffers(model: nn.Module) -> None:
    for module in model.modules():
        if _unloaded(module) and check not in module._forward_pre_hooks.values():
            module.register_forward_pre_hook(check)


def check(module: nn.Module, args: tuple[Any, ...]) -> None:
    """Pickled models name this function."""
    if names := _unloaded(module):
        beside = *args, *module.parameters()
        if any(isinstance(each, Tensor) and not each.is_meta for each in beside):
            raise RuntimeError(
                f"the buffer {names[0]} of {type(module).__name__} is still on the "
                "meta device, because no state_dict holds it; build the model on the "
                "CPU, or use qops.save and qops.load"
            )


def _unloaded(module: nn.Module) -> list[str]:
    return [
        name
        for name, buffer in module._buffers.items()
        if name in module._non_persistent_buffers_set
        and not name.startswith("_packed_")
        and buffer is not None
        and buffer.is_meta
    ]
