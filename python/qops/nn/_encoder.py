"""torch's encoder has fused paths that read its layers' weights and call none."""

from typing import Any

import torch
from torch import Tensor, nn

from ._mixing import mixed


def avoid_fused_path(module: nn.Module) -> None:
    """Makes an encoder or its layer call its submodules, with the same results."""
    if isinstance(module, nn.TransformerEncoderLayer):
        module.activation_relu_or_gelu = 0
    elif isinstance(module, nn.TransformerEncoder) and module.use_nested_tensor:
        module.use_nested_tensor = False
        kind: type = type(module)
        module.__class__ = mixed(kind, TransformerEncoder)


class TransformerEncoder(nn.TransformerEncoder):
    """Gives zeros at padded positions in just the cases where the fused path does."""

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        if (
            src_key_padding_mask is None
            or mask is not None
            or not self._drops(src, src_key_padding_mask)
        ):
            return super().forward(src, mask, src_key_padding_mask, is_causal)
        padded = src_key_padding_mask.bool()
        # Not even a NaN in the padding reaches the rest.
        values = src.masked_fill(padded[..., None], 0)
        for layer in self.layers:
            values = layer(values, src_key_padding_mask=padded)
        values = values.masked_fill(padded[..., None], 0)
        return values if self.norm is None else self.norm(values)

    def _drops(self, src: Tensor, padding: Tensor) -> bool:
        first: Any = self.layers[0]
        if first.training or src.is_nested or src.dim() != 3:
            return False
        if not torch.backends.mha.get_fastpath_enabled() or torch.is_autocast_enabled():
            return False
        tensors = src, *first.parameters()
        if torch.is_grad_enabled() and any(t.requires_grad for t in tensors):
            return False
        if not self.mask_check:
            return True
        if torch.compiler.is_compiling():
            return False
        padded = padding.bool()
        return not (padded[:, :-1] & ~padded[:, 1:]).any()
