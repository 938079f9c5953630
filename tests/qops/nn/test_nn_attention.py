"""`MultiheadAttention`, and torch's transformer layers around it."""

import copy
import itertools
import pickle

import pytest
import torch
from torch import nn

import qops
from support.layers import (
    TOLERANCE,
    assert_same,
    convert,
    converted_names,
    error,
    held_bytes,
    matrix_dtypes,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*nested tensors")
every_mode = pytest.mark.parametrize(
    "mode", [torch.enable_grad, torch.no_grad, torch.inference_mode]
)
PADDING = torch.arange(5) >= torch.tensor([[5], [3]])


def attention(**options):
    twin = nn.MultiheadAttention(8, 2, **options).eval()
    for name, parameter in twin.named_parameters():
        if "bias" in name:
            nn.init.normal_(parameter, std=0.3)
    return twin


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_first": True},
        {"bias": False},
        {"kdim": 6, "vdim": 3},
        {"add_bias_kv": True, "add_zero_attn": True, "batch_first": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("batch", [(2,), ()])
def test_it_takes_every_option_and_input(options, batch):
    twin = attention(**options)
    layer = convert(twin, torch.float16)
    inputs = [
        torch.randn(
            (*batch, length, size) if twin.batch_first else (length, *batch, size)
        )
        for length, size in [(4, 8), (5, twin.kdim), (5, twin.vdim)]
    ]
    padding, causal = PADDING if batch else PADDING[1], torch.ones(4, 5).triu(1).bool()
    masks = [
        {},
        {"key_padding_mask": padding},
        {"attn_mask": causal, "is_causal": True},
        {"attn_mask": causal, "is_causal": True, "key_padding_mask": padding},
        {"attn_mask": torch.randn(4 if batch else 2, 4, 5)},
        {"attn_mask": torch.randn(4, 5), "key_padding_mask": -3.0 * padding},
    ]
    for mask, needs, averages in itertools.product(masks, *[(False, True)] * 2):
        given = mask | {"need_weights": needs, "average_attn_weights": averages}
        result, expected = layer(*inputs, **given), twin(*inputs, **given)
        assert error(result[0], expected[0]) < 2e-3
        assert error(result[1], expected[1]) < 2e-3 if needs else result[1] is None
    for name, exact in twin._parameters.items():
        held = getattr(layer, name)
        assert held is None if exact is None else error(held, exact) < 1e-3


@matrix_dtypes
def test_it_is_made_copied_and_loaded_as_other_layers_are(dtype):
    twin, input = attention(add_bias_kv=True), [torch.randn(4, 2, 8)] * 3
    layer = convert(twin, dtype)
    assert 0 < error(layer(*input), twin(*input)) < TOLERANCE[dtype]
    assert (layer.weight_dtype, layer.out_proj.weight_dtype) == (dtype, dtype)
    assert layer.bias_k is not twin.bias_k
    others = [
        pickle.loads(pickle.dumps(layer)),
        qops.quantize_dynamic(twin, dtype=dtype),
    ]
    for state in layer.state_dict(), twin.state_dict():
        others += [qops.nn.MultiheadAttention(8, 2, add_bias_kv=True, dtype=dtype)]
        others[-1].load_state_dict(state)
    for other in others:
        assert_same(other(*input), layer(*input))
    halves = [tensor.half() for tensor in input]
    assert {t.dtype for t in layer.half()(*halves)} == {torch.float16}


def test_it_computes_in_float32_under_autocast():
    layer, input = convert(attention()), [torch.randn(4, 2, 8)] * 3
    with torch.autocast("cpu"):
        result = layer(*input)
    assert_same(result, layer(*input))


def test_its_output_projection_is_read_and_not_called_as_in_float():
    twin, inputs = nn.MultiheadAttention(16, 2).eval(), [torch.randn(3, 2, 16)] * 3
    twin.out_proj.register_forward_hook(lambda _, input, output: 2 * output)
    assert error(qops.quantize_dynamic(twin)(*inputs), twin(*inputs)) < 0.03


def test_it_takes_nested_sequences():
    twin = attention(batch_first=True)
    input = [torch.nested.nested_tensor([torch.randn(2, 8), torch.randn(4, 8)])] * 3
    with torch.no_grad():
        result, expected = convert(twin, torch.float16)(*input), twin(*input)
    assert error(result[0].unbind(), expected[0].unbind()) < 2e-3
    assert error(result[1], expected[1]) < 2e-3


@pytest.mark.parametrize(
    ("batch", "options", "words"),
    [
        (1, {}, "3D with one batch size"),
        (2, {"attn_mask": torch.ones(1, 4)}, r"attn_mask must have the shape \(4, 4\)"),
        (2, {"key_padding_mask": torch.ones(4, 2)}, r"must have the shape \(2, 4\)"),
        (2, {"key_padding_mask": torch.ones(2, 4).long()}, "bools or floats"),
        (2, {"is_causal": True}, "hint about attn_mask"),
    ],
)
def test_a_wrong_input_is_named(batch, options, words):
    keys = torch.randn(4, batch, 8)
    with pytest.raises((TypeError, ValueError), match=words):
        convert(attention())(torch.randn(4, 2, 8), keys, keys, **options)


@pytest.mark.parametrize(
    ("spec", "names"),
    [
        (None, ["0", "0.out_proj", "1"]),
        ({nn.MultiheadAttention}, ["0", "0.out_proj"]),
        ({nn.Linear}, ["1"]),
        ({"0.out_proj"}, ["0.out_proj"]),
        ({"0": torch.int8, "0.out_proj": None}, ["0"]),
    ],
    ids=str,
)
def test_its_output_projection_goes_with_it(spec, names):
    twin = nn.ModuleList([attention(batch_first=True), nn.Linear(8, 8)])
    model, input = qops.quantize_dynamic(twin, spec), [torch.randn(2, 4, 8)] * 3
    assert converted_names(model) == names
    with torch.no_grad():
        assert error(model[0](*input), twin[0](*input)) < 0.03


@every_mode
def test_a_transformer_is_converted_whole(mode):
    twin = nn.Transformer(16, 2, 1, 1, 32, batch_first=True).eval()
    source, target = torch.randn(2, 5, 16), torch.randn(2, 3, 16)
    masks = {"src_key_padding_mask": PADDING, "tgt_mask": torch.ones(3, 3).triu(1) > 0}
    model = qops.quantize_dynamic(twin)
    with mode():
        with torch.profiler.profile() as profile:
            result = model(source, target, **masks)
        assert error(result, twin(source, target, **masks)) < 0.02
    calls = [event.name for event in profile.events() if "qops" in event.name]
    assert calls == ["qops::linear_dynamic"] * 16


def test_a_transformer_shrinks_to_less_than_a_third():
    twin = nn.TransformerEncoderLayer(256, 4, 512)
    assert held_bytes(qops.quantize_dynamic(twin)) < 0.3 * held_bytes(twin)


class Pooling(nn.TransformerEncoder):
    def forward(self, input, src_key_padding_mask):
        return super().forward(input, None, src_key_padding_mask).sum(1)


def encoder(kind=nn.TransformerEncoder, **options):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    return kind(layer, 2, **options).eval()


def shifted_norm():
    norm = nn.LayerNorm(16)
    nn.init.normal_(norm.bias)
    return norm


@every_mode
@pytest.mark.parametrize("padding", [PADDING, PADDING.flip(1), -1e9 * PADDING])
@pytest.mark.parametrize(
    "build",
    [
        encoder,
        lambda: encoder(Pooling),
        lambda: encoder(norm=shifted_norm()),
        lambda: encoder(enable_nested_tensor=False),
        lambda: encoder().requires_grad_(False),
    ],
)
def test_an_encoder_gives_what_float_does_at_padded_positions(mode, padding, build):
    twin, input = build(), torch.randn(2, 5, 16)
    model = qops.quantize_dynamic(twin)
    assert isinstance(model, type(twin))
    with mode():
        expected = twin(input, src_key_padding_mask=padding)
        for copied in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            assert error(copied(input, src_key_padding_mask=padding), expected) < 0.02


def test_an_encoder_ignores_nan_in_the_padding_as_float_does():
    twin, input = encoder(), torch.randn(2, 5, 16)
    input[PADDING] = torch.nan
    with torch.no_grad():
        result = qops.quantize_dynamic(twin, {nn.Linear})(input, None, PADDING)
        assert error(result, twin(input, None, PADDING)) < 0.02


def test_a_traced_encoder_calls_its_quantized_layers():
    model, input = qops.quantize_dynamic(encoder(mask_check=False)), torch.randn(
        2, 5, 16
    )
    torch.compiler.reset()
    with torch.no_grad():
        program = torch.export.export(model, (input, None, PADDING))
        compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
        for traced in program.module(), compiled:
            assert (
                error(traced(input, None, PADDING), model(input, None, PADDING)) < 0.01
            )
    targets = [str(node.target) for node in program.graph.nodes]
    assert targets.count("qops.linear_dynamic.default") == 12
