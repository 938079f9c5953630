"""What a model refers to apart from its submodules: in lists, closures and the like."""

import gc
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import partial
from types import CellType, FrameType, FunctionType, MethodType, ModuleType

import torch
from torch import Tensor, nn

# Through these the whole program can be reached, or nothing of interest.
_DEAD_ENDS = type, ModuleType, FrameType, Tensor
_REGISTERED = "_modules", "_parameters", "_buffers", "_flat_weight"
_PLAIN = list, tuple, dict, set, partial, CellType, FunctionType, MethodType


def memory(value: object) -> Hashable:
    """Equal for tensors that are views of one storage; for anything else, its id."""
    if type(value) in (Tensor, nn.Parameter) and isinstance(value, Tensor):
        has_storage = value.layout == torch.strided
        return ("storage", value.untyped_storage()._cdata) if has_storage else id(value)
    return id(value)


class Reach:
    """All that the modules' plain attributes lead to."""

    def __init__(self, model: nn.Module, is_for_copying: bool = False) -> None:
        # The objects are kept so that nothing else can take their ids.
        self.objects: dict[int, object] = {}
        self._referrers: dict[int, list[int]] = defaultdict(list)
        self._modules = {id(module) for module in model.modules()}
        self._is_for_copying = is_for_copying
        attributes: list[object] = []
        hooks: list[object] = []
        for module in model.modules():
            for name, value in vars(module).items():
                if not name.startswith(_REGISTERED):
                    is_hook = name.startswith("_") and name.endswith("_hooks")
                    (hooks if is_hook else attributes).append(value)
        self._walk(attributes, through_objects=True)
        # A hook tends to report to an object of the caller's, which a copy must share.
        self._walk(hooks, through_objects=not is_for_copying)

    def leading_to(self, targets: Iterable[int]) -> set[int]:
        """The ids of those objects, and of all from which one can be reached."""
        pending, found = list(targets), set()
        while pending:
            if (key := pending.pop()) not in found:
                found.add(key)
                pending += self._referrers.get(key, ())
        return found

    def _walk(self, pending: list[object], through_objects: bool) -> None:
        while pending:
            if id(value := pending.pop()) in self.objects:
                continue
            self.objects[id(value)] = value
            if through_objects or issubclass(type(value), _PLAIN):
                for referent in self._referents(value):
                    self._referrers[id(referent)].append(id(value))
                    pending.append(referent)

    def _referents(self, value: object) -> list[object]:
        kind = type(value)
        if id(value) in self._modules or issubclass(kind, _DEAD_ENDS):
            return []
        if type(value) is FunctionType:
            return [value.__closure__, value.__defaults__, value.__kwdefaults__]
        # Generators, iterators and their like cannot be copied.
        is_opaque = kind.__module__ == "builtins" and not issubclass(kind, _PLAIN)
        if self._is_for_copying and is_opaque:
            return []
        if issubclass(kind, weakref.ref):
            return [value()]  # type: ignore[operator]
        return gc.get_referents(value)
