"""What qops 0.1 stored of a whole model opens, although the defaults have changed."""

import copy
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import qops
from support.layers import assert_same, error, held_bytes
from support.stored_models import SPECS, Assorted

# Written by qops 0.1 on torch 2.13, and never to be rewritten.
FOLDER = Path(__file__).with_name("checkpoints") / "v1"
SAMPLES = safetensors.torch.load_file(FOLDER / "assorted-samples.safetensors")
each_spec = pytest.mark.parametrize("spec", SPECS)


def assert_gives(model, spec, tolerance):
    with torch.no_grad():
        assert error(model(SAMPLES["input"]), SAMPLES[spec]) < tolerance


@each_spec
def test_a_checkpoint_loads_into_todays_conversion(spec):
    model = qops.quantize_dynamic(Assorted(), SPECS[spec])
    file = FOLDER / f"assorted-{spec}.safetensors"
    for _ in range(2):
        assert safetensors.torch.load_model(model, file) == (set(), [])
        assert_gives(model, spec, 0.03)
    assert model.head._packed("weight") is model.embed._packed("weight")
    state = model.state_dict()
    codes = {
        key: value
        for key, value in safetensors.torch.load_file(file).items()
        if key.endswith(("_codes", "_scales", "_zero_points"))
    }
    assert "lstm.weight_ih_l0_codes" in codes
    assert_same([state[key] for key in codes], codes.values())
    again = qops.quantize_dynamic(Assorted(), SPECS[spec])
    again.load_state_dict(state)
    assert_same(again(SAMPLES["input"]), model(SAMPLES["input"]))


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_its_float_weights_are_quantized_as_a_conversion_would(device):
    state = torch.load(FOLDER / "assorted-default.pt")
    with torch.device(device):
        model = qops.quantize_dynamic(Assorted())
    model.load_state_dict(state, assign=device == "meta")
    assert_gives(model, "default", 0.03)
    twin = Assorted()
    twin.load_state_dict(state, strict=False)
    direct = qops.quantize_dynamic(twin)
    for name in "embed", "transposed", "casting", "encoder.layers.0.self_attn", "head":
        torch.testing.assert_close(
            model.get_submodule(name).state_dict(),
            direct.get_submodule(name).state_dict(),
            rtol=0,
            atol=0,
        )


@each_spec
def test_a_pickled_model_runs_and_goes_on_working(spec):
    model = torch.load(FOLDER / f"assorted-{spec}.pickle", weights_only=False)
    assert_gives(model, spec, 0.005)
    assert model.lstm.weight_dtype == torch.int8
    assert set(model.lstm.weight_formats.values()) == {"int8"}
    assert_same(model.head.bias, model.bias)
    assert "dtype=torch.int8" in repr(model)
    other = copy.deepcopy(model)
    other.load_state_dict(model.state_dict())
    assert_same(other(SAMPLES["input"]), model(SAMPLES["input"]))
    assert held_bytes(other) == held_bytes(model)
    further = qops.quantize_dynamic(model)
    assert isinstance(further.casting, qops.nn.Linear)
    assert_gives(further, spec, 0.03)


@pytest.mark.skipif(torch.__version__ < "2.13", reason="it is a file of torch 2.13")
def test_an_exported_program_runs():
    program = torch.export.load(FOLDER / "assorted-embeddings.pt2")
    assert_gives(program.module(), "embeddings", 0.005)


def test_packed_weights_multiply():
    input = torch.randn(4, 7)
    exact = nn.functional.linear(input, SAMPLES["weight"], SAMPLES["bias"])
    assert error(qops.linear_dynamic(input, SAMPLES["packed_int8"]), exact) < 0.02
    assert (
        error(qops.linear_dynamic_fp16(input, SAMPLES["packed_float16"]), exact) < 1e-3
    )
