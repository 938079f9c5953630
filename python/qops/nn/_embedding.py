from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from .. import _ops
from ._forms import UINT4
from ._inputs import as_float32, map_nested
from ._layer import Layer
from ._scheme import TABLE_DTYPES, Scheme


class _Table(Layer):
    """Its `weight_dtype` is int8 only where it shares a linear layer's weight."""

    _options: ClassVar[dict[str, object]] = {
        "num_embeddings": None,
        "embedding_dim": None,
        "padding_idx": None,
        "max_norm": None,
        "norm_type": 2.0,
        "scale_grad_by_freq": False,
        "sparse": False,
    }
    _dtypes = TABLE_DTYPES

    num_embeddings: int
    embedding_dim: int
    padding_idx: int | None
    max_norm: float | None
    norm_type: float
    scale_grad_by_freq: bool
    sparse: bool
    weight: Tensor

    @classmethod
    def from_pretrained(cls, embeddings: Tensor, *args: Any, **kwargs: Any) -> Any:
        """As the float layer's, and with `dtype` as in `from_float`."""
        twin: Any = cls._twin
        dtype = kwargs.pop("dtype", None)
        return cls.from_float(twin.from_pretrained(embeddings, *args, **kwargs), dtype)

    @classmethod
    def _fitted(cls, scheme: Scheme) -> Scheme:
        if scheme == Scheme(torch.int8):
            return Scheme(torch.uint8)
        return super()._fitted(scheme)

    @classmethod
    def _names(cls, like: Any) -> dict[str, str | None]:
        return {"weight": None}

    @classmethod
    def _float_weight(cls, module: Any, name: str) -> Tensor:
        weight: Tensor = module.weight
        if module.max_norm is None:
            return weight
        # The float layer does this to each row when it is first looked up.
        return weight.renorm(module.norm_type, 0, module.max_norm)

    def _bits(self) -> int:
        return 4 if self.weight_dtype == UINT4 else 8


class Embedding(_Table):
    """`torch.nn.Embedding` with rows of 8 or 4 bits."""

    _twin = nn.Embedding

    def forward(self, input: Tensor) -> Tensor:
        if input.is_nested:
            return map_nested(self.forward, input)
        packed = self._packed("weight")
        if self.weight_dtype == torch.int8:
            rows = _ops.linear_unpack_rows(packed, input)
        else:
            rows = _ops.embedding(
                packed, input, bits=self._bits(), embedding_dim=self.embedding_dim
            )
        return rows.to(self._like.dtype)


class EmbeddingBag(_Table):
    """`torch.nn.EmbeddingBag` with rows of 8 or 4 bits."""

    _twin = nn.EmbeddingBag
    _options: ClassVar = _Table._options | {"mode": None, "include_last_offset": False}

    mode: str
    include_last_offset: bool

    def forward(
        self,
        input: Tensor,
        offsets: Tensor | None = None,
        per_sample_weights: Tensor | None = None,
    ) -> Tensor:
        weights = per_sample_weights
        if weights is not None:
            weights = as_float32(weights, "per_sample_weights")
        include_last_offset = self.include_last_offset
        if input.is_nested:
            jagged: Any = input
            input, offsets, include_last_offset = (
                jagged.values(),
                jagged.offsets(),
                True,
            )
            weights = None if weights is None else weights.values()
        if self.weight_dtype == torch.int8:
            bags = self._pool_shared_rows(input, offsets, weights, include_last_offset)
        else:
            bags = _ops.embedding_bag(
                self._packed("weight"),
                input,
                offsets,
                self.mode,
                weights,
                include_last_offset,
                self.padding_idx,
                bits=self._bits(),
                embedding_dim=self.embedding_dim,
            )
        return bags.to(self._like.dtype)

    def _pool_shared_rows(
        self,
        input: Tensor,
        offsets: Tensor | None,
        weights: Tensor | None,
        include_last_offset: bool,
    ) -> Tensor:
        rows = _ops.linear_unpack_rows(self._packed("weight"), input.flatten())
        positions = torch.arange(rows.size(0), dtype=input.dtype, device=input.device)
        positions, padding = positions.view_as(input), None
        if self.padding_idx is not None:
            # Every padding position points at one more row, in front.
            rows, padding = nn.functional.pad(rows, (0, 0, 1, 0)), 0
            positions = (positions + 1) * (input != self.padding_idx)
        return nn.functional.embedding_bag(
            positions,
            rows,
            offsets,
            mode=self.mode,
            per_sample_weights=weights,
            include_last_offset=include_last_offset,
            padding_idx=padding,
        )
