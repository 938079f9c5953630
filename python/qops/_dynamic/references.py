"""What a model refers to apart from its submodules: in lists, closures and the like."""

import gc
import weakref
from types import FrameType, FunctionType, ModuleType

from torch import Tensor, nn

# Through these the whole program can be reached, or nothing of interest.
_DEAD_ENDS = type, ModuleType, FrameType, Tensor
_REGISTERED = "_modules", "_parameters", "_buffers", "_flat_weight"


def swap(
    model: nn.Module, pairs: list[tuple[nn.Module, nn.Module]], referred: set[int]
) -> list[nn.Module]:
    """Puts each new layer in the old one's place, and returns what is there now.

    An old layer is left as it is, for whoever else holds it, if the model has it only
    as a submodule. If a list, a closure or the like has it too, or it is the model,
    the object itself becomes the new layer.
    """
    referred = referred | {id(model)}
    parents = [*model.modules(), *(new for _, new in pairs)]
    placed = {id(old): old if id(old) in referred else new for old, new in pairs}
    for old, new in pairs:
        if id(old) in referred:
            old.__class__, old.__dict__ = type(new), new.__dict__
    for parent in parents:
        for name, child in parent._modules.items():
            parent._modules[name] = placed.get(id(child), child)
    return list(placed.values())


def referred_to(model: nn.Module) -> dict[int, object]:
    """All that can be reached from the modules' plain attributes, by id."""
    modules = {id(module): module for module in model.modules()}
    pending: list[object] = [
        value
        for module in modules.values()
        for name, value in vars(module).items()
        if not name.startswith(_REGISTERED)
    ]
    # The objects are kept so that nothing else can take their ids.
    seen: dict[int, object] = {}
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, FunctionType):
            pending += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        elif isinstance(value, weakref.ref):
            pending.append(value())
        elif id(value) not in modules and not issubclass(type(value), _DEAD_ENDS):
            pending += gc.get_referents(value)
    return seen
