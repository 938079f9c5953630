"""A conversion is recorded as data, and done again on a fresh model."""

import json

import pytest
import torch
from torch import nn

import qops
from qops._dynamic.recipe import record, replay
from support.layers import assert_same, held_bytes, tokens
from support.stored_models import SPECS, Assorted


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_replay_gives_the_same_structure(spec, device):
    model = qops.quantize_dynamic(Assorted(), {"lstm"}, reduce_range=False)
    model, input = qops.quantize_dynamic(model, spec), tokens()
    recipes = json.loads(json.dumps(record(model)))
    with torch.device(device):
        again = replay(Assorted(), recipes)
    assert record(again) == recipes
    assert list(map(type, again.modules())) == list(map(type, model.modules()))
    assert len(list(again.buffers())) == len(list(model.buffers()))
    again.load_state_dict(model.state_dict(), assign=device == "meta")
    assert_same(again(input), model(input))
    assert device == "meta" or held_bytes(again) == held_bytes(model)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (nn.Sequential(), "no module '0'"),
        (nn.Sequential(nn.LSTM(4, 4)), r"'0' \(LSTM\): it was a GRU"),
        (
            nn.Sequential(nn.GRU(4, 4, 2)),
            "it had the weights weight_ih_l0, weight_hh_l0",
        ),
        (nn.Sequential(qops.nn.GRU(4, 4)), "already quantized"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_model_is_refused(model, words):
    with pytest.raises(ValueError, match=words):
        replay(model, record(nn.Sequential(qops.nn.GRU(4, 4))))
