"""The models of the files in tests/qops/nn/checkpoints/. Pickles name these classes."""

import torch
from torch import nn


class Transposed(nn.Module):
    """A linear layer that is no `Linear`, with a weight of inputs by outputs."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.randn(outputs) / 10)

    def forward(self, input):
        rows = torch.addmm(self.bias, input.view(-1, input.size(-1)), self.weight)
        return rows.view(*input.shape[:-1], -1)


class Casting(nn.Linear):
    def forward(self, input):
        bias = None if self.bias is None else self.bias.to(input.dtype)
        return nn.functional.linear(input, self.weight.to(input.dtype), bias)


class Assorted(nn.Module):
    """Every kind of layer whose default conversion has changed since version 1."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20, 8)
        self.lstm = nn.LSTM(8, 8, batch_first=True)
        self.transposed = Transposed(8, 12)
        self.casting = Casting(12, 8)
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1)
        self.head = nn.Linear(8, 20)
        self.head.weight = self.embed.weight
        self.bias = self.head.bias

    def forward(self, tokens):
        values = self.embed(tokens)
        values = (values + self.lstm(values)[0]).contiguous()
        return self.head(self.encoder(self.casting(self.transposed(values))))


SPECS = {"default": None, "embeddings": {nn.Embedding, nn.LSTM, nn.Linear}}
