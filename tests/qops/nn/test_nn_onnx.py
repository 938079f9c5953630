"""torch.onnx.export, with ONNX Runtime as the judge."""

import onnx
import onnxruntime
import pytest
import torch
import transformers
from torch import nn

import qops
from support.layers import LanguageModel, error, quietly, tokens, torch_quantization


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


class Exported:
    def __init__(self, model, *inputs, dynamic=(0,)):
        sizes = [dict.fromkeys(dynamic, torch.export.Dim.DYNAMIC) for _ in inputs]
        with quietly():
            program = torch.onnx.export(
                model, inputs, dynamic_shapes=sizes if dynamic else None, verbose=False
            )
        self.proto = program.model_proto
        onnx.checker.check_model(self.proto, full_check=True)
        assert {node.domain for node in self.proto.graph.node} == {""}
        self.session = onnxruntime.InferenceSession(self.proto.SerializeToString())

    def __call__(self, *inputs):
        names = [each.name for each in self.session.get_inputs()]
        feed = {name: input.numpy() for name, input in zip(names, inputs, strict=True)}
        return torch.from_numpy(self.session.run(None, feed)[0])

    def weights(self, *shape):
        """The dtypes of the graph's constants of that shape, or of its transpose."""
        found = [
            t for t in self.proto.graph.initializer if sorted(t.dims) == sorted(shape)
        ]
        return [str(onnx.helper.tensor_dtype_to_np_dtype(t.data_type)) for t in found]


def assert_like(exported, model, twin, input):
    """A value may round to the next code, which is little beside quantization's error."""
    assert error(exported(input), model(input)) < error(model(input), twin(input)) / 3


# One block of the rotation, several, and two that overlap.
@pytest.mark.parametrize(
    ("depth", "reduce_range"), [(8, True), (64, False), (512, True), (301, True)]
)
def test_a_linear_layer_keeps_its_int8_weight(depth, reduce_range):
    twin = nn.Linear(depth, 200, bias=reduce_range)
    twin.weight[:, 0] /= 30
    model = qops.quantize_dynamic(twin, reduce_range=reduce_range)
    exported = Exported(model, torch.randn(2, 3, depth), dynamic=(0, 1))
    assert exported.weights(200, depth) == ["int8"]
    input = torch.randn(7, 9, depth) * torch.logspace(-3, 3, 9)[:, None]
    input[0] = 0
    assert_like(exported, model, twin, input)


@pytest.mark.parametrize("reduce_range", [True, False])
def test_codes_with_zero_points(reduce_range):
    ao, twin = torch_quantization(), nn.Linear(64, 200)
    twin.weight += 0.05
    observer = ao.PerChannelMinMaxObserver.with_args(
        dtype=torch.qint8, qscheme=torch.per_channel_affine
    )
    qconfig = ao.QConfig(ao.default_dynamic_qconfig.activation, observer)
    with quietly():
        model = qops.quantize_dynamic(twin, {"": qconfig}, reduce_range=reduce_range)
    input = torch.rand(50, 64)
    assert_like(Exported(model, input), model, twin, input)


@pytest.mark.parametrize(
    ("dtype", "columns", "stored"), [(torch.uint8, 63, 63), (torch.uint4, 63, 32)]
)
def test_an_embedding_keeps_its_codes(dtype, columns, stored):
    model = qops.quantize_dynamic(nn.Embedding(300, columns), dtype=dtype)
    exported, input = Exported(model, tokens()), tokens(4)
    assert exported.weights(300, stored) == ["uint8"]
    torch.testing.assert_close(exported(input), model(input))


def test_a_vector_and_an_empty_batch():
    twin = nn.Linear(600, 8)
    model, vector = qops.quantize_dynamic(twin), torch.randn(600)
    assert_like(Exported(model, vector, dynamic=()), model, twin, vector)
    assert Exported(model, torch.randn(2, 600))(torch.empty(0, 600)).shape == (0, 8)


def test_a_bag():
    model = qops.quantize_dynamic(nn.EmbeddingBag(300, 64), dtype=torch.uint8)
    exported, input = Exported(model, tokens()), tokens(4)
    assert exported.weights(300, 64) == ["uint8"]
    torch.testing.assert_close(exported(input), model(input))


@pytest.mark.parametrize(
    ("spec", "stored"), [(None, "float16"), ({nn.Linear, nn.Embedding}, "int8")]
)
def test_a_tied_weight_is_there_once(spec, stored):
    twin = LanguageModel()
    model = qops.quantize_dynamic(twin, spec)
    exported = Exported(model, tokens())
    assert exported.weights(200, 64) == [stored]
    assert_like(exported, model, twin, tokens(20))


def test_torchs_transformer_layer():
    twin = nn.TransformerEncoderLayer(96, 2, 128, batch_first=True).eval()
    model, input = qops.quantize_dynamic(twin), torch.randn(4, 9, 96)
    exported = Exported(model, input)
    assert exported.weights(96, 96) == ["int8"] * 4
    assert error(exported(input), twin(input)) < 1.3 * error(model(input), twin(input))


def test_layers_with_their_own_forward():
    twin = transformers.pytorch_utils.Conv1D(200, 64)
    model, input = qops.quantize_dynamic(twin), torch.randn(40, 64)
    exported = Exported(model, input)
    assert exported.weights(200, 64) == ["int8"]
    assert_like(exported, model, twin, input)


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.linear = nn.Embedding(20, 8), nn.Linear(8, 4)

    def forward(self, input):
        return nn.functional.linear(
            input @ self.table.weight, self.linear.weight, self.linear.bias
        )


def test_a_model_that_reads_its_layers_weights():
    model = qops.quantize_dynamic(Reader(), {nn.Linear, nn.Embedding})
    input = torch.randn(3, 20)
    torch.testing.assert_close(Exported(model, input)(input), model(input))


def test_each_export_has_the_weights_of_its_time():
    twin, input = nn.Linear(8, 8), torch.randn(40, 8)
    model = qops.quantize_dynamic(nn.Linear(8, 8))
    Exported(model, input)
    model.load_state_dict(qops.quantize_dynamic(twin).state_dict())
    assert_like(Exported(model, input), model, twin, input)
    assert "qops" in str(torch.export.export(model, (input,)).graph)
