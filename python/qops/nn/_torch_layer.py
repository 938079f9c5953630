"""Reads the layers that torch's `quantize_dynamic` makes, keeping their codes.

They are known by name, so that torch.ao is never imported.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ._forms import UNROTATED, Weight
from ._scheme import plain_dtype

_DYNAMIC = "torch.ao.nn.quantized.dynamic.modules"
_TABLES = "torch.ao.nn.quantized.modules.embedding_ops"
_LINEAR_RELU = "torch.ao.nn.intrinsic.quantized.dynamic.modules.linear_relu.LinearReLU"
_QAT_LINEAR = "torch.ao.nn.qat.dynamic.modules.linear.Linear"
_TWINS: dict[str, type[nn.Module]] = {
    f"{_DYNAMIC}.linear.Linear": nn.Linear,
    f"{_DYNAMIC}.rnn.LSTM": nn.LSTM,
    f"{_DYNAMIC}.rnn.GRU": nn.GRU,
    f"{_DYNAMIC}.rnn.LSTMCell": nn.LSTMCell,
    f"{_DYNAMIC}.rnn.GRUCell": nn.GRUCell,
    f"{_DYNAMIC}.rnn.RNNCell": nn.RNNCell,
    f"{_TABLES}.Embedding": nn.Embedding,
    f"{_TABLES}.EmbeddingBag": nn.EmbeddingBag,
    _LINEAR_RELU: nn.Linear,
}


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def twin_of(kind: type) -> type[nn.Module] | None:
    """The float layer that `kind` stands for, if it is one of torch's."""
    return _TWINS.get(_path(kind))


def has_relu(kind: type) -> bool:
    return _path(kind) == _LINEAR_RELU


def is_trained_for_this(kind: type) -> bool:
    """Whether its own `forward` only imitates dynamic quantization."""
    return _path(kind) == _QAT_LINEAR


def is_from_torch_ao(kind: type) -> bool:
    return kind.__module__.startswith("torch.ao.")


@contextmanager
def _quietly() -> Iterator[None]:
    """torch hands its codes over only in the dtypes that it has deprecated."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="(?s).*deprecated")
        yield


def read_weights(module: Any) -> dict[str, Weight]:
    twin = twin_of(type(module))
    with _quietly():
        if twin in (nn.Embedding, nn.EmbeddingBag):
            return {"weight": _table(module.weight(), module.embedding_dim)}
        if twin is nn.Linear:
            return {"weight": _matrix(*module._weight_bias())}
        held = module._weight_bias()
        return {
            name: _matrix(weight, held["bias"][name.replace("weight", "bias")])
            for name, weight in held["weight"].items()
        }


def mismatch(module: nn.Module, dtype: torch.dtype | None) -> str | None:
    """Why the layer cannot be taken over in `dtype`, if that is given."""
    if dtype is None:
        return None
    held = next(iter(read_weights(module).values())).dtype
    problem = f"torch has quantized it to {held}, so it cannot become {dtype}"
    return None if held == dtype else problem


def _matrix(weight: Tensor, bias: Tensor | None) -> Weight:
    if not weight.is_quantized:
        dtype, parts = torch.float16, {"codes": weight}
    else:
        if str(weight.qscheme()).startswith("torch.per_tensor"):
            scales = torch.tensor(weight.q_scale(), device="cpu")
            points = torch.tensor(weight.q_zero_point(), device="cpu")
        else:
            scales = weight.q_per_channel_scales()
            points = weight.q_per_channel_zero_points()
        dtype = torch.int8
        parts = {"codes": weight.int_repr(), "scales": scales, "zero_points": points}
    if bias is not None:
        parts["bias"] = bias.detach().float()
    form = UNROTATED[dtype]
    return Weight(form.join(parts), form, tuple(weight.shape), bias is not None)


def _table(weight: Tensor, width: int) -> Weight:
    if weight.size(1) != width:
        raise ValueError(
            f"torch mixes up the rows of a 4-bit table of odd width, as {width} is; "
            "convert the float layer instead"
        )
    dtype = plain_dtype(weight.dtype)
    scales = weight.q_per_channel_scales()
    offsets = -weight.q_per_channel_zero_points() * scales
    narrow = torch.float32 if dtype == torch.uint8 else torch.float16
    parts = {
        "codes": weight.int_repr().reshape(len(scales), -1),
        "scales": scales.to(narrow),
        "offsets": offsets.to(narrow),
    }
    form = UNROTATED[dtype]
    return Weight(form.join(parts), form, tuple(weight.shape), False)
