"""What `layer.weight` is: a tensor that has no memory until its values are used."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor

_PROPERTIES = (
    "dtype device shape ndim layout requires_grad grad grad_fn is_leaf itemsize "
    "is_cpu is_cuda is_meta is_nested is_quantized is_sparse"
)
_METHODS = "size dim numel nelement element_size is_floating_point is_complex __len__"
_NEED_NO_VALUES = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(getattr(Tensor, name) for name in _METHODS.split()),
}
_DATA: Any = Tensor.data
_ALIASES = _DATA.__get__, Tensor.detach, torch.detach
_FACTORIES = Tensor.new_zeros, Tensor.new_ones, Tensor.new_empty, Tensor.new_full


class ReadOnly(Tensor):
    """Computes its values at each use, and refuses a write, which would be lost."""

    _label: str
    _compute: Callable[[], Tensor]

    def __new__(
        cls,
        label: str,
        compute: Callable[[], Tensor],
        shape: Sequence[int],
        like: Tensor,
    ) -> Self:
        self: Self = cls._make_wrapper_subclass(
            cls, shape, dtype=like.dtype, device=like.device
        )
        self._label, self._compute = label, compute
        return self

    def __init__(self, *_: object) -> None:
        pass

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _NEED_NO_VALUES:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        if args and isinstance(first := args[0], ReadOnly):
            if func in _ALIASES:
                return ReadOnly(first._label, first._compute, first.shape, first)
            if func == _DATA.__set__:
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
        if func._schema.is_mutable and isinstance(args[0], ReadOnly):
            raise refusal(args[0]._label)
        return func(*_values(args, []), **_values(kwargs or {}, []))


def refusal(label: str) -> RuntimeError:
    return RuntimeError(
        f"{label} of a quantized layer cannot be changed; change the float layer and "
        "convert it again, or use load_state_dict"
    )


def _values(tree: Any, computed: list[tuple[str, Tensor, int]]) -> Any:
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
    computed: list[tuple[str, Tensor, int]] = []
    result = func(*_values(args, computed), **_values(kwargs, computed))
    for label, value, version in computed:
        if value._version != version:
            raise refusal(label)
    base = result._base if type(result) is Tensor else None
    for label, value, _ in computed:
        if base is not None and (base is value or base is value._base):
            return ReadOnly(label, lambda: result, result.shape, result)
    return result
