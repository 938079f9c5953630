"""How a weight is to be quantized, read from a dtype or from one of torch's qconfigs.

A qconfig is known by what it does, so that torch.ao is never imported.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ._forms import FORMS, UINT4

# By name, since torch has deprecated some of them.
_DTYPES: dict[str, torch.dtype] = {
    "torch.qint8": torch.int8,
    "torch.int8": torch.int8,
    "torch.float16": torch.float16,
    "torch.quint8": torch.uint8,
    "torch.uint8": torch.uint8,
    "torch.quint4x2": UINT4,
    "torch.uint4": UINT4,
}
MATRIX_DTYPES = torch.int8, torch.float16
TABLE_DTYPES = torch.uint8, UINT4


@dataclass(frozen=True)
class Scheme:
    dtype: torch.dtype
    qconfig: Any = None

    @property
    def has_observer(self) -> bool:
        """Whether the qconfig, and not our own rule, chooses the scales."""
        return self.qconfig is not None and self.dtype == torch.int8

    @property
    def essence(self) -> "Scheme":
        """Equal for schemes that give the same codes."""
        return self if self.has_observer else Scheme(self.dtype)

    def __str__(self) -> str:
        return f"a qconfig for {self.dtype}" if self.qconfig else str(self.dtype)

    def pack(self, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not self.has_observer or weight.is_meta or weight.numel() == 0:
            return FORMS[self.dtype].pack(weight, bias)
        if not weight.isfinite().all():
            raise RuntimeError("the weight holds NaN or infinity")
        observer = self.qconfig.weight()
        observer(weight)
        scales, zero_points = (part.flatten() for part in observer.calculate_qparams())
        codes = (weight * scales.float().reciprocal()[:, None]).round_()
        codes.add_(zero_points[:, None]).clamp_(observer.quant_min, observer.quant_max)
        parts = {"codes": codes.char(), "scales": scales, "zero_points": zero_points}
        return FORMS[self.dtype].join(parts if bias is None else parts | {"bias": bias})


def plain_dtype(dtype: object) -> torch.dtype:
    if not isinstance(dtype, torch.dtype) or str(dtype) not in _DTYPES:
        raise ValueError(
            f"cannot quantize to {dtype!r}; choose from {', '.join(_DTYPES)}"
        )
    return _DTYPES[str(dtype)]


def read_scheme(value: Any) -> Scheme:
    if isinstance(value, torch.dtype):
        return Scheme(plain_dtype(value))
    if not callable(getattr(value, "weight", None)) or not hasattr(value, "activation"):
        raise TypeError(f"expected a dtype or a qconfig, but got {value!r}")
    if value.activation is not None:
        _check_activation(value.activation())
    observer = value.weight()
    dtype = plain_dtype(observer.dtype)
    if dtype == torch.int8:
        _check_matrix_observer(observer)
    elif dtype in TABLE_DTYPES:
        _check_table_observer(observer, dtype)
    return Scheme(dtype, value)


def _check_activation(observer: Any) -> None:
    name = type(observer).__name__
    if name != "PlaceholderObserver" and not getattr(observer, "is_dynamic", False):
        raise ValueError(
            f"the qconfig observes activations with {name}, which is for static "
            "quantization; pass a dynamic qconfig or a dtype"
        )


def _check_matrix_observer(observer: Any) -> None:
    qscheme = str(getattr(observer, "qscheme", None))
    is_per_row = (
        qscheme in ("torch.per_channel_affine", "torch.per_channel_symmetric")
        and observer.ch_axis == 0
    )
    if not is_per_row and not qscheme.startswith("torch.per_tensor"):
        raise ValueError(
            f"the qconfig's {type(observer).__name__} must quantize weights per "
            "tensor, or per channel on axis 0 with integer zero points"
        )


def _check_table_observer(observer: Any, dtype: torch.dtype) -> None:
    name = type(observer).__name__
    if (
        name != "PerChannelMinMaxObserver"
        or str(observer.qscheme) != "torch.per_channel_affine_float_qparams"
        or observer.ch_axis != 0
        or (observer.quant_min, observer.quant_max)
        != (0, 255 if dtype == torch.uint8 else 15)
    ):
        raise ValueError(
            f"the qconfig's {name} cannot be used for {dtype} weights, which span each "
            "row's range as in float_qparams_weight_only_qconfig"
        )
