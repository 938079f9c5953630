"""What `meta:` rules are rendered into. Symbolic sizes stay symbolic."""

# mypy: allow-untyped-calls

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import _private

ERRORS = (RuntimeError, ValueError, TypeError, IndexError, NotImplementedError)

copy = list
check = _private.check
suggest_memory_format = _private.suggest_memory_format


def _short_circuit(stops_at: bool, first: Any, second: Callable[[], Any]) -> Any:
    if isinstance(first, bool):
        return first if first == stops_at else second()
    # It is guarded on only if the second fails, which Python might never have reached.
    try:
        return first | second() if stops_at else first & second()
    except (*ERRORS, ZeroDivisionError):
        if bool(first) != stops_at:
            raise
        return stops_at


both = functools.partial(_short_circuit, False)
either = functools.partial(_short_circuit, True)


def _fold(stops_at: bool, items: list[Any], test: Any = lambda item: item) -> Any:
    result = not stops_at
    for item in items:
        result = _short_circuit(stops_at, result, functools.partial(test, item))
    return result


all_of = functools.partial(_fold, False)
any_of = functools.partial(_fold, True)


def equal(a: Any, b: Any) -> Any:
    if isinstance(a, list):
        return len(a) == len(b) and all_of([*map(equal, a, b)])
    is_symbolic_truth = torch.SymBool in (type(a), type(b))
    return bool(a) == bool(b) if is_symbolic_truth else a == b


def not_equal(a: Any, b: Any) -> Any:
    return torch.sym_not(equal(a, b))


def contains(items: list[Any], wanted: Any) -> Any:
    return any_of(items, lambda item: equal(item, wanted))


def power(base: Any, exponent: Any) -> Any:
    if not isinstance(exponent, int | torch.SymInt):
        return float(base) ** float(exponent)
    if int(exponent) < 0:
        raise ValueError("an integer to a negative power is not an integer")
    return base ** int(exponent)


def _extreme(pick: Callable[[Any, Any], Any], items: list[Any]) -> Any:
    if not items:
        raise ValueError("an empty sequence has no minimum or maximum")
    return functools.reduce(pick, items)


min_of = functools.partial(_extreme, torch.sym_min)
max_of = functools.partial(_extreme, torch.sym_max)


def unpack(items: list[Any], count: int) -> list[Any]:
    if len(items) != count:
        raise ValueError(f"expected {count} values to unpack, found {len(items)}")
    return items


def unpack_at_least(items: list[Any], count: int) -> list[Any]:
    if len(items) < count:
        raise ValueError(
            f"expected at least {count} values to unpack, found {len(items)}"
        )
    return items


def tuple_text(items: list[Any] | None) -> str:
    return str(None if items is None else tuple(items))


def empty(sizes: list[Any], dtype: Any, device: Any, format: Any) -> torch.Tensor:
    return torch.empty(sizes, dtype=dtype, device=device, memory_format=format)


def empty_strided(
    sizes: list[Any], strides: list[Any], dtype: Any, device: Any
) -> torch.Tensor:
    return torch.empty_strided(sizes, strides, dtype=dtype, device=device)


def empty_like(
    like: torch.Tensor, dtype: Any, device: Any, format: Any
) -> torch.Tensor:
    if format == torch.preserve_format and not _private.is_surely_dense(like):
        format = suggest_memory_format(like)
    return torch.empty_like(like, dtype=dtype, device=device, memory_format=format)


def empty_broadcast(tensors: list[torch.Tensor]) -> torch.Tensor:
    leader = max(tensors, key=torch.Tensor.dim)
    if len(tensors) == 1:
        return empty_like(leader, leader.dtype, leader.device, torch.preserve_format)
    sizes = list(torch.broadcast_shapes(*(tensor.shape for tensor in tensors)))
    return empty(sizes, leader.dtype, leader.device, suggest_memory_format(leader))


def new_dynamic_size(_: torch.Tensor, low: Any, high: Any) -> Any:
    # A bound that is itself symbolic would be specialised, so it is only asserted.
    size = torch.library.get_ctx().new_dynamic_size(
        min=low if isinstance(low, int) else 0,
        max=high if isinstance(high, int) and high < 2**63 - 1 else None,
    )
    check(size >= low)
    check(size <= high)
    return size
