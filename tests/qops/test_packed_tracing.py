"""The operators on packed weights compile and export, with symbolic sizes."""

import io

import pytest
import torch
from torch.export import Dim
from torch.nn.utils.rnn import pack_padded_sequence
from torch.testing import assert_close
from torch.utils._pytree import tree_map

import qops
from support.codes import random_codes
from support.gemm import random_weight
from support.recurrent import CELLS, LAYERS, Quantized, pack_params, random_state

KINDS = pytest.mark.parametrize("kind", LAYERS)
OPS = torch.ops.qops


def test_opcheck_linear():
    weight, values = random_weight(7, 10), torch.randn(7, 10)
    int8, fp16 = weight.packed(), qops.linear_prepack_fp16(values)
    static = (random_codes((2, 3, 10), torch.uint8), 0.1, 3, int8, 0.2, 100)
    for op, arguments in (
        (OPS.linear_prepack.default, (values, weight.bias)),
        (OPS.linear_prepack.plain, (weight.codes, weight.scales, weight.zero_points)),
        (OPS.linear_prepack_fp16.default, (values,)),
        (OPS.linear_unpack_plain.default, (int8,)),
        (OPS.linear_unpack_plain.default, (fp16,)),
        (OPS.linear.plain, static),
        (OPS.linear_relu.plain, static),
        (OPS.linear_dynamic.default, (values, int8)),
        (OPS.linear_dynamic_fp16.default, (values, fp16)),
    ):
        torch.library.opcheck(op, arguments)


@KINDS
def test_opcheck_recurrent(kind):
    layer, cell = LAYERS[kind](4, 6, 2, bidirectional=True), CELLS[kind](4, 6)
    ours, input, hx = (
        Quantized(kind, layer),
        torch.randn(5, 3, 4),
        random_state(layer, 3),
    )
    op = getattr(OPS, f"quantized_{kind}")
    torch.library.opcheck(op.tensor, ours.arguments(input, hx))
    torch.library.opcheck(
        op.data, ours.arguments(pack_padded_sequence(input, [5, 3, 1]), hx)
    )
    arguments = (input[0], random_state(cell, 3), *pack_params(cell))
    torch.library.opcheck(getattr(OPS, f"quantized_{kind}_cell").default, arguments)


class Model(torch.nn.Module):
    def __init__(self, kind, layer):
        super().__init__()
        self.recurrent = Quantized(kind, layer)
        features = 2 * (layer.proj_size or layer.hidden_size)
        self.register_buffer("int8", qops.linear_prepack(torch.randn(9, features)))
        self.register_buffer("fp16", qops.linear_prepack_fp16(torch.randn(5, 9)))

    def forward(self, input, hx):
        output, state = self.recurrent(input, hx)
        return (
            qops.linear_dynamic_fp16(qops.linear_dynamic(output, self.int8), self.fp16),
            state,
        )


def model_and_inputs(kind):
    extra = {"proj_size": 3} if kind == "lstm" else {}
    layer = LAYERS[kind](4, 6, 2, bidirectional=True, batch_first=True, **extra)
    return Model(kind, layer), [
        (torch.randn(batch, length, 4), random_state(layer, batch))
        for batch, length in ((7, 11), (2, 30), (13, 2))
    ]


def compiled_once(function):
    """Fails on any call that would need a second graph."""
    torch.compiler.reset()
    compiled = torch.compile(
        function, fullgraph=True, dynamic=True, backend="aot_eager"
    )
    return torch._dynamo.config.patch(error_on_recompile=True)(compiled.__call__)


@KINDS
def test_one_graph_serves_every_batch_and_length(kind):
    model, calls = model_and_inputs(kind)
    compiled = compiled_once(model)
    for arguments in calls:
        assert_close(compiled(*arguments), model(*arguments), rtol=0, atol=0)


def test_one_graph_serves_every_packed_sequence():
    layer = torch.nn.LSTM(4, 6)
    ours, compiled = Quantized("lstm", layer), compiled_once(qops.quantized_lstm)
    for lengths in ([9, 5, 2], [14, 14, 3, 2, 1]):
        input = pack_padded_sequence(torch.randn(14, len(lengths), 4), lengths)
        arguments = ours.arguments(input, random_state(layer, len(lengths)))
        assert_close(
            compiled(*arguments), qops.quantized_lstm(*arguments), rtol=0, atol=0
        )


@KINDS
@pytest.mark.parametrize("strict", [True, False])
def test_exported_program_is_saved_and_loaded(kind, strict):
    model, calls = model_and_inputs(kind)
    batch, length = Dim("batch"), Dim("length")
    shapes = ({0: batch, 1: length}, tree_map(lambda _: {1: batch}, calls[0][1]))
    program = torch.export.export(model, calls[0], dynamic_shapes=shapes, strict=strict)
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    loaded = torch.export.load(file).module()
    for arguments in calls:
        assert_close(loaded(*arguments), model(*arguments), rtol=0, atol=0)
