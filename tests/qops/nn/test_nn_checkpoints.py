"""`state_dict`: its form, its files, and what loading refuses."""

import copy
import io
from functools import partial
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import qops
from support.layers import (
    LAYERS,
    LanguageModel,
    Tagger,
    assert_same,
    case_name,
    convert,
    error,
    every_layer,
    held_bytes,
    leaves,
    make,
    sample,
    tokens,
)
from support.stored_models import Assorted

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
        written = model.state_dict()
        kept = [key for key in state if not key.endswith("qops_version")]
        assert_same([written[key] for key in kept], [state[key] for key in kept])
    # The newest version is also the one that is written.
    torch.testing.assert_close(dict(model.state_dict()), state, rtol=0, atol=0)


@every_layer
def test_a_released_checkpoint_loads(kind, dtype):
    assert_loads_fixture(make(kind, dtype), case_name(kind, dtype))


def test_a_released_checkpoint_with_ties_loads():
    model = nn.Sequential(nn.Embedding(9, 5), nn.Linear(5, 9))
    model[1].weight = model[0].weight
    assert_loads_fixture(qops.quantize_dynamic(model, EVERYTHING), "tied")


def test_a_released_checkpoint_with_attention_and_own_forwards_loads():
    model = qops.quantize_dynamic(Assorted())
    state = safetensors.torch.load_file(FIXTURES / "v2/assorted.safetensors")
    input, output = state.pop("sample.input"), state.pop("sample.output")
    model.load_state_dict(state)
    assert error(model(input), output) < 0.005
    torch.testing.assert_close(dict(model.state_dict()), state, rtol=0, atol=0)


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
    if dtype == torch.int8:
        state = safetensors.torch.load_file(FIXTURES / f"v1/{kind}-int8.safetensors")
        layer.load_state_dict(state, strict=False)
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
    assert state["qops_version"] == 2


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


def test_a_bias_that_was_left_on_the_meta_device_is_not_skipped():
    state = qops.quantize_dynamic(LanguageModel()).state_dict()
    del state["head.bias"]
    with torch.device("meta"):
        model = qops.quantize_dynamic(LanguageModel())
    assert model.load_state_dict(state, strict=False).missing_keys == ["head.bias"]
    with pytest.raises(RuntimeError, match="bias is still on the meta device"):
        model(tokens())


class Positioned(nn.Module):
    def __init__(self):
        super().__init__()
        self.places, self.fc = nn.Embedding(3, 4), nn.Linear(4, 4)
        self.register_buffer("positions", torch.arange(3), persistent=False)

    def forward(self, input):
        return self.fc(input + self.places(self.positions))


def test_a_buffer_that_was_left_on_the_meta_device_is_not_read():
    source, input = qops.quantize_dynamic(Positioned()), torch.randn(3, 4)
    with torch.device("meta"):
        model = qops.quantize_dynamic(Positioned())
    assert model(input.to("meta")).shape == (3, 4)
    model.load_state_dict(source.state_dict(), assign=True)
    with pytest.raises(RuntimeError, match="positions of Positioned is still on"):
        model(input)
    model.positions = torch.arange(3)
    assert_same(model(input), source(input))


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
        state["head.weight_rotated_codes"].data_ptr()
        == state["embed.weight_rotated_codes"].data_ptr()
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
        assert state["0.bias"].data_ptr() != state["1.bias"].data_ptr()
        assert state["1.bias"].data_ptr() == state["2.bias"].data_ptr()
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
    assert state["head.weight_rotated_codes"] is state["embed.weight_rotated_codes"]
    assert not state["head.weight_rotated_codes"].equal(
        older["head.weight_rotated_codes"]
    )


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
            torch.tensor(3),
            "qops_version is 3, but this release of qops reads versions 1 to 2",
        ),
        ("GRU", "qops_version", None, "0.qops_version is missing"),
        ("GRU", "weight_hh_l0", torch.ones(15, 5), "both in float and quantized"),
        ("GRU", "weight_hh_l0", torch.ones(5, 15), r"must be .* of shape \(15, 5\)"),
        ("GRU", "weight_hh_l0_scales", None, "0.weight_hh_l0_scales is missing"),
        (
            "GRU",
            "weight_hh_l0_scales",
            -torch.ones(15),
            "0.weight_hh_l0 is damaged.*scales must be positive",
        ),
        (
            "GRU",
            "weight_hh_l0_rotated_codes",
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


@every_layer
def test_a_float_checkpoint_is_quantized(kind, dtype):
    twin, layer, input = LAYERS[kind](), make(kind, dtype), sample(kind)
    layer.load_state_dict(twin.state_dict())
    assert_same(layer(input), convert(twin, dtype)(input))


@pytest.mark.parametrize("saved_spec", [None, EVERYTHING], ids=str)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_matrix_takes_the_checkpoints_format_and_stays_tied(saved_spec, mode):
    source, input = qops.quantize_dynamic(LanguageModel(), saved_spec), tokens()
    model = qops.quantize_dynamic(LanguageModel(), None if saved_spec else EVERYTHING)
    with mode():
        model = copy.deepcopy(model)
    state = source.state_dict()
    model.load_state_dict({k: v for k, v in state.items() if "embed" not in k}, False)
    assert_same(model(input), source(input))
    assert model.embed.weight_formats == source.embed.weight_formats
    assert model.embed.weight_dtype == source.embed.weight_dtype
    assert held_bytes(model) == held_bytes(source)


@every_layer
@pytest.mark.parametrize(
    "mode",
    [torch.inference_mode, partial(torch.autocast, "cpu")],
    ids=["inference", "autocast"],
)
def test_the_callers_mode_changes_nothing(kind, dtype, mode):
    source, input = make(kind, dtype), sample(kind)
    with mode():
        layers = [copy.deepcopy(make(kind, dtype)) for _ in "ab"]
        layers[0].load_state_dict(source.state_dict())
    layers[1].load_state_dict(source.state_dict())
    for layer in layers:
        assert_same(layer(input), source(input))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("width", "other"), [(7, 8), (8, 7)])
def test_a_4_bit_table_of_the_next_width_is_refused(version, width, other):
    def table(columns):
        return qops.nn.Embedding(20, columns, dtype=torch.uint4)

    state = table(width).state_dict() | {"qops_version": torch.tensor(version)}
    if version == 1:
        del state["weight_columns"]
    table(width).load_state_dict(state)
    with pytest.raises(RuntimeError, match=rf"{width}.*, but this layer .*{other}"):
        table(other).load_state_dict(state)


@pytest.mark.parametrize(
    "rows",
    [
        torch.zeros(40, 8),
        torch.full((40, 8), 0.3),
        torch.eye(64)[:40],
        nn.functional.pad(torch.linspace(0, 1, 280).view(40, 7), (0, 1)),
        -torch.arange(80.0).view(40, 2),
    ],
    ids=["zeros", "constant", "one-hot", "zero column", "falling"],
)
def test_a_version_1_table_whose_last_column_is_its_least_loads(rows):
    source = qops.nn.Embedding.from_pretrained(rows, dtype=torch.uint4)
    state = source.state_dict() | {"qops_version": torch.tensor(1)}
    del state["weight_columns"]
    layer = qops.nn.Embedding(*rows.shape, dtype=torch.uint4)
    layer.load_state_dict(state)
    assert layer.weight.equal(source.weight)


def test_a_version_1_table_that_only_looks_narrower_can_state_its_width():
    rows = nn.functional.pad(torch.rand(20, 6), (0, 2))
    layer = qops.nn.Embedding.from_pretrained(rows, dtype=torch.uint4)
    layer.load_state_dict(layer.state_dict() | {"qops_version": torch.tensor(1)})
    assert error(layer.weight, rows) < 0.1


def test_absent_layers_and_extra_keys_are_listed():
    model = nn.Sequential(
        qops.nn.Linear(6, 5, dtype=torch.float16), qops.nn.Linear(6, 5, bias=False)
    )
    state = qops.nn.Linear(6, 5).state_dict(prefix="1.")
    result = model.load_state_dict(state, strict=False)
    assert result.missing_keys == ["0.weight_codes", "0.bias"]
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
