"""`state_dict`: its form, its files, and what loading refuses."""

import copy
import io
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import qops
from support.layers import (
    LanguageModel,
    Tagger,
    assert_same,
    case_name,
    every_layer,
    held_bytes,
    leaves,
    make,
    sample,
    tokens,
)

# Never rewrite these: every later release must load them. A new version adds a folder.
FIXTURES = Path(__file__).with_name("checkpoints")
EVERYTHING = {nn.Embedding, nn.LSTM, nn.Linear}


def saved(value):
    file = io.BytesIO()
    torch.save(value, file)
    return io.BytesIO(file.getvalue())


def assert_loads_fixture(model, name):
    files = sorted(FIXTURES.glob(f"v*/{name}.safetensors"))
    assert files
    for file in files:
        state = safetensors.torch.load_file(file)
        input = state.pop("sample.input")
        outputs = [state.pop(key) for key in sorted(state) if key.startswith("sample.")]
        model.load_state_dict(state)
        torch.testing.assert_close(leaves(model(input)), outputs)
    # The newest version is also the one that is written.
    torch.testing.assert_close(dict(model.state_dict()), state, rtol=0, atol=0)


@every_layer
def test_a_released_checkpoint_loads(kind, dtype):
    assert_loads_fixture(make(kind, dtype), case_name(kind, dtype))


def test_a_released_checkpoint_with_ties_loads():
    model = nn.Sequential(nn.Embedding(9, 5), nn.Linear(5, 9))
    model[1].weight = model[0].weight
    assert_loads_fixture(qops.quantize_dynamic(model, EVERYTHING), "tied")


@every_layer
def test_a_checkpoint_goes_through_files(kind, dtype):
    layer, input = make(kind, dtype), sample(kind)
    state = layer.state_dict()
    assert all(type(t) is torch.Tensor and not t.is_quantized for t in state.values())
    for loaded in torch.load(saved(state)), safetensors.torch.load(
        safetensors.torch.save(state)
    ):
        for assign in False, True:
            other = make(kind, dtype)
            other.load_state_dict(loaded, assign=assign)
            assert_same(other(input), layer(input))


@every_layer
def test_the_parts_mean_what_the_manual_says(kind, dtype):
    layer = make(kind, dtype)
    state = layer.state_dict()
    name = next(key for key in state if key.endswith("_codes")).removesuffix("_codes")
    codes = state[f"{name}_codes"]
    scales, points, offsets = (
        state.get(f"{name}_{part}", torch.tensor([default]))[:, None].float()
        for part, default in [("scales", 1), ("zero_points", 0), ("offsets", 0)]
    )
    if dtype == torch.uint4:
        codes = torch.stack([codes & 15, codes >> 4], dim=2).flatten(1)[:, :5]
    torch.testing.assert_close(
        (codes - points) * scales + offsets, getattr(layer, name).clone()
    )
    assert state["qops_version"] == 1


@pytest.mark.parametrize("model_type", [Tagger, LanguageModel])
@pytest.mark.parametrize("dtype", [torch.int8, torch.float16], ids=str)
def test_a_model_on_the_meta_device_is_converted_and_then_loaded(model_type, dtype):
    spec = EVERYTHING if dtype == torch.int8 else None
    model, input = qops.quantize_dynamic(model_type(), spec, dtype), tokens()
    with torch.device("meta"):
        skeleton = qops.quantize_dynamic(model_type(), spec, dtype)
    skeleton.load_state_dict(torch.load(saved(model.state_dict())), assign=True)
    assert_same(skeleton(input), model(input))
    assert not any(t.is_meta for t in [*skeleton.parameters(), *skeleton.buffers()])
    assert len(list(skeleton.buffers())) == len(list(model.buffers()))


def test_a_layer_from_to_empty_can_be_loaded():
    layer, input = qops.nn.Linear(6, 5), sample("Linear")
    empty = qops.nn.Linear(6, 5, device="meta").to_empty(device="cpu")
    empty.load_state_dict(layer.state_dict())
    assert_same(empty(input), layer(input))


def test_a_layer_made_in_inference_mode_can_be_loaded_outside_it():
    with torch.inference_mode():
        model = qops.quantize_dynamic(nn.Sequential(nn.Linear(6, 5)))
    other, input = nn.Sequential(make("Linear", torch.int8)), sample("Linear")
    model.load_state_dict(other.state_dict())
    assert_same(model(input), other(input))


def test_a_tied_weight_is_stored_once_and_stays_tied(tmp_path):
    model, other = (qops.quantize_dynamic(LanguageModel(), EVERYTHING) for _ in "ab")
    input, size = tokens(), held_bytes(other)
    state = torch.load(saved(model.state_dict()))
    assert (
        state["head.weight_codes"].data_ptr() == state["embed.weight_codes"].data_ptr()
    )
    safetensors.torch.save_model(model, tmp_path / "model.safetensors")
    for load in (
        lambda target: target.load_state_dict(state),
        lambda target: target.load_state_dict(state, assign=True),
        lambda target: safetensors.torch.load_model(
            target, tmp_path / "model.safetensors"
        ),
    ):
        target = copy.deepcopy(other)
        load(target)
        assert_same(target(input), model(input))
        assert held_bytes(target) == size


def test_equal_weights_that_are_not_tied_share_nothing():
    twin = nn.Linear(6, 5)
    model = qops.quantize_dynamic(nn.Sequential(twin, copy.deepcopy(twin)))
    assert len(safetensors.torch.load(safetensors.torch.save(model.state_dict()))) == 10


@pytest.mark.parametrize("zeroed", ["saved", "loaded"])
def test_biases_of_tied_weights_are_shared_only_if_they_are_tied(zeroed, tmp_path):
    models = {}
    for name in "saved", "loaded":
        twin = nn.Sequential(*(nn.Linear(6, 6) for _ in range(3)))
        twin[1].weight = twin[2].weight = twin[0].weight
        twin[2].bias = twin[1].bias
        if name == zeroed:
            for layer in twin:
                nn.init.zeros_(layer.bias)
        models[name] = qops.quantize_dynamic(twin)
        state = models[name].state_dict()
        assert state["0.bias"] is not state["1.bias"]
        assert state["1.bias"] is state["2.bias"]
    safetensors.torch.save_model(models["saved"], tmp_path / "model.safetensors")
    safetensors.torch.load_model(models["loaded"], tmp_path / "model.safetensors")
    input = torch.randn(3, 6)
    assert_same(models["loaded"](input), models["saved"](input))


def test_ties_survive_an_older_state_that_is_still_held():
    model, other = (qops.quantize_dynamic(LanguageModel(), EVERYTHING) for _ in "ab")
    state = {}
    older = dict(model.state_dict(destination=state))
    model.load_state_dict(other.state_dict())
    model.state_dict(destination=state)
    assert state["head.weight_codes"] is state["embed.weight_codes"]
    assert not state["head.weight_codes"].equal(older["head.weight_codes"])


def test_a_destination_that_is_used_again_gets_the_new_weights():
    layer, other, state = qops.nn.Linear(6, 5), qops.nn.Linear(6, 5), {}
    layer.state_dict(destination=state)
    layer.load_state_dict(other.state_dict())
    assert_same(
        layer.state_dict(destination=state).values(), other.state_dict().values()
    )


@pytest.mark.parametrize(
    ("kind", "key", "value", "words"),
    [
        (
            "GRU",
            "qops_version",
            torch.tensor(2),
            "qops_version is 2, but this release of qops reads version 1",
        ),
        ("GRU", "weight_hh_l0_scales", None, "0.weight_hh_l0_scales is missing"),
        (
            "GRU",
            "weight_hh_l0_scales",
            -torch.ones(15),
            "0.weight_hh_l0 is damaged.*scales must be positive",
        ),
        (
            "GRU",
            "weight_hh_l0_codes",
            torch.ones(15, 5).half(),
            r"must be torch.int8 of shape \(15, 5\) for this layer, but is torch.float16",
        ),
        (
            "GRU",
            "bias_hh_l0",
            torch.ones(14),
            r"0.bias_hh_l0 must be torch.float32 of shape \(15,\)",
        ),
        ("GRU", "bias_hh_l0", [1.0], "must be a tensor, but is a list"),
        ("GRU", "bias_hh_l0", torch.ones(15, device="meta"), "holds no values"),
        (
            "Embedding",
            "weight_offsets",
            torch.full((9,), torch.nan),
            "0.weight is damaged.*finite",
        ),
    ],
)
def test_a_bad_entry_is_named_and_the_layer_is_unchanged(kind, key, value, words):
    model, other = (nn.Sequential(make(kind, torch.int8)) for _ in "ab")
    before, state = model.state_dict(), other.state_dict()
    state[f"0.{key}"] = value
    with pytest.raises(RuntimeError, match=words):
        model.load_state_dict(
            {k: v for k, v in state.items() if v is not None}, strict=False
        )
    assert_same(model.state_dict().values(), before.values())


def test_a_float_checkpoint_is_refused_even_when_not_strict():
    with pytest.raises(RuntimeError, match="load a float checkpoint before converting"):
        qops.nn.Linear(6, 5).load_state_dict(nn.Linear(6, 5).state_dict(), strict=False)


def test_absent_layers_and_extra_keys_are_listed():
    model = nn.Sequential(
        qops.nn.Linear(6, 5, dtype=torch.float16), qops.nn.Linear(6, 5, bias=False)
    )
    state = qops.nn.Linear(6, 5).state_dict(prefix="1.")
    result = model.load_state_dict(state, strict=False)
    assert result.missing_keys == ["0.qops_version", "0.weight_codes", "0.bias"]
    assert result.unexpected_keys == ["1.bias"]


@pytest.mark.parametrize("absent", ["weight", "bias"])
def test_a_weight_and_its_bias_can_be_loaded_apart(absent):
    layer, other = qops.nn.Linear(6, 5), qops.nn.Linear(6, 5)
    given = {
        key: value for key, value in other.state_dict().items() if absent not in key
    }
    expected = layer.state_dict() | given
    layer.load_state_dict(given, strict=False)
    assert_same(layer.state_dict().values(), expected.values())
    with pytest.raises(RuntimeError, match=f"{absent}.* is missing"):
        qops.nn.Linear(6, 5, device="meta").load_state_dict(given, strict=False)
