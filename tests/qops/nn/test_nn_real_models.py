"""What real models do to their layers: ties, hooks, subclasses and reparametrizations."""

import copy
import pickle
import threading
import weakref
from functools import lru_cache, partial
from types import MethodType, SimpleNamespace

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


@both_ways
@pytest.mark.parametrize("spec", [None, {nn.Linear}, {"head"}, {""}], ids=str)
def test_a_tied_head_takes_its_embedding_along_in_float16(spec, inplace):
    twin, input = LanguageModel(), tokens()
    expected = twin(input)
    assert "tied to 'embed'" in qops.quantization_report(twin, spec)["head"].reason
    model = qops.quantize_dynamic(twin, spec, inplace=inplace)
    assert model.head.weight_dtype == model.embed.weight_dtype == torch.float16
    assert held_bytes(model) - held_bytes(model.body) < 2.7 * 200 * 64
    assert error(model(input), expected) < 0.02


@pytest.mark.filterwarnings("ignore:.*stay in float")
def test_a_head_stays_with_an_embedding_that_must_stay():
    twin, spec = LanguageModel(), {nn.Linear: torch.int8, "embed": None}
    model = qops.quantize_dynamic(twin, spec)
    assert converted_names(model) == ["body"]
    assert model.head.weight is model.embed.weight
    assert "tied to 'embed', which is not converted" in reason(twin, "head", spec)
    assert converted_names(qops.quantize_dynamic(twin, dtype=torch.uint8)) == []


@both_ways
def test_a_bias_that_the_parent_also_holds_stays_one(inplace):
    twin, input = nn.Sequential(nn.Linear(4, 4)), torch.zeros(4)
    twin.bias = twin[0].bias
    model = qops.quantize_dynamic(twin, inplace=inplace)
    assert model.bias is model[0].bias
    model.bias.data.fill_(2)
    assert model(input).tolist() == [2] * 4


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
        {"embed": None, "head": torch.int8},
    ],
    ids=str,
)
def test_tied_layers_that_are_given_two_forms_are_untied(spec):
    twin, input = LanguageModel(), tokens()
    model = qops.quantize_dynamic(twin, spec)
    assert {
        name: getattr(getattr(model, name), "weight_dtype", None) for name in spec
    } == spec
    assert error(model(input), twin(input)) < 0.15
    assert "untied" in str(qops.quantization_report(twin, spec))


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
    with pytest.warns(UserWarning, match="'0' and '1' are one module"):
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


class Wrapper(nn.Sequential):
    @classmethod
    def from_float(cls, module):
        return cls(qops.nn.Linear.from_float(module))


def test_a_forward_hook_runs_once_however_the_layer_is_made():
    twin, input = nn.Linear(4, 4), torch.randn(3, 4)
    twin.register_forward_hook(lambda _, args, output: 2 * output)
    wrapped = qops.quantize_dynamic(twin, mapping={nn.Linear: Wrapper})
    for layer in qops.nn.Linear.from_float(twin), wrapped:
        assert error(layer(input), twin(input)) < 0.03


@pytest.mark.parametrize("way", ["copy", "inplace", "from_float"])
def test_state_dict_hooks_move_to_the_new_layer(way):
    def save(layer, state, prefix, _):
        state[prefix + "gain"] = torch.tensor(layer.gain)

    def load(layer, state, prefix, *_):
        layer.gain = state.pop(prefix + "gain").item()

    twin, calls = nn.Sequential(nn.Linear(4, 4)), []
    twin[0].gain = 3
    twin[0].register_state_dict_pre_hook(lambda *_: calls.append("saving"))
    twin[0].register_state_dict_post_hook(save)
    twin[0].register_load_state_dict_pre_hook(load)
    twin[0].register_load_state_dict_post_hook(lambda *_: calls.append("loaded"))
    inplace = way == "inplace"
    if way == "from_float":
        model = nn.Sequential(qops.nn.Linear.from_float(twin[0]))
    else:
        model = qops.quantize_dynamic(twin, inplace=inplace)
    state = model.state_dict()
    assert state["0.gain"] == 3
    model.load_state_dict(state | {"0.gain": torch.tensor(5)})
    assert (model[0].gain, twin[0].gain) == (5, 5 if inplace else 3)
    assert calls == ["saving", "loaded"]


class Indirect(nn.Module):
    def __init__(self, refer):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.steps = refer(self)

    def forward(self, input):
        return self.steps[0](input)


def through_an_object(model):
    helper = SimpleNamespace(layer=model.fc, lock=threading.Lock())
    return [lambda input: helper.layer(input)]


def through_the_weights(model):
    weight, bias = model.fc.weight, model.fc.bias
    return [lambda input: input @ weight.T + bias]


def through_views(model):
    model.matrix, bias = model.fc.weight.T, model.fc.bias.detach()
    return [lambda input: input @ model.matrix + bias]


def through_a_patched_method(model):
    original = model.fc.forward
    model.run = MethodType(lambda self, input: original(input), model)
    return [lambda input: model.run(input)]


def through_a_cache(model):
    model.find = lru_cache(lambda: model.fc)
    return [lambda input: model.find()(input)]


def through_a_weak_reference(model):
    model.owner = weakref.ref(model)
    return [lambda input: model.owner().fc(input)]


@both_ways
@pytest.mark.parametrize(
    "refer",
    [
        lambda model: [model.fc, torch.relu],
        lambda model: (model.fc,),
        lambda model: {0: model.fc},
        lambda model: [partial(model.fc)],
        lambda model: [lambda input, steps=(model.fc,): steps[0](input)],
        lambda model: [nn.Sequential(model.fc)],
        lambda model: [model.fc.__call__],
        lambda model: [model.fc.forward],
        lambda model: [lambda input: model.fc(input)],
        lambda model: [lambda input, layer=model.fc: layer(input)],
        through_an_object,
        through_the_weights,
        through_views,
        through_a_patched_method,
        through_a_cache,
        through_a_weak_reference,
    ],
)
def test_every_reference_to_a_layer_finds_the_new_one(refer, inplace):
    model, other = (
        qops.quantize_dynamic(Indirect(refer), inplace=inplace) for _ in "ab"
    )
    input = torch.randn(3, 4)
    model.load_state_dict(other.state_dict())
    assert error(model(input), other.fc(input)) < 0.02


def test_a_copy_still_reports_to_the_callers_objects():
    twin = nn.Sequential(nn.Linear(4, 4))
    watcher = SimpleNamespace(model=twin, calls=[])
    twin[0].register_forward_hook(lambda _, x, y: setattr(watcher, "last", y))
    trainer = SimpleNamespace(model=twin, calls=[], batches=(x for x in "ab"))
    twin.log = lambda: trainer.calls.append(next(trainer.batches))
    model = qops.quantize_dynamic(twin)
    assert model(torch.randn(4)) is watcher.last
    model.log()
    assert trainer.calls == ["a"]
    assert trainer.model is twin


@pytest.mark.parametrize(
    "keep", [lambda y: y, lambda y: (y,), lambda y: {"a": [SimpleNamespace(y=y)]}]
)
def test_a_module_that_holds_a_result_is_converted(keep):
    twin = nn.Sequential(nn.Linear(4, 4))
    twin.last = twin[0].last = keep(twin(torch.randn(4)))
    model = qops.quantize_dynamic(twin)
    assert converted_names(model) == ["0"]
    assert model.last is model[0].last is not twin.last


@both_ways
@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_weight_held_in_a_list_follows_what_is_loaded(inplace, device):
    with torch.device(device):
        twin = Indirect(
            lambda model: [
                partial(
                    nn.functional.linear, weight=model.fc.weight, bias=model.fc.bias
                )
            ]
        )
    model, input = qops.quantize_dynamic(twin, inplace=inplace), torch.randn(3, 4)
    other = qops.nn.Linear(4, 4)
    model.fc.load_state_dict(other.state_dict())
    assert error(model(input), other(input)) < 0.02


def test_in_place_a_layer_that_is_only_a_submodule_is_left_to_its_other_holders():
    layer = nn.Linear(4, 4)
    model = qops.quantize_dynamic(nn.Sequential(layer), inplace=True)
    assert (type(layer), type(model[0])) == (nn.Linear, qops.nn.Linear)


def test_what_else_a_layer_holds_is_kept():
    twin = nn.Linear(4, 4)
    twin.register_buffer("mask", torch.ones(4))
    for layer in qops.quantize_dynamic(twin), qops.nn.Linear.from_float(twin):
        assert layer.mask is not twin.mask
        assert layer.half().state_dict()["mask"].equal(torch.ones(4).half())


class Initialized(nn.Linear):
    def reset_parameters(self):
        nn.init.eye_(self.weight)
        nn.init.zeros_(self.bias)


class Described(nn.Linear):
    @property
    def fan(self):
        return self.in_features


class OutputOnly(nn.GRU):
    def forward(self, input):
        return super().forward(input)[0]


def patched():
    layer = nn.Linear(4, 4)
    layer.forward = torch.relu
    return layer


def test_a_subclass_that_only_initializes_is_converted():
    assert converted_names(qops.quantize_dynamic(nn.Sequential(Initialized(4, 4)))) == [
        "0"
    ]


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        (patched(), "its forward was replaced"),
        (nn.Linear(4, 4, dtype=torch.complex64), "its weight is torch.complex64"),
        (nn.LazyLinear(4), "it has not been initialized"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_that_cannot_be_converted_stays_and_is_named(layer, words):
    twin = nn.Sequential(layer, nn.Linear(4, 4))
    assert converted_names(qops.quantize_dynamic(twin)) == ["1"]
    assert words in reason(twin, "0")
    with pytest.raises(ValueError, match=f"cannot convert '0'.*{words}"):
        qops.quantize_dynamic(twin, {"0"})
    with pytest.raises(ValueError, match=words):
        qops.nn.Linear.from_float(layer)


def test_a_recurrent_layer_with_its_own_forward_stays():
    twin, words = nn.Sequential(OutputOnly(4, 4)), "OutputOnly defines its own forward"
    assert reason(twin, "0") == words
    with pytest.raises(ValueError, match=words):
        qops.quantize_dynamic(twin, {"0"})
    with pytest.raises(ValueError, match=words):
        qops.nn.GRU.from_float(twin[0])


def test_a_mapping_vouches_for_a_subclass():
    model = qops.quantize_dynamic(
        nn.Sequential(Described(4, 4)), mapping={Described: qops.nn.Linear}
    )
    assert type(model[0]) is qops.nn.Linear
    assert qops.quantize_dynamic(Described(4, 3)).fan == 4
    with pytest.raises(ValueError, match="Described defines its own fan"):
        qops.nn.Linear.from_float(Described(4, 4))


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
