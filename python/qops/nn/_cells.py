from typing import Any, ClassVar

from torch import Tensor, nn

from .. import _ops
from ._inputs import as_dtype, as_float32, check_state, states_of
from ._layer import Layer
from ._scheme import Scheme, for_raw_inputs


class _Cell(Layer):
    _options: ClassVar[dict[str, object]] = dict.fromkeys(
        ["input_size", "hidden_size", "bias"]
    )

    input_size: int
    hidden_size: int
    bias: bool
    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None
    bias_hh: Tensor | None

    @classmethod
    def _names(cls, like: Any) -> dict[str, str | None]:
        return {"weight_ih": "bias_ih", "weight_hh": "bias_hh"}

    @classmethod
    def _schemes(cls, module: nn.Module, scheme: Scheme) -> dict[str, Scheme]:
        return {"weight_ih": for_raw_inputs(scheme, module), "weight_hh": scheme}

    def _step(self, operator: Any, input: Tensor, hx: Any, count: int) -> list[Tensor]:
        values = as_float32(input, "input")
        if values.dim() not in (1, 2):
            raise ValueError(f"input must be 1D or 2D, but is {values.dim()}D")
        shape = *values.shape[:-1], self.hidden_size
        states = (
            [values.new_zeros(shape)] * count if hx is None else states_of(hx, count)
        )
        for state in states:
            check_state(state, shape)
        is_batched = values.dim() == 2
        if not is_batched:
            values, states = values[None], [state[None] for state in states]
        result = operator(
            values,
            states[0] if count == 1 else states,
            self._packed("weight_ih"),
            self._packed("weight_hh"),
            reduce_range=self.reduce_range,
        )
        return [
            as_dtype(state if is_batched else state[0], input.dtype)
            for state in ([result] if count == 1 else result)
        ]


class LSTMCell(_Cell):
    """`torch.nn.LSTMCell` with int8 or float16 weights."""

    _twin = nn.LSTMCell

    def forward(
        self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        hidden, cell = self._step(_ops.quantized_lstm_cell, input, hx, 2)
        return hidden, cell


class GRUCell(_Cell):
    """`torch.nn.GRUCell` with int8 or float16 weights."""

    _twin = nn.GRUCell

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(_ops.quantized_gru_cell, input, hx, 1)[0]


class RNNCell(_Cell):
    """`torch.nn.RNNCell` with int8 or float16 weights."""

    _twin = nn.RNNCell
    _options: ClassVar = _Cell._options | {"nonlinearity": None}

    nonlinearity: str

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if self.nonlinearity == "tanh":
            return self._step(_ops.quantized_rnn_tanh_cell, input, hx, 1)[0]
        if self.nonlinearity == "relu":
            return self._step(_ops.quantized_rnn_relu_cell, input, hx, 1)[0]
        raise RuntimeError(
            f"nonlinearity must be 'tanh' or 'relu', but is {self.nonlinearity!r}"
        )
