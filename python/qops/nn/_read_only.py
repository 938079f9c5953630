"""What `layer.weight` is: a tensor that has no memory until its values are used."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import torch
from torch import Tensor

_PROPERTIES = (
    "dtype device shape ndim layout requires_grad grad grad_fn is_leaf itemsize "
    "is_cpu is_cuda is_meta is_nested is_quantized is_sparse"
)
_METHODS = "size dim numel nelement element_size is_floating_point is_complex __len__"
NEED_NO_VALUES = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(getattr(Tensor, name) for name in _METHODS.split()),
}
_DATA: Any = Tensor.data
ALIASES = _DATA.__get__, Tensor.detach, torch.detach
_FACTORIES = Tensor.new_zeros, Tensor.new_ones, Tensor.new_empty, Tensor.new_full
# Writes that torch does not count, and ways to memory that would not be guarded.
_REFUSED = {
    _DATA.__set__,
    Tensor.apply_,
    Tensor.map_,
    Tensor.map2_,
    Tensor.__dlpack__,
    Tensor.storage,
    Tensor.untyped_storage,
}


class ReadOnly(Tensor):
    """Computes its values at each use, and refuses a write, which would be lost.

    So does every view of it.
    """

    _label: str
    _compute: Callable[[], Tensor]

    def __new__(
        cls,
        label: str,
        compute: Callable[[], Tensor],
        shape: Sequence[int],
        dtype: torch.dtype,
        device: torch.device,
    ) -> Self:
        self: Self = cls._make_wrapper_subclass(cls, shape, dtype=dtype, device=device)
        self._label, self._compute = label, compute
        return self

    def __init__(self, *_: object) -> None:
        pass

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in NEED_NO_VALUES:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        if args and isinstance(first := args[0], ReadOnly):
            if func in ALIASES:
                return _like(first, first._label, first._compute)
            if func in _REFUSED:
                raise refusal(first._label)
            if func in _FACTORIES:
                args = torch.empty(0, dtype=first.dtype, device=first.device), *args[1:]
        call: Any = _call_on_values
        # Compiled, it would miscount writes. Importing Dynamo only for this is slow.
        if "torch._dynamo" in sys.modules:
            call = torch.compiler.disable(call)  # type: ignore[no-untyped-call]
        return call(func, args, kwargs)

    # Only callers that go around __torch_function__ arrive here.
    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        for index, formal in enumerate(func._schema.arguments):
            if formal.alias_info and formal.alias_info.is_write:
                given = args[index] if index < len(args) else kwargs.get(formal.name)
                for tensor in given if isinstance(given, list | tuple) else [given]:
                    if isinstance(tensor, ReadOnly):
                        raise refusal(tensor._label)
        return _call_on_values(func, args, kwargs)


def refusal(label: str) -> RuntimeError:
    return RuntimeError(
        f"{label} of a quantized layer cannot be changed; change the float layer and "
        "convert it again, or use load_state_dict. clone() gives a copy to write to"
    )


def _like(tensor: Tensor, label: str, compute: Callable[[], Tensor]) -> ReadOnly:
    return ReadOnly(label, compute, tensor.shape, tensor.dtype, tensor.device)


# A tensor's label, its values, and their version before the call.
_Computed = list[tuple[str, Tensor, int]]


def _values(tree: Any, computed: _Computed) -> Any:
    if isinstance(tree, ReadOnly):
        # An inference tensor would not count the writes to it.
        with torch.inference_mode(False):
            value = tree._compute()
        computed.append((tree._label, value, value._version))
        return value
    if type(tree) in (list, tuple):
        return type(tree)(_values(item, computed) for item in tree)
    if type(tree) is dict:
        return {key: _values(item, computed) for key, item in tree.items()}
    return tree


def _call_on_values(func: Any, args: Any, kwargs: Any) -> Any:
    computed: _Computed = []
    result = func(*_values(args, computed), **_values(kwargs, computed))
    for label, value, version in computed:
        if value._version != version or value.requires_grad:
            raise refusal(label)
    return result if func is Tensor.__reduce_ex__ else _guarded(result, computed)


def _guarded(result: Any, computed: _Computed) -> Any:
    """`result`, with all that is a view of the computed values made read-only."""
    if type(result) in (list, tuple):
        return type(result)(_guarded(item, computed) for item in result)
    if isinstance(result, Iterator):
        return (_guarded(item, computed) for item in result)
    # A NumPy array keeps the tensor whose memory it uses in `base`.
    is_array = hasattr(result, "__array_interface__")
    tensor = getattr(result, "base", None) if is_array else result
    if type(tensor) is not Tensor or tensor.layout != torch.strided:
        return result
    for label, value, _ in computed:
        if tensor.untyped_storage()._cdata == value.untyped_storage()._cdata:
            if not is_array:
                return _like(tensor, label, lambda: tensor)
            result.flags.writeable = False
    return result
