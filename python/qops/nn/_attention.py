from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from . import _float_layer
from ._forms import multiply
from ._inputs import as_dtype, as_float32
from ._layer import Layer, Shape
from ._linear import Linear
from ._scheme import Scheme


class MultiheadAttention(Layer):
    """`torch.nn.MultiheadAttention` with int8 or float16 projections.

    It packs the three input projections apart, since each may have its own input.
    """

    _twin = nn.MultiheadAttention
    _options: ClassVar[dict[str, object]] = {
        **dict.fromkeys(["embed_dim", "kdim", "vdim", "num_heads", "head_dim"]),
        **dict.fromkeys(["dropout", "batch_first", "add_zero_attn"]),
        **dict.fromkeys(["bias_k", "bias_v"]),
        "_qkv_same_embed_dim": True,
    }
    _arrangement: ClassVar = "in thirds"

    embed_dim: int
    kdim: int
    vdim: int
    num_heads: int
    head_dim: int
    dropout: float
    batch_first: bool
    add_zero_attn: bool
    bias_k: Tensor | None
    bias_v: Tensor | None
    out_proj: Any
    _qkv_same_embed_dim: bool

    @classmethod
    def _names(cls, like: Any) -> dict[str, str | None]:
        return {f"{each}_weight": f"{each}_bias" for each in "qkv"}

    @classmethod
    def _float_names(cls, like: Any) -> list[str]:
        return ["in_proj_weight", "in_proj_bias", *(f"{x}_proj_weight" for x in "qkv")]

    @classmethod
    def _arrange(cls, like: Any, name: str, tensor: Tensor) -> dict[str, Tensor]:
        parts = _parts(name)
        return dict(zip(parts, tensor.chunk(len(parts)), strict=True))

    @classmethod
    def _obstacle(cls, module: nn.Module, is_vouched_for: bool = False) -> str | None:
        if any(map(_float_layer.computes_weights, module.modules())):
            return "its weights are computed"
        return super()._obstacle(module, is_vouched_for)

    def _take_whole(
        self, module: nn.Module, scheme: Scheme, reduce_range: bool
    ) -> None:
        super()._take_whole(module, scheme, reduce_range)
        projection = Linear._blank(self.out_proj)
        projection._take_whole(self.out_proj, scheme, reduce_range)
        self.out_proj = projection

    def _show(self) -> dict[str, Shape]:
        size = self.embed_dim
        shown: dict[str, Shape] = {"in_proj_weight": (3 * size, size)}
        if not self._qkv_same_embed_dim:
            shown = {f"{x}_proj_weight": self._held[f"{x}_weight"][1] for x in "qkv"}
        if "q_bias" in self._held:
            shown["in_proj_bias"] = (3 * size,)
        return shown

    def _install(self, *args: Any) -> None:
        super()._install(*args)
        absent = [name for name in self._float_names(self) if name not in self._shown]
        vars(self).update(dict.fromkeys(absent))

    def _values(self, name: str) -> Tensor:
        return torch.cat([Layer._values(self, part) for part in _parts(name)])

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        if is_causal and attn_mask is None:
            raise ValueError("is_causal is a hint about attn_mask, which is not given")
        if query.is_nested:
            if attn_mask is not None or key_padding_mask is not None:
                raise ValueError("a nested query takes no mask")
            options = need_weights, None, average_attn_weights
            return self._forward_nested(query, key, value, options)
        self._check(query, key, value)
        if torch.is_autocast_enabled("cpu"):
            rest = need_weights, attn_mask, average_attn_weights, is_causal
            with torch.autocast("cpu", enabled=False):
                return self.forward(query, key, value, key_padding_mask, *rest)
        q, k, v = map(self._project, "qkv", (query, key, value))
        is_batched = query.dim() == 3
        is_causal = is_causal and key_padding_mask is None and not need_weights
        mask = self._mask(
            None if is_causal else attn_mask, key_padding_mask, q, k, is_batched
        )
        k, v, mask = self._with_further_keys(k, v, mask)
        q, k, v = (
            torch.unflatten(x, 2, (self.num_heads, -1)).transpose(1, 2)
            for x in (q, k, v)
        )
        dropout = self.dropout if self.training else 0.0
        weights = None
        if need_weights:
            scores = (q * self.head_dim**-0.5) @ k.mT
            weights = (scores if mask is None else scores + mask).softmax(-1)
            weights = nn.functional.dropout(weights, dropout, self.training)
            heads = weights @ v
            weights = weights.mean(1) if average_attn_weights else weights
            weights = as_dtype(weights if is_batched else weights[0], query.dtype)
        else:
            attend = nn.functional.scaled_dot_product_attention
            heads = attend(q, k, v, mask, dropout, is_causal)
        joined = heads.transpose(1, 2).flatten(2)
        if not is_batched:
            joined = joined[0]
        elif not self.batch_first:
            joined = joined.transpose(0, 1)
        return as_dtype(self._project_out(joined), query.dtype), weights

    def _check(self, query: Tensor, key: Tensor, value: Tensor) -> None:
        batch = slice(0, 1) if self.batch_first else slice(1, 2)
        if (
            query.dim() not in (2, 3)
            or key.dim() != query.dim()
            or key.shape[:-1] != value.shape[:-1]
            or (query.dim() == 3 and key.shape[batch] != query.shape[batch])
        ):
            raise ValueError(
                "query, key and value must all be 2D, or 3D with one batch size, and "
                f"have a value for each key, but have the shapes {tuple(query.shape)}, "
                f"{tuple(key.shape)} and {tuple(value.shape)}"
            )

    def _project(self, which: str, input: Tensor) -> Tensor:
        """Gives `(batch, length, embed_dim)`."""
        values, packed = as_float32(input, "input"), self._packed(f"{which}_weight")
        output = multiply(values, packed, self.reduce_range)
        if output.dim() == 2:
            return output[None]
        return output if self.batch_first else output.transpose(0, 1)

    def _project_out(self, input: Tensor) -> Tensor:
        layer = self.out_proj
        # The float layer reads its weights, and runs neither its forward nor hooks.
        if isinstance(layer, Linear):
            return Linear.forward(layer, input.float())
        weight = layer.weight
        return nn.functional.linear(input.to(weight.dtype), weight, layer.bias)

    def _mask(
        self,
        pairs: Tensor | None,
        padding: Tensor | None,
        q: Tensor,
        k: Tensor,
        is_batched: bool,
    ) -> Tensor | None:
        """What to add to scores of shape `(batch, heads, queries, keys)`."""
        batch, queries, keys = q.size(0), q.size(1), k.size(1)
        mask = None
        if pairs is not None:
            each = (batch * self.num_heads,) if pairs.dim() == 3 else ()
            mask = _additive(pairs, "attn_mask", (*each, queries, keys))
            mask = torch.unflatten(mask, 0, (batch, self.num_heads)) if each else mask
        if padding is not None:
            shape = (batch, keys) if is_batched else (keys,)
            padding = _additive(padding, "key_padding_mask", shape)
            padding = padding.reshape(batch, 1, 1, keys)
            mask = padding if mask is None else mask + padding
        return mask

    def _with_further_keys(
        self, k: Tensor, v: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        further = []
        if self.bias_k is not None and self.bias_v is not None:
            further.append((self.bias_k.detach().float(), self.bias_v.detach().float()))
        if self.add_zero_attn:
            further.append((k.new_zeros(1, 1, self.embed_dim),) * 2)
        for key, value in further:
            k = torch.cat([k, key.expand(k.size(0), 1, -1)], 1)
            v = torch.cat([v, value.expand(v.size(0), 1, -1)], 1)
            mask = None if mask is None else nn.functional.pad(mask, (0, 1))
        return k, v, mask

    def _forward_nested(
        self, query: Tensor, key: Tensor, value: Tensor, options: tuple[Any, ...]
    ) -> tuple[Tensor, Tensor | None]:
        sequences = zip(query.unbind(), key.unbind(), value.unbind(), strict=True)
        results = [self.forward(q, k, v, None, *options) for q, k, v in sequences]
        output = torch.nested.as_nested_tensor([result[0] for result in results])
        weights = [result[1] for result in results if result[1] is not None]
        if not weights:
            return output, None
        return output, torch.nested.as_nested_tensor(weights).to_padded_tensor(0.0)


def _parts(name: str) -> list[str]:
    """The packed weights or biases that one of the twin's tensors consists of."""
    which, _, kind = name.split("_")
    return [f"{each}_{kind}" for each in ("qkv" if which == "in" else which)]


def _additive(mask: Tensor, name: str, shape: Shape) -> Tensor:
    if mask.shape != shape:
        raise ValueError(
            f"for this input {name} must have the shape {shape}, but has "
            f"{tuple(mask.shape)}"
        )
    if mask.dtype == torch.bool:
        return torch.zeros_like(mask, dtype=torch.float32).masked_fill(mask, -torch.inf)
    if not mask.is_floating_point():
        raise TypeError(f"{name} must hold bools or floats, but is {mask.dtype}")
    return mask.float()
