"""Inputs that torch's quantized layers get wrong, at the level of layers."""

import pytest
import torch
from torch import nn

import qops
from support.layers import convert, error, load_unrotated, matrix_dtypes, table_dtypes

W = torch.tensor([[0.0, 15], [15, 30], [30, 45]])


def linear(weight, dtype=torch.int8, **options):
    twin = nn.Linear(len(weight), 1, bias=False)
    twin.weight.data = torch.tensor([weight])
    return convert(twin, dtype, **options)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_full_range_product_does_not_saturate(sign):
    layer = linear([sign * 127.0] * 2, reduce_range=False)
    assert layer(torch.tensor([255.0, 255])).item() == pytest.approx(sign * 64770)
    twin = nn.Linear(2, 1, bias=False)
    nn.init.constant_(twin.weight, sign * 127)
    load_unrotated(layer, twin)
    assert layer(torch.tensor([255.0, 255])).item() == sign * 64770


@matrix_dtypes
def test_a_row_does_not_depend_on_its_neighbour(dtype):
    layer = linear([1.0], dtype)
    beside = layer(torch.tensor([[1.0], [1000]]))[0].item()
    assert beside == layer(torch.tensor([1.0])).item() == pytest.approx(1)


@matrix_dtypes
@pytest.mark.parametrize("twin_type", [nn.LSTM, nn.GRU, nn.RNN])
@pytest.mark.parametrize("neighbour", [1000, torch.nan, torch.inf])
def test_a_sequence_does_not_depend_on_its_neighbour(dtype, twin_type, neighbour):
    layer, input = convert(twin_type(2, 4), dtype), torch.randn(5, 2, 2)
    input[:, 1] = neighbour
    assert torch.equal(layer(input)[0][:, 0], layer(input[:, 0])[0])


@matrix_dtypes
def test_nan_stays_in_its_row(dtype):
    result = linear([1.0, 1], dtype)(torch.tensor([[1, torch.nan], [1, 1]]))
    assert result[0].isnan()
    assert result[1].item() == pytest.approx(2)


@pytest.mark.parametrize("huge", [torch.inf, 3e9])
def test_quantizing_a_huge_value_saturates(huge):
    codes = qops.quantize_per_tensor(torch.tensor([huge, -huge]), 1, 200, torch.uint8)
    assert codes.tolist() == [255, 0]


@matrix_dtypes
def test_an_lstm_projects(dtype):
    layer = qops.quantize_dynamic(nn.LSTM(2, 4, proj_size=3), dtype=dtype)
    layer.flatten_parameters()
    assert layer(torch.ones(5, 1, 2))[0].shape == (5, 1, 3)


@matrix_dtypes
@pytest.mark.parametrize("batch", [1, 2, 3])
def test_an_lstm_cell_refuses_one_state(dtype, batch):
    cell, state = convert(nn.LSTMCell(2, 4), dtype), torch.zeros(batch, 4)
    for hx in state, (state,), [state] * 3:
        with pytest.raises((ValueError, RuntimeError), match="hx"):
            cell(torch.ones(batch, 2), hx)


@table_dtypes
@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({"mode": "mean"}, [22.5, 37.5]),
        ({"mode": "max"}, [30, 45]),
        ({"mode": "sum", "padding_idx": 1}, [30, 45]),
        ({"mode": "mean", "padding_idx": 1}, [30, 45]),
        ({"mode": "max", "padding_idx": 2}, [15, 30]),
    ],
    ids=str,
)
def test_a_bag_follows_its_mode_and_padding(dtype, options, right):
    bag = qops.quantize_dynamic(
        nn.EmbeddingBag.from_pretrained(W, **options), dtype=dtype
    )
    assert bag(torch.tensor([[1, 2]]))[0].tolist() == pytest.approx(right)


@pytest.mark.parametrize("width", [1, 3, 17])
@pytest.mark.parametrize("twin_type", [nn.Embedding, nn.EmbeddingBag])
def test_a_4_bit_table_of_odd_width_gains_no_column(width, twin_type):
    twin, indices = twin_type(4, width), torch.tensor([[1, 2]])
    layer = convert(twin, torch.uint4)
    assert error(layer(indices), twin(indices)) < 0.1
    assert layer.weight.clone().shape == (4, width)


def test_a_4_bit_row_beyond_float16_is_named():
    model = nn.Sequential(
        nn.Embedding.from_pretrained(torch.tensor([[0.0, 1], [-70000, 0]]))
    )
    with pytest.raises(RuntimeError, match=r"cannot convert '0' \(Embedding\).*row 1"):
        qops.quantize_dynamic(model, dtype=torch.uint4)


@pytest.mark.parametrize(
    "twin", [nn.Linear(1, 1), nn.GRUCell(1, 1), nn.LSTM(1, 1)], ids=str
)
def test_fp16_clamps_a_copy(twin):
    name, weight = next(twin.named_parameters())
    weight.data.fill_(1e5)
    with pytest.warns(UserWarning, match="clamped"):
        layer = convert(twin, torch.float16)
    assert (weight == 1e5).all()
    assert (getattr(layer, name) == 65504).all()
