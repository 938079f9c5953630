"""A small float layer of each kind, its input, and ways to compare results."""

import warnings
from contextlib import contextmanager
from functools import partial

import pytest
import torch
from torch import nn

import qops

MATRIX_LAYERS = {
    "Linear": partial(nn.Linear, 6, 5),
    "LSTM": partial(nn.LSTM, 6, 5, 2, bidirectional=True, proj_size=3),
    "GRU": partial(nn.GRU, 6, 5),
    "RNN": partial(nn.RNN, 6, 5, nonlinearity="relu", bias=False),
    "LSTMCell": partial(nn.LSTMCell, 6, 5),
    "GRUCell": partial(nn.GRUCell, 6, 5, bias=False),
    "RNNCell": partial(nn.RNNCell, 6, 5),
}
TABLE_LAYERS = {
    "Embedding": partial(nn.Embedding, 9, 5),
    "EmbeddingBag": partial(nn.EmbeddingBag, 9, 5, padding_idx=1),
}
LAYERS = MATRIX_LAYERS | TABLE_LAYERS
CASES = [
    (kind, dtype) for kind in MATRIX_LAYERS for dtype in (torch.int8, torch.float16)
]
CASES += [
    (kind, dtype) for kind in TABLE_LAYERS for dtype in (torch.uint8, torch.uint4)
]
# The most relative error that each form may cost these layers.
TOLERANCE = {torch.int8: 0.03, torch.float16: 2e-3, torch.uint8: 0.01, torch.uint4: 0.1}


def case_name(kind, dtype):
    return f"{kind}-{str(dtype).removeprefix('torch.')}"


every_layer = pytest.mark.parametrize(
    ("kind", "dtype"), CASES, ids=[case_name(*case) for case in CASES]
)
matrix_dtypes = pytest.mark.parametrize("dtype", [torch.int8, torch.float16], ids=str)
table_dtypes = pytest.mark.parametrize("dtype", [torch.uint8, torch.uint4], ids=str)


def convert(layer, dtype=None, **options):
    return getattr(qops.nn, type(layer).__name__).from_float(layer, dtype, **options)


def make(kind, dtype):
    return convert(LAYERS[kind](), dtype)


def sample(kind, batch=3, length=4):
    if kind in TABLE_LAYERS:
        return torch.randint(9, (batch, length))
    return torch.randn(batch, 6) if "Cell" in kind else torch.randn(length, batch, 6)


def leaves(result):
    if isinstance(result, torch.Tensor):
        return [result]
    return [leaf for item in result if item is not None for leaf in leaves(item)]


def assert_same(result, expected):
    torch.testing.assert_close(leaves(result), leaves(expected), rtol=0, atol=0)


def error(result, expected):
    """Relative, once shapes and dtypes are known to agree."""
    found, wanted = leaves(result), leaves(expected)
    assert [(t.shape, t.dtype) for t in found] == [(t.shape, t.dtype) for t in wanted]
    found, wanted = (
        torch.cat(
            [t.detach().double().flatten() for t in tensors if t.is_floating_point()]
        )
        for tensors in (found, wanted)
    )
    return float(torch.dist(found, wanted) / wanted.norm())


def held_bytes(model):
    """Of every tensor that the model keeps, whether registered or not."""
    tensors = [*model.parameters(), *model.buffers()]
    for module in model.modules():
        tensors += [value for value in vars(module).values() if torch.is_tensor(value)]
    return sum({t.data_ptr(): t.untyped_storage().nbytes() for t in tensors}.values())


def converted_names(model):
    ours = tuple(getattr(qops.nn, name) for name in qops.nn.__all__)
    return [name for name, module in model.named_modules() if isinstance(module, ours)]


@contextmanager
def quietly():
    """For the parts of torch that are deprecated."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def torch_quantization():
    with quietly():
        return pytest.importorskip("torch.ao.quantization")


class Tagger(nn.Module):
    """A layer of each family, with a container and a layer that qops does not have."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20, 8)
        self.conv = nn.Conv1d(8, 8, 1)
        self.lstm = nn.LSTM(8, 16, batch_first=True)
        self.head = nn.Sequential(nn.Linear(16, 12), nn.ReLU(), nn.Linear(12, 4))

    def forward(self, tokens):
        self.lstm.flatten_parameters()
        return self.head(self.lstm(self.conv(self.embed(tokens).mT).mT)[0])


class LanguageModel(nn.Module):
    """Its head is tied to its embedding, and has a bias of its own."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(200, 64)
        self.body = nn.Linear(64, 64)
        self.head = nn.Linear(64, 200)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        return self.head(self.body(self.embed(tokens)))


def tokens(batch=3, length=5):
    return torch.randint(20, (batch, length))


def load_unrotated(layer, twin):
    """Gives a linear layer the weight of `twin` in the plain int8 format."""
    packed = qops.linear_prepack(twin.weight.detach())
    names = "weight_codes", "weight_scales", "weight_zero_points"
    entries = dict(zip(names, qops.linear_unpack_plain(packed), strict=False))
    bias = {} if twin.bias is None else {"bias": twin.bias}
    layer.load_state_dict(entries | bias | {"qops_version": torch.tensor(2)})
    assert layer.weight_formats == {"weight": "int8"}
