"""What real models do to their layers: ties, hooks, subclasses and reparametrizations."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

import qops
from support.layers import (
    LanguageModel,
    assert_same,
    converted_names,
    error,
    held_bytes,
    matrix_dtypes,
    quietly,
    tokens,
)

both_ways = pytest.mark.parametrize("inplace", [False, True])


def reason(model, name, *arguments):
    layer = qops.quantization_report(model, *arguments)[name]
    assert not layer.converted
    return layer.reason


def test_a_head_tied_to_a_float_embedding_stays_tied_to_it():
    twin = LanguageModel()
    model = qops.quantize_dynamic(twin)
    assert converted_names(model) == ["body"]
    assert model.head.weight is model.embed.weight
    assert (
        reason(twin, "head") == "its weight is tied to 'embed', which is not converted"
    )
    assert converted_names(qops.quantize_dynamic(twin, dtype=torch.uint8)) == []
    with pytest.raises(ValueError, match=r"cannot convert 'head'.*tied to 'embed'"):
        qops.quantize_dynamic(twin, {"head"})


@both_ways
def test_a_head_and_its_embedding_become_one_tensor(inplace):
    twin, input = LanguageModel(), tokens()
    expected = twin(input)
    model = qops.quantize_dynamic(twin, {"embed", "head"}, inplace=inplace)
    for copied in (
        model,
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        model.half().float(),
    ):
        assert held_bytes(copied) - held_bytes(copied.body) < 1.5 * 200 * 64
        assert_same(copied.embed(torch.arange(200)), copied.head.weight)
        assert error(copied(input), expected) < 0.02


@pytest.mark.parametrize(
    "spec",
    [
        {"embed": torch.uint4, "head": torch.int8},
        {"embed": torch.uint8, "head": torch.float16},
    ],
    ids=str,
)
def test_tied_layers_cannot_take_two_forms(spec):
    with pytest.raises(
        ValueError, match=r"cannot convert 'embed'.*tied to 'head', which is to use"
    ):
        qops.quantize_dynamic(LanguageModel(), spec)


def test_a_table_that_rescales_its_tied_weight_stays_in_float():
    twin = LanguageModel()
    twin.embed.max_norm = 1.0
    assert "max_norm" in reason(twin, "head", {nn.Embedding, nn.Linear})


@matrix_dtypes
@pytest.mark.parametrize("tie", ["parameter", "memory", "buffer"])
def test_tied_linears_keep_their_own_biases(dtype, tie):
    twin = nn.Sequential(
        nn.Linear(64, 64), nn.Linear(64, 64), nn.Linear(64, 64, bias=False)
    )
    for layer in twin[1:]:
        layer.weight = (
            twin[0].weight if tie == "parameter" else nn.Parameter(twin[0].weight.data)
        )
    if tie == "buffer":
        for layer in twin:
            layer.register_buffer("weight", layer._parameters.pop("weight").data)
    model, input = qops.quantize_dynamic(twin, dtype=dtype), torch.randn(3, 64)
    assert held_bytes(model) < 1.2 * held_bytes(
        qops.quantize_dynamic(nn.Linear(64, 64), dtype=dtype)
    )
    assert_same([model[0].bias, model[1].bias], [twin[0].bias, twin[1].bias])
    for layer, exact in zip(model, twin, strict=True):
        assert error(layer(input), exact(input)) < 0.02


def test_tied_cells_share_what_has_the_same_bias():
    twin = nn.ModuleList([nn.GRUCell(6, 5), nn.GRUCell(6, 5)])
    for name in "weight_ih", "bias_ih", "weight_hh":
        setattr(twin[1], name, getattr(twin[0], name))
    model, input = qops.quantize_dynamic(twin), torch.randn(3, 6)
    assert len(list(model.buffers())) == 3
    assert_same(model[1](input), qops.nn.GRUCell.from_float(twin[1])(input))


def test_a_weight_that_the_parent_also_registers_stays_in_float():
    twin = nn.Sequential(nn.Linear(4, 4))
    twin.table = twin[0].weight
    assert "tied to ''" in reason(twin, "0")


@both_ways
def test_a_module_registered_twice_stays_one(inplace):
    layer = nn.Linear(4, 4)
    model = qops.quantize_dynamic(
        nn.Sequential(layer, layer, nn.Sequential(layer)), {"1"}, inplace=inplace
    )
    assert type(model[0]) is qops.nn.Linear
    assert model[0] is model[1] is model[2][0]
    with pytest.raises(ValueError, match="'0' and '1' are one module"):
        qops.quantize_dynamic(nn.Sequential(layer, layer), {"0": torch.int8, "1": None})


@both_ways
def test_hooks_and_attributes_move_to_the_new_layer(inplace):
    twin, input = nn.Sequential(nn.Linear(4, 4)), torch.randn(2, 4)
    plain = qops.quantize_dynamic(twin)
    twin[0].gain = 3
    twin[0].register_forward_pre_hook(
        lambda _, args, kwargs: ((-args[0],), kwargs), with_kwargs=True
    )
    handle = twin[0].register_forward_hook(lambda layer, _, output: output * layer.gain)
    model = qops.quantize_dynamic(twin, inplace=inplace)
    assert_same(model(input), plain(-input) * 3)
    handle.remove()
    assert_same(model(input), plain(-input) * (1 if inplace else 3))


class Initialized(nn.Linear):
    def reset_parameters(self):
        nn.init.eye_(self.weight)
        nn.init.zeros_(self.bias)


class Doubled(nn.Linear):
    def forward(self, input):
        return 2 * super().forward(input)


class Described(nn.Linear):
    @property
    def fan(self):
        return self.in_features


def patched():
    layer = nn.Linear(4, 4)
    layer.forward = torch.relu
    return layer


def with_buffer():
    layer = nn.Linear(4, 4)
    layer.register_buffer("mask", torch.ones(4))
    return layer


def test_a_subclass_that_only_initializes_is_converted():
    assert converted_names(qops.quantize_dynamic(nn.Sequential(Initialized(4, 4)))) == [
        "0"
    ]


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        (Doubled(4, 4), "Doubled defines its own forward"),
        (Described(4, 4), "Described defines its own fan"),
        (patched(), "its forward was replaced"),
        (with_buffer(), "it also holds mask"),
        (nn.Linear(4, 4, dtype=torch.complex64), "its weight is torch.complex64"),
        (nn.LazyLinear(4), "LazyLinear defines its own"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_that_does_more_stays_unless_singled_out(layer, words):
    twin = nn.Sequential(layer, nn.Linear(4, 4))
    assert converted_names(qops.quantize_dynamic(twin)) == ["1"]
    assert words in reason(twin, "0")
    with pytest.raises(ValueError, match=f"cannot convert '0'.*{words}"):
        qops.quantize_dynamic(twin, {"0"})
    with pytest.raises(ValueError, match=words):
        qops.nn.Linear.from_float(layer)


def test_a_mapping_vouches_for_a_subclass():
    model = qops.quantize_dynamic(
        nn.Sequential(Described(4, 4)), mapping={Described: qops.nn.Linear}
    )
    assert converted_names(model) == ["0"]


@both_ways
@pytest.mark.parametrize("twin_type", [nn.Linear, nn.GRU])
@pytest.mark.parametrize(
    "wrap",
    [
        parametrizations.weight_norm,
        parametrizations.spectral_norm,
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        lambda module, name: prune.l1_unstructured(module, name, 0.5),
    ],
    ids=[
        "weight_norm",
        "spectral_norm",
        "old weight_norm",
        "old spectral_norm",
        "prune",
    ],
)
def test_a_computed_weight_is_frozen(wrap, twin_type, inplace):
    layer, input = twin_type(8, 8), torch.randn(3, 8)
    with quietly():
        wrap(layer, "weight" if twin_type is nn.Linear else "weight_hh_l0")
        twin = nn.Sequential(nn.utils.weight_norm(nn.Conv1d(3, 3, 1)), layer)
    for parameter in layer.parameters():
        parameter.data.mul_(1.5)
    before = copy.deepcopy(layer.state_dict())
    model = qops.quantize_dynamic(twin, dtype=torch.float16, inplace=inplace)
    assert_same(layer.state_dict().values(), before.values())
    assert converted_names(model) == ["1"]
    assert not any(map(torch.is_tensor, vars(model[1]).values()))
    assert error(model[1](input), layer.eval()(input)) < 2e-3


@pytest.mark.parametrize(
    "mode", [torch.enable_grad, torch.no_grad, torch.inference_mode]
)
def test_torchs_transformer_calls_its_quantized_layers(mode):
    twin = nn.Transformer(16, 2, 1, 1, 32, batch_first=True).eval()
    source, target = torch.randn(2, 5, 16), torch.randn(2, 3, 16)
    padding = torch.arange(5) >= torch.tensor([[5], [3]])
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    model = qops.quantize_dynamic(twin)
    with mode(), torch.profiler.profile() as profile:
        result = model(source, target, **masks)
    assert error(result, twin(source, target, **masks)) < 0.02
    assert [event.name for event in profile.events() if "qops" in event.name] == [
        "qops::linear_dynamic"
    ] * 4
    assert "never calls it" in reason(twin, "encoder.layers.0.self_attn.out_proj")


def test_attentions_projection_is_converted_only_by_name():
    twin, input = nn.MultiheadAttention(16, 2, batch_first=True).eval(), torch.randn(
        2, 3, 16
    )
    model = qops.quantize_dynamic(twin, {"out_proj"})
    assert converted_names(model) == ["out_proj"]
    with torch.no_grad():
        assert 0 < error(model(input, input, input), twin(input, input, input)) < 0.01
    with pytest.raises(
        ValueError,
        match="asks for MultiheadAttention, but nothing in it can be converted",
    ):
        qops.quantize_dynamic(twin, {nn.MultiheadAttention})
