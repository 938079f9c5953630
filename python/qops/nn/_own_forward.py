"""Layers that keep the float layer's class, and so its `forward` and other methods."""

from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from . import _float_layer, _trial
from ._embedding import Embedding
from ._layer import Layer, Shape
from ._linear import Linear
from ._mixing import blank
from ._operand import operand

# What their class may define although ours has it too.
_MAY_DEFINE = {
    "forward",
    "from_float",
    "from_pretrained",
    "__call__",
    "__dict__",
    "__init__",
    "__repr__",
    "__str__",
    "__weakref__",
}


class _KeepsClass(Layer):
    @classmethod
    def _blank(cls, module: nn.Module) -> Self:
        return blank(type(module), cls)  # type: ignore[no-any-return]

    @classmethod
    def _obstacle(cls, module: nn.Module, is_vouched_for: bool = False) -> str | None:
        if "forward" in vars(module):
            return "its forward was replaced"
        if unfit := _float_layer.unfit_tensor(module, ["weight"]):
            return unfit
        held = module._parameters | module._buffers
        if _float_layer.computes_weights(module) or held.get("weight") is None:
            return "its weight is computed, and it has methods of its own"
        ours = {*dir(cls), "weight", "_like"} - _MAY_DEFINE
        for owner, name in _float_layer.own_methods(module, cls._twin):
            if name in ours:
                return f"{owner} defines its own {name}"
        added = ours - {*dir(nn.Module), "weight"}
        if taken := [n for n in dir(module) if n in added and not n.startswith("__")]:
            return f"it has its own {taken[0]}"
        return _trial.obstacle(cls, module)


class OwnLinear(_KeepsClass, Linear):
    """Their `forward` decides what becomes of the bias, so that stays in float."""

    @classmethod
    def _names(cls, like: Any) -> dict[str, str | None]:
        return {"weight": None}

    def _install(self, like: nn.Module, *args: Any) -> None:
        super()._install(like, *args)
        for option, size in zip(
            ("out_features", "in_features"), self._held["weight"][1], strict=True
        ):
            if not hasattr(like, option):
                setattr(self, option, size)

    def _tensor(self, name: str) -> Tensor:
        return operand(self, False, self._like.dtype)

    def extra_repr(self) -> str:
        rows, columns = self._held["weight"][1]
        return f"in_features={columns}, out_features={rows}, dtype={self.weight_dtype}"


class TransposedLinear(OwnLinear):
    """For a weight of shape `(in_features, out_features)`."""

    _arrangement: ClassVar = "transposed"

    @classmethod
    def _arrange(cls, like: Any, name: str, tensor: Tensor) -> dict[str, Tensor]:
        return {name: tensor.T}

    def _show(self) -> dict[str, Shape]:
        return {"weight": self._held["weight"][1][::-1]}

    def _tensor(self, name: str) -> Tensor:
        return operand(self, True, self._like.dtype)


class OwnEmbedding(_KeepsClass, Embedding):
    pass


KEEPERS: dict[type[Layer], type[Layer]] = {Linear: OwnLinear, Embedding: OwnEmbedding}


def linear_in_disguise(module: nn.Module) -> type[Layer] | None:
    """The layer for a module that holds a matrix and multiplies its input by it."""
    weight = module._parameters.get("weight")
    if weight is None or type(module).__module__.startswith("torch."):
        return None
    held = {*module._parameters, *module._buffers, *module._modules}
    if not held <= {"weight", "bias"} or torch.nn.parameter.is_lazy(weight):
        return None
    layers = (TransposedLinear, OwnLinear) if weight.dim() == 2 else ()
    return next((layer for layer in layers if not layer._obstacle(module)), None)
