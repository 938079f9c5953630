"""Registers what the stable ABI cannot: tags, and the kernels that pass a call on."""

# mypy: allow-untyped-calls

from collections.abc import Iterator
from typing import Any

import torch

from . import _library

# torch removes what a library registered once nothing refers to that library.
_libraries: list[torch.library.Library] = []


def _library_of(namespace: str) -> Any:
    _libraries.append(torch.library.Library(namespace, "FRAGMENT"))
    return _libraries[-1]


def add_tags(name: str, *tags: str) -> None:
    """Only Python sees these, which is where torch.compile looks."""
    if op := _library.find(name):
        known = (getattr(torch.Tag, tag) for tag in tags if hasattr(torch.Tag, tag))
        op._tags = [*op.tags, *known]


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
        for index, argument in enumerate(op._schema.arguments)
        if argument.alias_info and argument.alias_info.is_write
    ]
    return lambda args, kwargs: [
        *_tensors([args[i] if i < len(args) else kwargs.get(n) for i, n in places])
    ]


def bump_versions(name: str) -> None:
    if (op := _library.find(name)) is None:
        return
    written = _written(op)

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        torch.autograd.graph.increment_version(written(args, kwargs))
        with torch._C._AutoDispatchBelowADInplaceOrView():
            keys = keys & torch._C._after_ADInplaceOrView_keyset
            return op.redispatch(keys, *args, **kwargs)

    _library_of(op.namespace).impl(op, kernel, "ADInplaceOrView", with_keyset=True)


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


def raise_in_backward(name: str) -> None:
    if (op := _library.find(name)) is None:
        return
    _define_no_backward()
    written = _written(op)

    def below(keys: Any, args: Any, kwargs: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(
                keys & torch._C._after_autograd_keyset, *args, **kwargs
            )

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        if not torch.is_grad_enabled() or not torch._C._any_requires_grad(
            *args, **kwargs
        ):
            return below(keys, args, kwargs)
        given, filled = [*_tensors([*args, *kwargs.values()])], written(args, kwargs)
        for tensor in filled:
            owner = tensor if tensor._base is None else tensor._base
            if owner.requires_grad and owner.is_leaf:
                raise RuntimeError(
                    f"{name}: cannot write to a leaf tensor that requires grad, or to "
                    "a view of one"
                )
        inputs = [tensor for tensor in given if tensor.requires_grad]
        result = below(keys, args, kwargs)
        filled += [t for t in _tensors(result) if all(t is not each for each in given)]
        for tensor in filled:
            if tensor.is_floating_point() or tensor.is_complex():
                _NoBackward.apply(tensor, name, *inputs)
        return result

    _library_of(op.namespace).impl(op, kernel, "Autograd", with_keyset=True)
