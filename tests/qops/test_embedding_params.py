import copy
import pickle

import pytest
import torch

import qops
from support.embeddings import PREPACK, both_formats
from support.routes import both_routes

INDICES, OFFSETS = torch.tensor([4, 0, 1, 1, 3]), torch.tensor([0, 2, 5])


def make(bits):
    return qops.EmbeddingPackedParams(PREPACK[bits](torch.randn(5, 3)), bits, 3)


@both_formats
@both_routes
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "mean", "padding_idx": 1},
        {"per_sample_weights": torch.arange(5.0), "include_last_offset": True},
    ],
)
def test_it_stands_for_the_table_and_its_format(bits, route, options):
    params, out = make(bits), torch.empty(0)
    expected = qops.embedding_bag(
        params.weight, INDICES, OFFSETS, **options, bits=bits, embedding_dim=3
    )
    with route():
        assert qops.embedding_bag(params, INDICES, OFFSETS, **options).equal(expected)
        qops.embedding_bag(params, INDICES, OFFSETS, **options, out=out)
    assert out.equal(expected)


@both_formats
@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))]
)
def test_it_survives(bits, clone):
    params = make(bits)
    expected, twin = qops.embedding_bag(params, INDICES, OFFSETS), clone(params)
    params.weight.zero_()
    assert isinstance(twin, qops.EmbeddingPackedParams)
    assert (twin.bits, twin.embedding_dim) == (bits, 3)
    assert qops.embedding_bag(twin, INDICES, OFFSETS).equal(expected)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ((torch.ones(5, 11), 8, 3), "not a packed 8-bit table: it is torch.float32"),
        ((torch.ones(5, 3).byte(), 4, None), r"not a packed 4-bit .* \(5, 3\)"),
        ((torch.ones(11).byte(), 8, 3), "weight must have 2 dimensions"),
        ((torch.ones(5, 11).byte(), 3, 3), "bits must be 8 or 4, but is 3"),
        ((torch.ones(5, 11).byte(), 8, 99), "embedding_dim is 99"),
    ],
)
def test_it_is_checked_when_made_and_when_loaded(state, message):
    with pytest.raises(RuntimeError, match=message):
        qops.EmbeddingPackedParams(*state)
    _, class_name = make(8).__getstate__()
    blank = torch.ScriptObject.__new__(torch.ScriptObject)  # as pickle makes it
    with pytest.raises(RuntimeError, match=message):
        blank.__setstate__((state, class_name))
