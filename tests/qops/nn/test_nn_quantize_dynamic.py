"""What `quantize_dynamic` selects, what it refuses, and what it leaves alone."""

import subprocess
import sys

import pytest
import torch
from torch import nn

import qops
from support.layers import (
    LAYERS,
    MATRIX_LAYERS,
    Tagger,
    assert_same,
    converted_names,
    error,
    quietly,
    sample,
    tokens,
    torch_quantization,
)

DEFAULT = {"lstm": torch.int8, "head.0": torch.int8, "head.2": torch.int8}


def dtypes(model):
    return {
        name: model.get_submodule(name).weight_dtype for name in converted_names(model)
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), DEFAULT),
        ((None, torch.qint8), DEFAULT),
        ((None, torch.int8), DEFAULT),
        ((None, torch.float16), dict.fromkeys(DEFAULT, torch.float16)),
        ((None, torch.quint8), {"embed": torch.uint8}),
        ((None, torch.quint4x2), {"embed": torch.uint4}),
        (({nn.LSTM, nn.GRU, nn.Conv2d},), {"lstm": torch.int8}),
        (
            ([nn.LSTM, "head.2"], torch.float16),
            {"lstm": torch.float16, "head.2": torch.float16},
        ),
        (({"head"},), {"head.0": torch.int8, "head.2": torch.int8}),
        (({nn.Sequential},), {"head.0": torch.int8, "head.2": torch.int8}),
        (({""},), DEFAULT),
        (({""}, torch.uint4), {"embed": torch.uint4}),
        (({nn.Embedding, nn.LSTM},), {"embed": torch.uint8, "lstm": torch.int8}),
        (({nn.Linear: torch.int8, "head.2": None},), {"head.0": torch.int8}),
        (
            ({"": torch.int8, "head": None, "embed": torch.uint4},),
            {"embed": torch.uint4, "lstm": torch.int8},
        ),
        (
            ({"": torch.int8, nn.LSTM: torch.float16},),
            DEFAULT | {"lstm": torch.float16},
        ),
        ((set(),), {}),
        ((None, torch.qint8, {nn.LSTM: qops.nn.LSTM}), {"lstm": torch.int8}),
    ],
    ids=str,
)
def test_what_is_selected(arguments, expected):
    twin, input = Tagger(), tokens()
    model = qops.quantize_dynamic(twin, *arguments)
    assert dtypes(model) == expected
    assert error(model(input), twin(input)) < 0.05


def test_every_kind_of_layer_is_converted():
    model = nn.ModuleDict({kind: build() for kind, build in LAYERS.items()})
    assert converted_names(qops.quantize_dynamic(model)) == list(MATRIX_LAYERS)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((None, torch.float32), r"dtype: cannot quantize to torch\.float32"),
        ((None, "int8"), "cannot quantize to 'int8'"),
        ((nn.Linear,), "qconfig_spec must be a set"),
        (("lstm",), "qconfig_spec must be a set"),
        (({3},), "holds 3, which is neither a type of module nor the name of one"),
        (({"lsmt"},), "names 'lsmt', which is no submodule; did you mean 'lstm'"),
        (({"lsmt": None},), "names 'lsmt'"),
        (
            ({nn.Linear, nn.Conv1d},),
            "asks for Conv1d, but nothing in it can be converted",
        ),
        (({nn.RNNBase},), "RNNBase in qconfig_spec would have no effect.*such as LSTM"),
        (({nn.LSTM}, torch.int8, {}), "'lstm'.*mapping does not have its type"),
        (({"conv"},), "asks for 'conv'.*no quantized Conv1d"),
        (
            ({"head"}, torch.uint8),
            "asks for 'head', but nothing in it can be converted",
        ),
        (
            ({nn.Linear}, torch.quint8),
            r"'head.0' \(Linear\): Linear takes torch.int8 or torch.float16, not torch.uint8",
        ),
        (
            ({nn.Embedding}, torch.float16),
            r"'embed' \(Embedding\): Embedding takes torch.uint8 or torch.uint4",
        ),
        (
            ({nn.Linear: 8},),
            r"qconfig_spec\[Linear\]: expected a dtype or a qconfig, but got 8",
        ),
        (
            ({nn.Linear: torch.int8}, torch.float16),
            "dtype=torch.float16 would have no effect",
        ),
        (
            ({nn.Linear: torch.int8, "head": None},),
            "'head' in qconfig_spec would have no effect",
        ),
        (
            ({"lstm"}, torch.int8, {nn.Linear: qops.nn.Linear}),
            "'lstm'.*mapping does not have its type",
        ),
        (
            (None, torch.int8, {nn.LSTM: qops.nn.GRU}),
            r"mapping asks for GRU, which is made only from torch\.nn\.GRU",
        ),
        (
            (None, torch.int8, {nn.LSTM: nn.GRU}),
            "mapping must take types to classes that have from_float",
        ),
        ((None, torch.int8, [nn.LSTM]), "mapping must be a dict"),
    ],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused_by_name(arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        qops.quantize_dynamic(Tagger(), *arguments)


def test_only_a_module_is_converted():
    with pytest.raises(TypeError, match="model must be a Module, but is a OrderedDict"):
        qops.quantize_dynamic(Tagger().state_dict())


def snapshot(model):
    modules = [
        (name, module, module.training, set(vars(module)))
        for name, module in model.named_modules()
    ]
    return modules, {
        name: value.tolist().__repr__() for name, value in model.state_dict().items()
    }


def test_the_float_model_is_untouched_and_shares_nothing():
    twin = Tagger()
    before = snapshot(twin)
    model = qops.quantize_dynamic(twin)
    model.conv.weight.data.zero_()
    assert snapshot(twin) == before
    assert not any(module.training for module in model.modules())


def test_inplace_changes_the_model_itself():
    model, input = Tagger(), tokens()
    expected, conv = qops.quantize_dynamic(model)(input), model.conv
    assert qops.quantize_dynamic(model, inplace=True) is model
    assert model.conv is conv
    assert_same(model(input), expected)


@pytest.mark.parametrize("inplace", [False, True])
def test_a_failure_leaves_the_model_as_it_was(inplace):
    model = Tagger()
    model.head[2].weight.data[3, 0] = torch.nan
    before = snapshot(model)
    with pytest.raises(
        RuntimeError, match=r"cannot convert 'head.2' \(Linear\).*row 3.*NaN"
    ):
        qops.quantize_dynamic(model, inplace=inplace)
    assert snapshot(model) == before


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("kind", ["Linear", "GRU"])
def test_a_model_that_is_itself_a_layer_is_converted(kind, inplace):
    twin, input = LAYERS[kind](), sample(kind)
    expected = twin(input)
    model = qops.quantize_dynamic(twin, inplace=inplace)
    assert type(model) is getattr(qops.nn, kind)
    assert (model is twin) == inplace
    assert error(model(input), expected) < 0.03


def test_a_second_call_converts_more_and_keeps_the_rest():
    first = qops.quantize_dynamic(Tagger(), {nn.LSTM}, torch.float16)
    assert dtypes(qops.quantize_dynamic(first)) == DEFAULT | {"lstm": torch.float16}
    with pytest.raises(
        ValueError, match=r"'lstm'.*already converted to torch\.float16"
    ):
        qops.quantize_dynamic(first, {"lstm"})


def test_8_bit_activations_are_closer():
    twin, input = nn.Linear(256, 256), torch.randn(16, 256)
    errors = [
        error(qops.quantize_dynamic(twin, reduce_range=r)(input), twin(input))
        for r in (False, True)
    ]
    assert errors[0] < 0.7 * errors[1]


def test_a_mapping_may_name_classes_of_the_callers():
    class Halved(nn.Module):
        @classmethod
        def from_float(cls, module, dtype):
            layer = cls()
            layer.inner = module.to(dtype)
            return layer

    twin = Tagger()
    mapping = {nn.Conv1d: Halved, nn.Linear: Halved, nn.LSTM: qops.nn.LSTM}
    model = qops.quantize_dynamic(
        twin, {"conv", "head.0", "lstm"}, torch.float16, mapping
    )
    assert (
        model.conv.inner.weight.dtype
        == model.head[0].inner.weight.dtype
        == torch.float16
    )
    assert twin.conv.weight.dtype == torch.float32
    assert converted_names(model) == ["lstm"]
    model = qops.quantize_dynamic(
        twin, dtype=torch.float16, mapping={nn.Conv1d: Halved}
    )
    assert (type(model.conv), converted_names(model)) == (Halved, [])


def test_torchs_qconfigs_and_mapping_select_what_they_do_in_torch():
    ao = torch_quantization()
    twin = Tagger()
    twin.head[2].qconfig = None
    spec = {
        nn.Linear: ao.per_channel_dynamic_qconfig,
        "lstm": ao.float16_dynamic_qconfig,
        nn.Embedding: ao.float_qparams_weight_only_qconfig_4bit,
    }
    model = qops.quantize_dynamic(
        twin, spec, mapping=ao.get_default_dynamic_quant_module_mappings()
    )
    assert dtypes(model) == {
        "embed": torch.uint4,
        "lstm": torch.float16,
        "head.0": torch.int8,
    }


@pytest.mark.parametrize(
    "weights",
    [
        "per_tensor_symmetric",
        "per_tensor_affine",
        "per_channel_symmetric",
        "per_channel_affine",
    ],
)
def test_a_qconfigs_observer_gives_the_weights_that_it_gives_torch(weights):
    ao = torch_quantization()
    observer = ao.MinMaxObserver if "tensor" in weights else ao.PerChannelMinMaxObserver
    weight = observer.with_args(dtype=torch.qint8, qscheme=getattr(torch, weights))
    spec = {nn.Linear: ao.default_dynamic_qconfig._replace(weight=weight)}
    twin = nn.Sequential(nn.Linear(30, 20))
    twin[0].weight.data += 0.05
    with quietly():
        theirs = ao.quantize_dynamic(twin, spec)[0].weight().dequantize()
    torch.testing.assert_close(
        qops.quantize_dynamic(twin, spec)[0].weight.clone(), theirs
    )


def test_a_qconfig_that_cannot_be_honoured_is_refused():
    ao = torch_quantization()
    dynamic = ao.default_dynamic_qconfig
    by_column = ao.default_per_channel_weight_observer.with_args(ch_axis=1)
    static_linear = {nn.Linear: torch.ao.nn.quantized.Linear}
    for arguments, words in [
        (
            ({nn.Linear: ao.default_qconfig},),
            "MinMaxObserver, which is for static quantization",
        ),
        (({nn.Linear: dynamic._replace(weight=by_column)},), "per channel on axis 0"),
        (
            ({nn.Linear: dynamic._replace(weight=ao.MinMaxObserver)},),
            "MinMaxObserver cannot be used for torch.uint8",
        ),
        (({nn.Embedding: dynamic},), "'embed'.*not a qconfig for torch.int8"),
        ((None, torch.qint8, static_linear), "which qops has nothing like"),
    ]:
        with pytest.raises(ValueError, match=words):
            qops.quantize_dynamic(Tagger(), *arguments)


def test_nothing_deprecated_is_used_and_nothing_is_printed():
    """In a new process, since torch gives some warnings only once."""
    program = """
import sys, warnings, torch
for name in list(sys.modules):
    if name.startswith("torch.ao"):
        sys.modules[name] = None
del torch.ao
warnings.simplefilter("error")
import qops
model = torch.nn.Sequential(torch.nn.Embedding(4, 4), torch.nn.Linear(4, 4), torch.nn.LSTM(4, 4))
for dtype in torch.qint8, torch.float16, torch.quint8, torch.quint4x2:
    converted = qops.quantize_dynamic(model, dtype=dtype)
    converted.load_state_dict(converted.state_dict())
    converted(torch.arange(4)), repr(converted), converted[1].weight.sum()
    qops.quantization_report(model, dtype=dtype, args=torch.arange(4))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
