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
        apart = None
        if bias is not None and can_add_bias and identity(weight) in self._biases_apart:
            apart, bias = self._copy_of(bias, weight.device), None
        key = identity(weight), identity(bias), scheme.essence
        if key not in self._done:
            values = None if bias is None else _as_float32(bias, weight.device)
            self._done[key] = scheme.pack(weight.detach().float(), values), weight, bias
        has_bias = bias is not None or apart is not None
        return Weight(
            self._done[key][0], scheme.dtype, tuple(weight.shape), has_bias, apart
        )

    def _copy_of(self, bias: Tensor, device: torch.device) -> Tensor:
        """One copy for all the layers that share the bias."""
        key = identity(bias)
        if key not in self._done:
            self._done[key] = _as_float32(bias, device).clone(), bias, None
        return self._done[key][0]


def _as_float32(bias: Tensor, device: torch.device) -> Tensor:
    return bias.detach().to(device, torch.float32)
