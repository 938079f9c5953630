"""Packs float weights, so that those which are tied stay one tensor."""

from collections.abc import Hashable

import torch
from torch import Tensor, nn

from ._forms import Weight
from ._scheme import Scheme


def identity(tensor: Tensor | None) -> Hashable:
    """Equal for tensors that are tied: the same elements of the same memory."""
    if tensor is None:
        return None
    if type(tensor) not in (Tensor, nn.Parameter) or tensor.layout != torch.strided:
        return id(tensor)
    return tensor.data_ptr() or id(tensor), tensor.dtype, tensor.shape, tensor.stride()


class Packer:
    """Packs each weight once, however many layers share it."""

    def __init__(self, biases_apart: frozenset[Hashable] = frozenset()) -> None:
        # The weights whose layers do not all have the same bias.
        self._biases_apart = biases_apart
        # The sources are kept so that nothing else can take their identity.
        self._done: dict[Hashable, tuple[Tensor, Tensor, Tensor | None]] = {}

    def pack(
        self, weight: Tensor, bias: Tensor | None, scheme: Scheme, can_add_bias: bool
    ) -> Weight:
        if weight.device.type not in ("cpu", "meta"):
            raise ValueError(
                f"its weight is on {weight.device}, but qops.nn runs on the CPU"
            )
        values = (
            None if bias is None else bias.detach().to(weight.device, torch.float32)
        )
        apart = None
        if (
            values is not None
            and can_add_bias
            and identity(weight) in self._biases_apart
        ):
            apart, bias, values = values.clone(), None, None
        key = identity(weight), identity(bias), scheme.essence
        if key not in self._done:
            self._done[key] = scheme.pack(weight.detach().float(), values), weight, bias
        has_bias = values is not None or apart is not None
        return Weight(
            self._done[key][0], scheme.dtype, tuple(weight.shape), has_bias, apart
        )
