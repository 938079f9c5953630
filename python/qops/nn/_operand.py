"""The `weight` of a layer that keeps its own `forward`.

A product with it runs on the packed weight. Any other use gets its values.
"""

import operator
from typing import Any

import torch
from torch import Tensor, nn

from ._read_only import ALIASES, NEED_NO_VALUES, ReadOnly

_TENSOR: Any = Tensor
_MATMULS = (
    operator.matmul,
    torch.matmul,
    Tensor.matmul,
    Tensor.__matmul__,
    torch.mm,
    Tensor.mm,
)
_ADDMMS = torch.addmm, Tensor.addmm
_FLIPS = _TENSOR.T.__get__, _TENSOR.mT.__get__, Tensor.t, torch.t
_SWAPS = Tensor.transpose, torch.transpose
_CASTS = (
    Tensor.to,
    Tensor.type_as,
    Tensor.type,
    Tensor.float,
    Tensor.half,
    Tensor.bfloat16,
    Tensor.double,
    Tensor.contiguous,
)


def operand(layer: Any, is_transposed: bool, dtype: torch.dtype) -> Tensor:
    """The layer's `(out_features, in_features)` matrix, or its transpose."""
    rows, columns = layer._held["weight"][1]
    shape = (columns, rows) if is_transposed else (rows, columns)
    device = layer._like.device
    tensor: Any
    if torch.compiler.is_dynamo_compiling():
        # No operation gets this element, since `_Traced` passes on the true values.
        element = torch.full((), torch.nan, dtype=dtype, device=device)
        tensor = element.expand(shape).as_subclass(_Traced)
    else:

        def compute() -> Tensor:
            return _values(layer, is_transposed, dtype)

        tensor = _Eager("weight", compute, shape, dtype, device)
        tensor._is_param = True
    tensor.layer, tensor.is_transposed = layer, is_transposed
    return tensor  # type: ignore[no-any-return]


def _values(layer: Any, is_transposed: bool, dtype: torch.dtype) -> Tensor:
    matrix: Tensor = layer._values("weight").to(dtype)
    return matrix.T.contiguous() if is_transposed else matrix


class _Eager(ReadOnly):
    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = _without_values(cls, func, args, kwargs or {})
        if result is None:
            return super().__torch_function__(func, types, args, kwargs)
        return result


class _Traced(Tensor):
    """Dynamo follows a plain subclass, but cannot make a `ReadOnly`."""

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in NEED_NO_VALUES:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        result = _without_values(cls, func, args, kwargs)
        if result is None:
            return func(*_filled(args), **{k: _filled(v) for k, v in kwargs.items()})
        return result


def _filled(tree: Any) -> Any:
    if isinstance(tree, list | tuple):
        return type(tree)([_filled(item) for item in tree])
    weight: Any = tree
    if isinstance(tree, _Traced):
        return _values(weight.layer, weight.is_transposed, weight.dtype)
    return tree


def _without_values(kind: type, func: Any, args: Any, kwargs: Any) -> Tensor | None:
    """The result of `func`, if the packed weight can give it."""
    if func is nn.functional.linear:
        given = dict(zip(("input", "weight", "bias"), args, strict=False)) | kwargs
        return _product(kind, given["input"], given["weight"], given.get("bias"), False)
    if func in _MATMULS and len(args) == 2 and not kwargs:
        return _product(kind, args[0], args[1], None, True)
    if func in _ADDMMS and len(args) == 3 and not kwargs:
        return _product(kind, args[1], args[2], args[0], True)
    if not args or not isinstance(args[0], kind):
        return None
    weight: Any = args[0]
    is_swap = func in _SWAPS and len(args) == 3 and args[1] % 2 != args[2] % 2
    if is_swap or func in _FLIPS:
        return operand(weight.layer, not weight.is_transposed, weight.dtype)
    if func in ALIASES:
        return operand(weight.layer, weight.is_transposed, weight.dtype)
    if func in _CASTS and not kwargs.get("copy"):
        empty = torch.empty(0, 0, dtype=weight.dtype, device=weight.device)
        cast = func(empty, *args[1:], **kwargs)
        is_float = isinstance(cast, Tensor) and cast.is_floating_point()
        if is_float and cast.device == weight.device:
            return operand(weight.layer, weight.is_transposed, cast.dtype)
    return None


def _product(
    kind: type, input: Any, weight: Any, addend: Any, needs_transposed: bool
) -> Tensor | None:
    operand: Any = weight
    if not isinstance(weight, kind) or operand.is_transposed != needs_transposed:
        return None
    if isinstance(input, kind) or isinstance(addend, kind):
        return None
    return operand.layer._linear(input, addend)  # type: ignore[no-any-return]
