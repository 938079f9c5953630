"""Registers what the stable ABI cannot: tags, and the kernels that pass a call on."""

# mypy: allow-untyped-calls

from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import _library, _private
from ._private import DispatchKey

# torch removes what a library registered once nothing refers to that library.
_libraries: list[torch.library.Library] = []


def _library_of(namespace: str) -> Any:
    _libraries.append(torch.library.Library(namespace, "FRAGMENT"))
    return _libraries[-1]


def add_tags(name: str, *tags: str) -> None:
    """Only Python sees these, which is where torch.compile looks."""
    if op := _library.find(name):
        known = (getattr(torch.Tag, tag) for tag in tags if hasattr(torch.Tag, tag))
        _private.set_tags(op, [*op.tags, *known])


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)


def _written(op: Any) -> Any:
    """A function from a call's arguments to the tensors that it writes to."""
    places = [
        (index, argument.name)
        for index, argument in enumerate(_private.schema(op).arguments)
        if argument.alias_info and argument.alias_info.is_write
    ]
    return lambda args, kwargs: [
        *_tensors([args[i] if i < len(args) else kwargs.get(n) for i, n in places])
    ]


def _add_default(op: Any, key: str, kernel: Callable[..., Any]) -> None:
    """It gives way to a kernel that the library registers by hand."""
    if not op.has_kernel_for_dispatch_key(getattr(DispatchKey, key)):
        _library_of(op.namespace).impl(op, kernel, key, with_keyset=True)


def _has_tangent(value: Any) -> bool:
    return _private.is_in_forward_mode() and any(
        map(_private.has_tangent, _tensors(value))
    )


def _no_forward_mode(name: str) -> NotImplementedError:
    return NotImplementedError(f"{name} has no forward-mode derivative")


def _is_differentiable(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _define_no_backward() -> None:
    """torch.compile traces each backward, so the one that fails is an operator."""
    if _library.find("opsmith::no_backward"):
        return

    def fail(grad: Any, size: Any, dtype: Any, device: Any, op: str) -> None:
        raise NotImplementedError(
            f"{op} has no backward. Detach its inputs or call it under "
            "torch.no_grad(); to give it one, set `autograd: none` and use "
            "torch.library.register_autograd"
        )

    def pretend(grad: Any, size: Any, dtype: Any, device: Any, op: str) -> Any:
        return torch.empty(size, dtype=dtype, device="meta")

    library = _library_of("opsmith")
    library.define(
        "no_backward(Tensor grad, SymInt[] size, ScalarType dtype, Device device, "
        "str op) -> Tensor"
    )
    library.impl("no_backward", fail, "CompositeExplicitAutograd")
    library.impl("no_backward", pretend, "Meta")


class _NoBackward(torch.autograd.Function):
    """Gives a tensor that an operator has filled its place in the graph."""

    @staticmethod
    def forward(ctx: Any, filled: torch.Tensor, name: str, *inputs: Any) -> Any:
        ctx.mark_dirty(filled)
        ctx.described = [(each.shape, each.dtype, each.device, name) for each in inputs]
        return filled

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        fail = torch.ops.opsmith.no_backward
        return None, None, *(fail(grad, *each) for each in ctx.described)


def _recorder(op: Any, name: str) -> Callable[..., Any]:
    """The kernel that gives results a backward that raises."""
    _define_no_backward()
    written = _written(op)

    def below(keys: Any, args: Any, kwargs: Any) -> Any:
        with _private.below_autograd():
            return op.redispatch(keys & _private.AFTER_AUTOGRAD, *args, **kwargs)

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        given = [*_tensors([*args, *kwargs.values()])]
        if _has_tangent(given):
            raise _no_forward_mode(name)
        inputs = [tensor for tensor in given if tensor.requires_grad]
        if not inputs or not torch.is_grad_enabled():
            return below(keys, args, kwargs)
        filled = written(args, kwargs)
        for owner in map(_private.base, filled):
            if owner.requires_grad and owner.is_leaf:
                raise RuntimeError(
                    f"{name}: cannot write to a leaf tensor that requires grad, or to "
                    "a view of one"
                )
        result = below(keys, args, kwargs)
        filled += [t for t in _tensors(result) if all(t is not each for each in given)]
        for tensor in filter(_is_differentiable, filled):
            _NoBackward.apply(tensor, name, *inputs)
        return result

    return kernel


def _track(op: Any, name: str, kernel: Callable[..., Any], is_nested: bool) -> None:
    """Registers `kernel` where every call passes, between autograd and the backend."""
    if not is_nested:
        return _add_default(op, "ADInplaceOrView", kernel)
    record = _recorder(op, name)

    def first_recording(keys: Any, *args: Any, **kwargs: Any) -> Any:
        # Nested tensors do not take a call to the Autograd key.
        is_due = not _private.is_excluded(DispatchKey.AutogradFunctionality)
        has_backward = op.has_kernel_for_dispatch_key(DispatchKey.Autograd)
        return (record if is_due and has_backward else kernel)(keys, *args, **kwargs)

    def select_backend(keys: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = [*_tensors([*args, *kwargs.values()])] or [
            torch.empty(0, device="cpu")
        ]
        for tensor in tensors:
            if tensor.is_conj() or tensor.is_neg():
                raise NotImplementedError(
                    f"{name}: torch does not resolve a conjugate or negative view "
                    "inside a nested list"
                )
            keys = keys | _private.keys_of(tensor)
        later = _private.keys_after(DispatchKey.BackendSelect)
        return op.redispatch(keys & later, *args, **kwargs)

    _add_default(op, "ADInplaceOrView", first_recording)
    return _add_default(op, "BackendSelect", select_backend)


def raise_in_backward(name: str, is_nested: bool = False) -> None:
    if (op := _library.find(name)) is None:
        return
    written = _written(op)

    def count_writes(keys: Any, *args: Any, **kwargs: Any) -> Any:
        torch.autograd.graph.increment_version(written(args, kwargs))
        with _private.below_version_counting():
            keys = keys & _private.AFTER_VERSION_COUNTING
            return op.redispatch(keys, *args, **kwargs)

    _add_default(op, "Autograd", _recorder(op, name))
    if is_nested or _private.schema(op).is_mutable:
        _track(op, name, count_writes, is_nested)


def watch_attached(name: str, is_nested: bool = False) -> None:
    """torch.library.register_autograd drops tangents, which then read as zero."""
    if (op := _library.find(name)) is None:
        return
    written, is_mutable = _written(op), _private.schema(op).is_mutable

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        needs_tangent = _has_tangent((*args, *kwargs.values()))
        if is_mutable:
            if needs_tangent:
                raise _no_forward_mode(name)
            torch.autograd.graph.increment_version(written(args, kwargs))
        result = op.redispatch(keys & _private.AFTER_VERSION_COUNTING, *args, **kwargs)
        if (
            needs_tangent
            and any(map(_is_differentiable, _tensors(result)))
            and not _has_tangent(result)
        ):
            raise _no_forward_mode(name)
        return result

    _track(op, name, kernel, is_nested)
