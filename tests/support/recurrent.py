"""torch's float recurrent modules, and the same modules run through qops."""

from functools import partial

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

import qops

LAYERS = {
    "lstm": nn.LSTM,
    "gru": nn.GRU,
    "rnn_tanh": nn.RNN,
    "rnn_relu": partial(nn.RNN, nonlinearity="relu"),
}
CELLS = {
    "lstm": nn.LSTMCell,
    "gru": nn.GRUCell,
    "rnn_tanh": nn.RNNCell,
    "rnn_relu": partial(nn.RNNCell, nonlinearity="relu"),
}


def pack_params(module, pack=qops.linear_prepack):
    """The order of a module's weights is the order that the operators take."""
    parameters = {name: value.detach() for name, value in module.named_parameters()}
    return [
        pack(weight, parameters.get(name.replace("weight", "bias")))
        for name, weight in parameters.items()
        if name.startswith("weight")
    ]


def round_to_fp16(module):
    """Leaves no rounding for packing to do, so that the float module is exact."""
    return module.half().float().requires_grad_(False)


def random_state(module, batch):
    if isinstance(module, nn.RNNCellBase):
        hidden, cell = torch.randn(2, batch, module.hidden_size)
    else:
        states = module.num_layers * (1 + module.bidirectional)
        hidden = torch.randn(states, batch, module.proj_size or module.hidden_size)
        cell = torch.randn(states, batch, module.hidden_size)
    return (hidden, cell) if isinstance(module, nn.LSTM | nn.LSTMCell) else hidden


class Quantized(nn.Module):
    """Takes and returns what the float layer does."""

    def __init__(self, kind, layer, pack=qops.linear_prepack, reduce_range=True):
        super().__init__()
        self.kind, self.reduce_range = kind, reduce_range
        self.batch_first = layer.batch_first
        self.options = (layer.bias, layer.num_layers, 0.0, False, layer.bidirectional)
        for index, packed in enumerate(pack_params(layer, pack)):
            self.register_buffer(f"packed_{index}", packed)

    def arguments(self, input, hx):
        shared = (hx, list(self.buffers()), *self.options)
        if isinstance(input, PackedSequence):
            return (input.data, input.batch_sizes, *shared)
        return (input, *shared, self.batch_first)

    def forward(self, input, hx):
        function = getattr(qops, f"quantized_{self.kind}")
        output, *state = function(
            *self.arguments(input, hx), reduce_range=self.reduce_range
        )
        if isinstance(input, PackedSequence):
            output = input._replace(data=output)
        return output, tuple(state) if self.kind == "lstm" else state[0]
