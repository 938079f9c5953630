"""`torch.compile` and `torch.export`, with the batch and the length left open."""

import io

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn.utils.rnn import pack_padded_sequence

import qops
from support.layers import (
    LanguageModel,
    Tagger,
    assert_same,
    error,
    every_layer,
    make,
    matrix_dtypes,
    sample,
    tokens,
)

OPEN = ({0: Dim("first"), 1: Dim("second")},)


@pytest.fixture(autouse=True)
def one_graph_only():
    torch.compiler.reset()
    with torch._dynamo.config.patch(error_on_recompile=True):
        yield


def through_a_file(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    return torch.export.load(file).module()


def operators(program):
    return [
        str(node.target) for node in program.graph.nodes if node.op == "call_function"
    ]


@every_layer
def test_a_layer_compiles_once_for_all_sizes(kind, dtype):
    layer = make(kind, dtype)
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    for input in sample(kind, 7, 11), sample(kind, 2, 13):
        assert_same(compiled(input), layer(input))


@every_layer
def test_a_layer_is_saved_loaded_exported_and_loaded_again(kind, dtype):
    original, layer = make(kind, dtype), make(kind, dtype)
    layer.load_state_dict(original.state_dict())
    shapes = ({0: Dim("batch")},) if "Cell" in kind else OPEN
    loaded = through_a_file(
        torch.export.export(layer, (sample(kind),), dynamic_shapes=shapes)
    )
    for input in sample(kind, 7, 11), sample(kind, 1, 1):
        assert_same(loaded(input), original(input))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("model_type", [Tagger, LanguageModel])
def test_a_model_exports(model_type, strict):
    model = qops.quantize_dynamic(model_type(), {nn.Embedding, nn.LSTM, nn.Linear})
    program = torch.export.export(
        model, (tokens(),), dynamic_shapes=OPEN, strict=strict
    )
    input = tokens(2, 9)
    assert_same(through_a_file(program)(input), model(input))
    assert_same(program.run_decompositions().module()(input), model(input))


def test_inductor_compiles_a_model_that_can_then_be_loaded():
    def build():
        layers = nn.Embedding(20, 8), nn.Linear(8, 8), nn.LSTM(8, 4, batch_first=True)
        return qops.quantize_dynamic(
            nn.Sequential(*layers),
            {"0": torch.uint4, "1": torch.float16, "2": torch.int8},
        )

    model, other = build(), build()
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for input in tokens(3, 5), tokens(2, 9):
        assert_same(compiled(input), model(input))
    model.load_state_dict(other.state_dict())
    assert_same(compiled(input), other(input))


class Reaching(nn.Module):
    def __init__(self):
        super().__init__()
        self.called, self.read = nn.Linear(6, 6), nn.Linear(6, 5)

    def forward(self, input):
        if (
            isinstance(self.called.weight, torch.Tensor)
            and self.called.bias is not None
        ):
            input = self.called(input.to(self.called.weight.dtype))
        return nn.functional.linear(input, self.read.weight, self.read.bias)


@matrix_dtypes
def test_a_model_that_reads_weights_is_traced(dtype):
    twin, input = Reaching(), sample("Linear")
    model = qops.quantize_dynamic(twin, dtype=dtype)
    assert error(model(input), twin(input)) < 0.02
    assert_same(
        torch.compile(model, fullgraph=True, backend="aot_eager")(input), model(input)
    )
    program = torch.export.export(model, (input,))
    assert_same(through_a_file(program)(input), model(input))
    # Only the weight whose values are used.
    assert sum("unpack" in name for name in operators(program)) == 1


@pytest.mark.parametrize("lengths", [[4, 2, 1], [1, 4, 2]], ids=["sorted", "unsorted"])
def test_a_packed_sequence_compiles(lengths):
    layer = make("LSTM", torch.int8)
    input = pack_padded_sequence(
        torch.randn(4, 3, 6), lengths, enforce_sorted=lengths[0] == 4
    )
    assert_same(
        torch.compile(layer, fullgraph=True, backend="aot_eager")(input), layer(input)
    )


def test_a_weight_can_be_passed_to_a_compiled_function():
    weight = make("Linear", torch.int8).weight
    with torch._dynamo.config.patch(error_on_recompile=False):
        doubled = torch.compile(lambda tensor: tensor * 2, backend="aot_eager")(weight)
    assert_same(doubled, weight * 2)
