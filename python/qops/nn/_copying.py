"""Deep copies of models, including what `deepcopy` refuses or leaves shared."""

import copy
import weakref
from collections.abc import Callable
from functools import lru_cache
from types import CellType, FunctionType, MethodType
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ._reach import Reach, memory

_CACHED: Any = type(lru_cache(id))


def clone(model: nn.Module, memo: dict[int, Any]) -> nn.Module:
    """`memo` gives, by id, the objects that need no copy and what stands for them."""
    result: nn.Module = copier(model, memo)(model)
    return result


def copier(model: nn.Module, memo: dict[int, Any]) -> Callable[[Any], Any]:
    """A function that copies `model` or any part of it, each part once."""
    reach = Reach(model, is_for_copying=True)
    owned = set(map(memory, (*model.modules(), *model.parameters(), *model.buffers())))
    parts = {key: each for key, each in reach.objects.items() if memory(each) in owned}
    _keep_views(model, set(map(memory, parts.values())), memo)
    # `deepcopy` shares functions, and one that has captured a part of the model would
    # go on using the original. Such a function is copied, and later given the new part.
    holders = {key: reach.objects[key] for key in reach.leading_to(parts)}
    functions = [each for each in holders.values() if type(each) is FunctionType]
    memo |= {key: CellType() for key, each in holders.items() if type(each) is CellType}
    memo |= {id(function): _duplicate(function, memo) for function in functions}

    def copied(value: Any) -> Any:
        with _Detaching():
            result = copy.deepcopy(value, memo)
            if holders:
                # Of what only functions hold, just the ways to the model are copied.
                shared = reach.objects.keys() - holders.keys() - memo.keys()
                memo.update({key: reach.objects[key] for key in shared})
                _redirect(holders, memo)
                _rebuild_attributes(model, holders, memo)
                for key in shared:
                    del memo[key]
                holders.clear()
        return result

    return copied


class _Detaching(TorchFunctionMode):
    """Copies the values of a tensor that is not a leaf, wherever it is kept."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return copy.deepcopy(args[0].detach(), args[1])
        return func(*args, **(kwargs or {}))


def _keep_views(model: nn.Module, viewed: set[Any], memo: dict[int, Any]) -> None:
    """`deepcopy` keeps the views of a plain tensor views, but not a parameter's."""
    for old in model.parameters():
        if type(old) is nn.Parameter and memory(old) in viewed and id(old) not in memo:
            values = copy.deepcopy(old.data, memo)
            memo[id(old)] = nn.Parameter(values, old.requires_grad)


def _duplicate(old: FunctionType, memo: dict[int, Any]) -> FunctionType:
    """It shares all its variables with `old`, except those that `memo` replaces."""
    closure = tuple(memo.get(id(cell), cell) for cell in old.__closure__ or ())
    new = FunctionType(old.__code__, old.__globals__, old.__name__, None, closure)
    vars(new).update(vars(old))
    return new


def _redirect(holders: dict[int, Any], memo: dict[int, Any]) -> None:
    for key, old in holders.items():
        if type(old) is CellType:
            memo[key].cell_contents = copy.deepcopy(old.cell_contents, memo)
        elif type(old) is FunctionType:
            memo[key].__defaults__ = copy.deepcopy(old.__defaults__, memo)
            memo[key].__kwdefaults__ = copy.deepcopy(old.__kwdefaults__, memo)


def _rebuild_attributes(
    model: nn.Module, holders: dict[int, Any], memo: dict[int, Any]
) -> None:
    """Those that `deepcopy` shares although they lead to the original model."""
    for module in model.modules():
        attributes = vars(memo[id(module)]) if id(module) in memo else {}
        for name, value in attributes.items():
            if type(value) is MethodType and id(value.__func__) in holders:
                function = copy.deepcopy(value.__func__, memo)
                attributes[name] = MethodType(function, value.__self__)
            elif type(value) is weakref.ref and id(value) in holders:
                attributes[name] = weakref.ref(memo.get(id(value()), value()))
            elif type(value) is _CACHED and id(value) in holders:
                function = copy.deepcopy(value.__wrapped__, memo)
                attributes[name] = lru_cache(**value.cache_parameters())(function)
