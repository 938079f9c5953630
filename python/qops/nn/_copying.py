"""Deep copies of models, including what `deepcopy` refuses or leaves shared."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def clone(model: nn.Module, memo: dict[int, Any]) -> nn.Module:
    """`memo` gives, by id, the objects that need no copy and what stands for them."""
    result: nn.Module = copier(model, memo)(model)
    return result


def copier(model: nn.Module, memo: dict[int, Any]) -> Callable[[Any], Any]:
    """A function that copies `model` or any part of it, each part once."""
    modules = {id(module) for module in model.modules()}
    # `deepcopy` shares functions, and one that has captured a module would go on
    # calling the original. Such a function is copied, and later given the new module.
    pending = [
        function
        for function in _functions([vars(m) for m in model.modules()], set())
        if _holds(_captured(function), modules)
    ]
    for function in pending:
        memo[id(function)] = _duplicate(function, modules)

    def follow(value: Any) -> Any:
        return copy.deepcopy(value, memo) if _holds(value, modules) else value

    def copied(value: Any) -> Any:
        with _Detaching():
            result = copy.deepcopy(value, memo)
            while pending:
                _redirect(memo[id(pending.pop())], follow)
        return result

    return copied


class _Detaching(TorchFunctionMode):
    """Copies the values of a tensor that is not a leaf, wherever it is kept."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def _functions(value: Any, seen: set[int]) -> Iterator[FunctionType]:
    if not isinstance(value, FunctionType | partial | dict | list | tuple | set):
        return
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, FunctionType):
        yield value
    elif isinstance(value, partial):
        yield from _functions(value.func, seen)
    else:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _functions(item, seen)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned.
        return None


def _holds(value: object, modules: set[int], depth: int = 3) -> bool:
    """Whether it is one of the modules, or a container or a method that has one."""
    if isinstance(value, MethodType):
        return id(value.__self__) in modules
    if depth and isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(_holds(item, modules, depth - 1) for item in items)
    return id(value) in modules


def _captured(function: FunctionType) -> list[object]:
    return [
        *map(_contents, function.__closure__ or ()),
        *(function.__defaults__ or ()),
        *(function.__kwdefaults__ or {}).values(),
    ]


def _duplicate(old: FunctionType, modules: set[int]) -> FunctionType:
    """It shares all its variables with `old`, except those that hold a module."""
    closure = tuple(
        CellType(cell.cell_contents) if _holds(_contents(cell), modules) else cell
        for cell in old.__closure__ or ()
    )
    new = FunctionType(
        old.__code__, old.__globals__, old.__name__, old.__defaults__, closure
    )
    new.__kwdefaults__ = old.__kwdefaults__
    vars(new).update(vars(old))
    return new


def _redirect(function: FunctionType, follow: Callable[[Any], Any]) -> None:
    for cell in function.__closure__ or ():
        if (value := _contents(cell)) is not None:
            cell.cell_contents = follow(value)
    if function.__defaults__:
        function.__defaults__ = tuple(map(follow, function.__defaults__))
    if keywords := function.__kwdefaults__:
        function.__kwdefaults__ = {key: follow(v) for key, v in keywords.items()}
