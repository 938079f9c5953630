"""Models that torch's `quantize_dynamic` has already converted."""

import pytest
import torch
from torch import nn

import qops
from support.layers import (
    TOLERANCE,
    Tagger,
    assert_same,
    converted_names,
    error,
    quietly,
    sample,
    tokens,
    torch_quantization,
)


def by_torch(model, *arguments):
    with quietly():
        return torch_quantization().quantize_dynamic(model, *arguments)


@pytest.mark.parametrize(
    "qconfig",
    [
        "default_dynamic_qconfig",
        "per_channel_dynamic_qconfig",
        "float16_dynamic_qconfig",
    ],
)
@pytest.mark.parametrize(
    "twin",
    [
        nn.Linear(6, 5),
        nn.Linear(6, 5, bias=False),
        nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True),
        nn.GRU(6, 5, 2),
        nn.LSTMCell(6, 5),
        nn.GRUCell(6, 5),
        nn.RNNCell(6, 5, nonlinearity="relu"),
    ],
    ids=str,
)
def test_a_layer_keeps_its_codes(twin, qconfig):
    spec = {"0": getattr(torch_quantization(), qconfig)}
    theirs, input = by_torch(nn.Sequential(twin), spec), sample(type(twin).__name__)
    model = qops.quantize_dynamic(theirs)
    direct = qops.quantize_dynamic(nn.Sequential(twin), spec)
    torch.testing.assert_close(model.state_dict(), direct.state_dict(), rtol=0, atol=0)
    assert error(model(input), twin(input)) < TOLERANCE[model[0].weight_dtype]
    assert_same(type(model[0]).from_float(theirs[0])(input), model(input))


@pytest.mark.parametrize("dtype", [torch.quint8, torch.quint4x2], ids=str)
def test_a_bag_keeps_its_rows(dtype):
    theirs = by_torch(nn.Sequential(nn.EmbeddingBag(9, 6, mode="sum")), None, dtype)
    arguments = torch.arange(9), torch.tensor([0, 4])
    torch.testing.assert_close(
        qops.quantize_dynamic(theirs)[0](*arguments), theirs[0](*arguments)
    )


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_a_bag_gives_torchs_result_and_says_how_to_get_floats(mode):
    twin = nn.Sequential(nn.EmbeddingBag(9, 6, mode=mode, padding_idx=0))
    theirs, arguments = by_torch(twin, None, torch.quint8), (
        torch.arange(9),
        torch.tensor([0, 4]),
    )
    with pytest.warns(UserWarning, match="sums.*set its mode and padding_idx"):
        bag = qops.quantize_dynamic(theirs)[0]
    torch.testing.assert_close(bag(*arguments), theirs[0](*arguments))
    bag.mode, bag.padding_idx = mode, 0
    assert error(bag(*arguments), twin[0](*arguments)) < 0.01


def test_a_whole_model_leaves_torch_ao_behind():
    twin, input = Tagger(), tokens()
    theirs = by_torch(by_torch(twin), None, torch.quint8)
    model = qops.quantize_dynamic(theirs)
    assert converted_names(model) == ["embed", "lstm", "head.0", "head.2"]
    assert not [
        module for module in model.modules() if "torch.ao" in type(module).__module__
    ]
    assert error(model(input), twin(input)) < 0.02
    # Its checkpoint fits a model that was converted from float.
    other = qops.quantize_dynamic(Tagger(), {nn.Embedding, nn.LSTM, nn.Linear})
    other.load_state_dict(model.state_dict())
    assert_same(other(input), model(input))


def test_the_same_spec_converts_the_same_layers():
    theirs = by_torch(Tagger(), {"head.0"})
    assert converted_names(qops.quantize_dynamic(theirs, {"head.0"})) == ["head.0"]
    words = r"'head.0'.*torch has quantized it to torch\.int8"
    with pytest.warns(UserWarning, match=words):
        model = qops.quantize_dynamic(theirs, dtype=torch.float16)
    assert converted_names(model) == ["lstm", "head.2"]
    with pytest.raises(ValueError, match="torch has quantized it to"):
        qops.nn.Linear.from_float(theirs.head[0], torch.float16)


def test_a_fused_relu_is_kept():
    torch_quantization()
    fused = torch.ao.nn.intrinsic.LinearReLU(nn.Linear(6, 5), nn.ReLU())
    twin, input = nn.Sequential(fused), sample("Linear")
    for source in twin, by_torch(twin, {type(fused), nn.Linear}):
        model = qops.quantize_dynamic(source)
        assert converted_names(model) == ["0.0"]
        assert error(model(input), twin(input)) < 0.03


def test_a_table_that_torch_has_scrambled_is_refused():
    theirs = by_torch(nn.Sequential(nn.EmbeddingBag(9, 3)), None, torch.quint4x2)
    with pytest.raises(
        ValueError, match=r"cannot convert '0'.*4-bit table of odd width"
    ):
        qops.quantize_dynamic(theirs)


def test_a_layer_of_torchs_that_qops_lacks_is_reported():
    torch_quantization()
    mapping = {nn.Conv1d: torch.ao.nn.quantized.dynamic.Conv1d}
    theirs = by_torch(Tagger(), {nn.Conv1d}, torch.qint8, mapping)
    with quietly():
        assert "no quantized form" in qops.quantization_report(theirs)["conv"].reason
