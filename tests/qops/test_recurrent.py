"""The results of the recurrent layers and cells."""

import itertools
import math

import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.testing import assert_close
from torch.utils._pytree import tree_map

import qops
from support.gemm import beside_torch, relative_error, threads
from support.recurrent import (
    CELLS,
    LAYERS,
    Quantized,
    pack_params,
    random_state,
    round_to_fp16,
)

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")
KINDS = pytest.mark.parametrize("kind", LAYERS)
PACKERS = pytest.mark.parametrize(
    "pack", [qops.linear_prepack, qops.linear_prepack_fp16]
)


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


def assert_same(found, expected):
    assert_close(found, expected, rtol=0, atol=0)


def layers(kind, input_size, hidden_size):
    """One layer for each combination of the options."""
    projections = [{}, {"proj_size": 5}] if kind == "lstm" else [{}]
    flags = itertools.product([False, True], repeat=3)
    for (bias, both, batch_first), num_layers, extra in itertools.product(
        flags, [1, 3], projections
    ):
        options = {"bias": bias, "bidirectional": both, "batch_first": batch_first}
        yield LAYERS[kind](input_size, hidden_size, num_layers, **options, **extra)


def inputs(layer, lengths):
    """The same batch, padded and packed."""
    padded = torch.randn(max(lengths), len(lengths), layer.input_size)
    packed = pack_padded_sequence(padded, lengths)
    return padded.transpose(0, 1) if layer.batch_first else padded, packed


@KINDS
@pytest.mark.parametrize("hidden_size", [7, 8, 19])
def test_fp16_matches_float_with_every_option(kind, hidden_size):
    for layer in map(round_to_fp16, layers(kind, 11, hidden_size)):
        ours, hx = Quantized(kind, layer, qops.linear_prepack_fp16), random_state(
            layer, 7
        )
        for input in inputs(layer, [30, 30, 17, 16, 5, 1, 1]):
            assert_close(ours(input, hx), layer(input, hx), rtol=1e-4, atol=1e-5)


@KINDS
def test_int8_is_near_float_with_every_option(kind):
    for layer in layers(kind, 24, 33):
        ours, hx = Quantized(kind, layer), random_state(layer, 5)
        for input in inputs(layer, [30, 17, 16, 5, 1]):
            found, exact = ours(input, hx)[0], layer(input, hx)[0]
            assert relative_error(found.data, exact.data) < 0.03, layer


@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize(
    ("length", "batch", "size", "options"),
    [
        (100, 1, 256, {}),
        (500, 4, 64, {}),
        (200, 8, 96, {"num_layers": 3, "bidirectional": True}),
    ],
)
@beside_torch
def test_error_is_no_larger_than_that_of_torch(kind, length, batch, size, options):
    layer = LAYERS[kind](size, size, **options)
    input, hx = torch.randn(length, batch, size), random_state(layer, batch)
    theirs = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(layer))[0]
    exact = layer(input, hx)[0]

    seven_bit, eight_bit, torch_error = (
        relative_error(module(input, hx)[0], exact)
        for module in (
            Quantized(kind, layer),
            Quantized(kind, layer, reduce_range=False),
            theirs,
        )
    )

    assert eight_bit < seven_bit <= torch_error


@KINDS
@beside_torch
def test_cell_error_is_no_larger_than_that_of_torch(kind):
    cell = CELLS[kind](128, 128)
    theirs = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(cell))[0]
    function, weights = getattr(qops, f"quantized_{kind}_cell"), pack_params(cell)
    sequence, start = torch.randn(100, 8, 128), random_state(cell, 8)

    def outputs(step):
        states = itertools.accumulate(
            sequence, lambda hx, x: step(x, hx), initial=start
        )
        return torch.stack([hx[0] if kind == "lstm" else hx for hx in states])

    exact, found = outputs(cell), outputs(lambda x, hx: function(x, hx, *weights))
    assert relative_error(found, exact) <= relative_error(outputs(theirs), exact)


@KINDS
@PACKERS
def test_packed_padded_and_lone_sequences_agree(kind, pack):
    extra = {"proj_size": 9} if kind == "lstm" else {}
    layer = LAYERS[kind](10, 21, 2, bidirectional=True, **extra)
    ours, lengths = Quantized(kind, layer, pack), [12, 12, 9, 9, 8, 3, 1]
    padded, packed = inputs(layer, lengths)
    hx = random_state(layer, len(lengths))

    output, state = ours(pack_padded_sequence(padded, [12] * 7), hx)
    assert_same((pad_packed_sequence(output)[0], state), ours(padded, hx))

    output, state = ours(packed, hx)
    output = pad_packed_sequence(output)[0]
    for index, length in enumerate(lengths):
        input, start, *expected = tree_map(
            lambda x, i=index: x[:, i, None],
            (padded[:length], hx, output[:length], state),
        )
        assert_same(ours(input, start), expected)


@KINDS
@PACKERS
@pytest.mark.parametrize("reduce_range", [True, False])
def test_a_layer_is_its_cell_repeated(kind, pack, reduce_range):
    layer = LAYERS[kind](10, 21)
    input, hx = torch.randn(9, 5, 10), random_state(layer, 5)
    output, last = Quantized(kind, layer, pack, reduce_range)(input, hx)

    cell, weights = getattr(qops, f"quantized_{kind}_cell"), pack_params(layer, pack)
    state = tree_map(lambda x: x[0], hx)
    for step, expected in zip(input, output, strict=True):
        state = cell(step, state, *weights, reduce_range=reduce_range)
        assert_same(state[0] if kind == "lstm" else state, expected)
    assert_same(tree_map(lambda x: x[None], state), last)


@KINDS
@pytest.mark.parametrize("bias", [True, False])
def test_fp16_cell_matches_float(kind, bias):
    cell = round_to_fp16(CELLS[kind](10, 21, bias=bias))
    input, hx = torch.randn(5, 10), random_state(cell, 5)
    weights = pack_params(cell, qops.linear_prepack_fp16)
    found = getattr(qops, f"quantized_{kind}_cell")(input, hx, *weights)
    assert_close(found, cell(input, hx))


def test_gates_are_accurate_at_every_magnitude():
    values = torch.cat(
        [torch.logspace(-30, 30, 20001), torch.tensor([0, math.inf, math.nan])]
    )
    values = torch.cat([values, -values])[:, None]
    zeros = torch.zeros_like(values)

    def gates(*weights):
        w_ih = torch.tensor(weights)[:, None]
        return map(qops.linear_prepack_fp16, (w_ih, torch.zeros_like(w_ih)))

    tanh = qops.quantized_rnn_tanh_cell(values, zeros, *gates(1.0))
    assert_close(tanh, values.tanh(), rtol=1e-6, atol=0, equal_nan=True)
    found = qops.quantized_lstm_cell(values, (zeros, zeros), *gates(1.0, 1.0, 1.0, 1.0))
    cell = values.sigmoid() * values.tanh()
    expected = (values.sigmoid() * cell.tanh(), cell)
    assert_close(found, expected, rtol=2e-6, atol=1e-25, equal_nan=True)


@KINDS
def test_nan_stays_in_its_sequence(kind):
    layer = LAYERS[kind](4, 9)
    ours, input, hx = (
        Quantized(kind, layer),
        torch.randn(6, 3, 4),
        random_state(layer, 3),
    )
    expected = ours(input, hx)[0]
    input[2, 1, 0] = expected[2:, 1] = math.nan
    assert_close(ours(input, hx)[0], expected, rtol=0, atol=0, equal_nan=True)


@PACKERS
@pytest.mark.parametrize(
    ("batch", "size"), [(1, 64), (1, 520), (3, 300), (9, 520), (27, 64)]
)
@pytest.mark.parametrize("bidirectional", [False, True])
def test_results_do_not_depend_on_threads(pack, batch, size, bidirectional):
    layer = torch.nn.LSTM(16, size, 2, bidirectional=bidirectional, proj_size=size - 5)
    ours, hx = Quantized("lstm", layer, pack), random_state(layer, batch)
    for input in inputs(layer, [max(8 - index // 3, 1) for index in range(batch)]):
        with threads(1):
            expected = ours(input, hx)
        for count in (2, 5):
            with threads(count):
                assert_same(ours(input, hx), expected)


@KINDS
def test_state_may_have_any_strides_and_is_left_alone(kind):
    layer = LAYERS[kind](4, 9, 2)
    ours, input, hx = (
        Quantized(kind, layer),
        torch.randn(6, 3, 4),
        random_state(layer, 3),
    )
    before = tree_map(torch.clone, hx)
    strided = tree_map(lambda x: x.mT.contiguous().mT, hx)
    assert_same(ours(input, strided), ours(input, hx))
    assert_same(hx, before)


@KINDS
def test_empty_batch_and_empty_sequence(kind):
    layer = LAYERS[kind](4, 9, 2, bidirectional=True)
    ours, nobody, hx = (
        Quantized(kind, layer),
        random_state(layer, 0),
        random_state(layer, 3),
    )
    assert_same(ours(torch.empty(6, 0, 4), nobody), (torch.empty(6, 0, 18), nobody))
    assert_same(ours(torch.empty(0, 3, 4), hx), (torch.empty(0, 3, 18), hx))
    no_steps = torch.nn.utils.rnn.PackedSequence(
        torch.empty(0, 4), torch.empty(0, dtype=torch.long)
    )
    output, state = ours(no_steps, hx)
    assert_same((output.data, state), (torch.empty(0, 18), hx))

    cell = CELLS[kind](4, 9)
    nobody, function = random_state(cell, 0), getattr(qops, f"quantized_{kind}_cell")
    assert_same(function(torch.empty(0, 4), nobody, *pack_params(cell)), nobody)


def test_dropout_is_accepted_where_it_would_not_act():
    for num_layers, train in ((2, False), (1, True)):
        layer = torch.nn.GRU(4, 9, num_layers)
        input, hx = torch.randn(6, 3, 4), random_state(layer, 3)
        found = qops.quantized_gru(
            input, hx, pack_params(layer), True, num_layers, 0.5, train, False, False
        )
        assert_same(found, Quantized("gru", layer)(input, hx))
