from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from .. import _ops
from ._inputs import as_float32, check_state, states_of
from ._layer import Layer
from ._scheme import Scheme, for_raw_inputs


class _Recurrent(Layer):
    _options: ClassVar[dict[str, object]] = {
        "mode": None,
        "input_size": None,
        "hidden_size": None,
        "num_layers": 1,
        "bias": True,
        "batch_first": False,
        "dropout": 0.0,
        "bidirectional": False,
        "proj_size": 0,
    }

    mode: str
    input_size: int
    hidden_size: int
    num_layers: int
    bias: bool
    batch_first: bool
    dropout: float
    bidirectional: bool
    proj_size: int

    @classmethod
    def _names(cls, like: Any) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for layer in range(like.num_layers):
            for suffix in ("", "_reverse")[: 1 + bool(like.bidirectional)]:
                for kind in "ih", "hh":
                    end = f"{kind}_l{layer}{suffix}"
                    names[f"weight_{end}"] = f"bias_{end}" if like.bias else None
                if like.proj_size:
                    names[f"weight_hr_l{layer}{suffix}"] = None
        return names

    @classmethod
    def _schemes(cls, module: nn.Module, scheme: Scheme) -> dict[str, Scheme]:
        first = for_raw_inputs(scheme, module)
        return {
            name: first if name.startswith("weight_ih_l0") else scheme
            for name in cls._names(module)
        }

    def flatten_parameters(self) -> None:
        """Does nothing, as for a float layer on the CPU."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """For each layer and direction, its tensors in the float layer's order."""
        groups: dict[str, list[Tensor]] = {}
        for start in "weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr":
            for name in self._held:
                if name.startswith(start):
                    group = groups.setdefault(name.removeprefix(start), [])
                    group.append(getattr(self, name))
        return list(groups.values())

    def _forward(self, input: Tensor | PackedSequence, hx: Any) -> tuple[Any, Any]:
        if isinstance(input, PackedSequence):
            return self._forward_packed(input, hx)
        values = as_float32(input, "input")
        shape, axis = values.shape, 0 if self.batch_first else 1
        if len(shape) == 3:
            states = self._start(values, hx, shape[axis])
            output, states = self._run(values, None, states)
        elif len(shape) == 2:
            states = [state.unsqueeze(1) for state in self._start(values, hx)]
            output, states = self._run(values.unsqueeze(axis), None, states)
            output, states = output.squeeze(axis), [s.squeeze(1) for s in states]
        else:
            raise ValueError(f"input must be 2D or 3D, but is {len(shape)}D")
        return self._finish(output, states, input.dtype)

    def _forward_packed(self, input: PackedSequence, hx: Any) -> tuple[Any, Any]:
        data, batch_sizes, order, inverse = input
        # A size can be traced, where a tensor's value cannot always.
        batch = int(batch_sizes[0]) if order is None else order.size(0)
        values = as_float32(data, "input")
        states = self._start(values, hx, batch)
        if order is not None:
            states = [state.index_select(1, order) for state in states]
        output, states = self._run(values, batch_sizes, states)
        if inverse is not None:
            states = [state.index_select(1, inverse) for state in states]
        output, last = self._finish(output, states, data.dtype)
        return PackedSequence(output, batch_sizes, order, inverse), last

    def _start(self, values: Tensor, hx: Any, *batch: int) -> list[Tensor]:
        count = self.num_layers * (2 if self.bidirectional else 1)
        cell = count, *batch, self.hidden_size
        hidden = (count, *batch, self.proj_size) if self.proj_size else cell
        shapes = (hidden, cell) if self.mode == "LSTM" else (hidden,)
        if hx is None and not self.proj_size:
            return [values.new_zeros(cell)] * len(shapes)
        if hx is None:
            return [values.new_zeros(shape) for shape in shapes]
        states = states_of(hx, len(shapes))
        for state, shape in zip(states, shapes, strict=True):
            check_state(state, shape)
        return states

    @staticmethod
    def _finish(
        output: Tensor, states: list[Tensor], dtype: torch.dtype
    ) -> tuple[Tensor, Any]:
        if dtype != torch.float32:
            output, states = output.to(dtype), [state.to(dtype) for state in states]
        return output, states[0] if len(states) == 1 else tuple(states)

    def _run(
        self, input: Tensor, batch_sizes: Tensor | None, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        # `_held` lists the biases too, each with the weight that it is packed with.
        params = [self._packed(n) for n, held in self._held.items() if n == held[0]]
        layers = self.num_layers
        if not self.training or self.dropout == 0:
            return self._call(input, batch_sizes, states, params, layers)
        each, ends = len(params) // layers, []
        for layer in range(layers):
            input, end = self._call(
                nn.functional.dropout(input, self.dropout) if layer else input,
                batch_sizes,
                [state.chunk(layers)[layer] for state in states],
                params[layer * each : (layer + 1) * each],
                layers=1,
            )
            ends.append(end)
        return input, [torch.cat(state) for state in zip(*ends, strict=True)]

    def _call(
        self,
        input: Tensor,
        batch_sizes: Tensor | None,
        states: list[Tensor],
        params: list[Tensor],
        layers: int,
    ) -> tuple[Tensor, list[Tensor]]:
        hx = states if self.mode == "LSTM" else states[0]
        # `_run` applies the dropout, which the operators refuse.
        dropout, train = 0.0, False
        options = bool(self.bias), layers, dropout, train, bool(self.bidirectional)
        arguments = (
            (input, hx, params, *options, bool(self.batch_first))
            if batch_sizes is None
            else (input, batch_sizes, hx, params, *options)
        )
        operator = _OPERATORS[self.mode]
        output, *ends = operator(*arguments, reduce_range=self.reduce_range)
        return output, ends


_OPERATORS: dict[str, Any] = {
    "LSTM": _ops.quantized_lstm,
    "GRU": _ops.quantized_gru,
    "RNN_TANH": _ops.quantized_rnn_tanh,
    "RNN_RELU": _ops.quantized_rnn_relu,
}


class LSTM(_Recurrent):
    """`torch.nn.LSTM` with int8 or float16 weights."""

    _twin = nn.LSTM

    def forward(
        self, input: Tensor | PackedSequence, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Any, tuple[Tensor, Tensor]]:
        return self._forward(input, hx)


class GRU(_Recurrent):
    """`torch.nn.GRU` with int8 or float16 weights."""

    _twin = nn.GRU

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Any, Tensor]:
        return self._forward(input, hx)


class RNN(_Recurrent):
    """`torch.nn.RNN` with int8 or float16 weights."""

    _twin = nn.RNN
    _options: ClassVar = _Recurrent._options | {"nonlinearity": None}

    nonlinearity: str

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Any, Tensor]:
        return self._forward(input, hx)
